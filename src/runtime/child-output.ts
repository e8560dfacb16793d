import { fstatSync, openSync } from 'node:fs';
import type { OutputSource } from './events.ts';
import type { Run } from './run.ts';

const POLL_MS = 25;

/** Has listeners show what a child appends to a file, until the returned function is called. */
export function showOutput(run: Run, file: string, source: OutputSource): () => void {
  run.emit({ type: 'output-started', file, source });
  return () => run.emit({ type: 'output-ended', file });
}

/** A listener's side of that: it notices how far the file has grown. The file may be deleted once this is made. */
export class FileFollower {
  /** The listener closes it, once it has read what it wants. */
  readonly fd: number;
  private seen = 0;
  private readonly timer: NodeJS.Timeout;

  constructor(
    file: string,
    private readonly onGrowth: (fd: number, from: number, to: number) => void,
  ) {
    this.fd = openSync(file, 'r');
    this.timer = setInterval(() => this.poll(), POLL_MS).unref();
  }

  poll(): void {
    const [from, to] = [this.seen, fstatSync(this.fd).size];
    if (to <= from) return;
    this.seen = to;
    this.onGrowth(this.fd, from, to);
  }

  end(): void {
    clearInterval(this.timer);
    this.poll();
  }
}
