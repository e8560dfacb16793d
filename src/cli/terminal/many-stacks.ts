import { closeSync } from 'node:fs';
import type { Render } from '../../base/lines.ts';
import { byLine } from '../../base/lines.ts';
import { table } from '../../base/text.ts';
import type { Sink, Span } from './sink.ts';

const REDRAW_MS = 200;
const MOST_LIVE_LINES = 12;

type Held = (() => Buffer | string) | Span;

interface Running {
  activity: string;
  since: number;
  /** Its messages and output so far. They are shown only if it fails. */
  held: Held[];
  /** The files that `held` reads from. */
  open: number[];
}

/** Puts the stack's name before each line. A line is written only once it is whole, so two stacks never share one. */
export function namingLines(label: string, render: Render): Render {
  // GitHub knows its commands, such as a hook's request to mask a secret, only at the start of a line.
  const named = byLine((line) => (line.startsWith('::add-mask::') ? `${line}\n` : `${label}${line}\n`));
  const pass = (output: Buffer | string): Buffer | string =>
    named(typeof output === 'string' ? Buffer.from(output) : output);
  return (bytes) => (bytes ? pass(render(bytes)) : `${pass(render(undefined))}${named(undefined)}`);
}

/** On a terminal: one line for each running stack, below all else, and the whole output of a stack that fails. */
export class LiveStacks {
  private readonly running = new Map<string, Running>();
  private readonly timer = setInterval(() => this.draw(), REDRAW_MS).unref();
  private drawn = 0;
  private ended = 0;

  constructor(
    private readonly sink: Sink,
    private readonly total: number,
    private readonly columns: () => number,
  ) {}

  begin(stack: string, activity: string): void {
    this.running.set(stack, { since: Date.now(), held: [], open: [], ...this.running.get(stack), activity });
    this.draw();
  }

  /** Keeps something back, and says whether it did. `fd` is a file to close once that is no longer needed. */
  hold(stack: string | undefined, item: Held, fd?: number): boolean {
    const running = this.running.get(stack ?? '');
    const last = running?.held.at(-1);
    if (typeof item === 'object' && typeof last === 'object' && last.render === item.render) last.to = item.to;
    else running?.held.push(item);
    if (fd !== undefined) running?.open.push(fd);
    return running !== undefined;
  }

  end(stack: string, hasFailed: boolean): void {
    const running = this.running.get(stack);
    this.running.delete(stack);
    this.ended++;
    if (!running) return;
    this.erase();
    if (hasFailed) for (const item of running.held) this.sink.push(item);
    this.sink.push(() => {
      for (const fd of running.open) closeSync(fd);
      return '';
    });
  }

  /** Call it before anything else is written. The lines come back by themselves. */
  erase(): void {
    const lines = this.drawn;
    this.drawn = 0;
    if (lines > 0) this.sink.push(() => `\x1b[${lines}A\x1b[J\r`);
  }

  close(): void {
    clearInterval(this.timer);
    this.erase();
  }

  private draw(): void {
    if (!this.sink.idle) return;
    const rows = [...this.running]
      .slice(0, MOST_LIVE_LINES)
      .map(([stack, { activity, since }]) => [stack, activity, `${Math.floor((Date.now() - since) / 1000)}s`]);
    const lines = [...(rows.length > 0 ? table(rows).split('\n') : []), `${this.ended} of ${this.total} done`];
    this.erase();
    this.drawn = lines.length;
    // A line that wrapped would not be erased whole.
    this.sink.push(() => lines.map((line) => `${line.slice(0, this.columns() - 1)}\n`).join(''));
  }
}
