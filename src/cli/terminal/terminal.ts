import { closeSync, fstatSync, openSync } from 'node:fs';
import { formatSize } from '../../base/units.ts';
import { type Facts, type Format, githubFormat, jsonFormat, type Level, type Source, textFormat } from './formats.ts';
import { Sink } from './sink.ts';

const LEVELS: Level[] = ['debug', 'info', 'warn', 'error'];
const POLL_MS = 25;
const PROGRESS_DELAY_MS = 500;
const STALL_MS = 10_000;
const CLEAR_LINE = '\r\x1b[K';

export interface LogOptions {
  logFormat: 'text' | 'json';
  logLevel: Level;
  color?: boolean;
}

export function onGitHubActions(): boolean {
  return process.env.GITHUB_ACTIONS === 'true';
}

export function wantsColour(stream: NodeJS.WriteStream, choice: boolean | undefined): boolean {
  return choice ?? (stream.isTTY === true && !process.env.NO_COLOR && process.env.TERM !== 'dumb');
}

/** Node writes to a terminal synchronously, so one that is paused or has lost its link would freeze the process. */
function stopBlocking(stream: NodeJS.WriteStream & { fd: number }): void {
  const { _handle } = stream as { _handle?: { fd?: number; setBlocking?(blocking: boolean): void } };
  // Where Node could not open the terminal anew, other programs share the descriptor and expect it to block.
  if (stream.isTTY && _handle?.fd !== stream.fd) _handle?.setBlocking?.(false);
}

/** Standard error: our messages, the output of children, and progress, in the order they happened. */
class Log {
  private sink = new Sink(process.stderr);
  private readonly followers = new Set<() => void>();
  private format: Format = textFormat(false);
  private level: Level = 'info';
  private interactive = false;
  private progressShown = false;
  private transfers = { active: 0, bytes: 0, shownAt: 0 };
  colour = false;
  /** An apply has started or a stop was requested, so no reader may hold up the exit. */
  isImpatient = false;

  async configure({ logFormat, logLevel, color }: LogOptions): Promise<void> {
    this.level = logLevel;
    this.colour = logFormat === 'text' && wantsColour(process.stderr, color);
    this.interactive = logFormat === 'text' && process.stderr.isTTY === true && process.env.TERM !== 'dumb';
    if (logFormat === 'json') this.format = await jsonFormat();
    else this.format = onGitHubActions() ? githubFormat(this.colour) : textFormat(this.colour);
  }

  debug(text: string, facts: Facts = {}): void {
    this.message('debug', text, facts);
  }

  info(text: string, facts: Facts = {}): void {
    this.message('info', text, facts);
  }

  warn(text: string, facts: Facts = {}): void {
    this.message('warn', text, facts);
  }

  error(text: string, facts: Facts = {}): void {
    this.message('error', text, facts);
  }

  /** For a command whose result is its log. Call it before anything is logged. */
  useStandardOutput(): void {
    this.sink = new Sink(process.stdout);
  }

  /** Appends everything that is logged from now on to a file as well. */
  copyTo(file: string): void {
    this.sink.copy = openSync(file, 'a', 0o660);
  }

  async section<T>(title: string, work: () => Promise<T>): Promise<T> {
    this.emit(this.format.section(title));
    try {
      return await work();
    } finally {
      this.emit(this.format.section());
    }
  }

  /** Shows what a child appends to a file, until the returned function is called. The file may then be deleted. */
  follow(file: string, source: Source): () => void {
    const fd = openSync(file, 'r');
    const render = this.format.child(source);
    let shown = 0;
    const poll = (): void => {
      const { size } = fstatSync(fd);
      if (size <= shown) return;
      this.clearProgress();
      this.sink.push({ fd, from: shown, to: size, render });
      shown = size;
    };
    const timer = setInterval(poll, POLL_MS).unref();
    this.followers.add(poll);
    return () => {
      if (!this.followers.delete(poll)) return;
      clearInterval(timer);
      poll();
      this.sink.push(() => {
        closeSync(fd);
        return render(undefined);
      });
    };
  }

  /** Counts bytes towards the progress line, which a terminal shows once transfers have lasted half a second. */
  transfer(verb: string): { add(bytes: number): void; end(): void } {
    if (this.transfers.active === 0) this.transfers = { active: 0, bytes: 0, shownAt: Date.now() + PROGRESS_DELAY_MS };
    const { transfers } = this;
    transfers.active++;
    return {
      add: (bytes) => {
        transfers.bytes += bytes;
        if (!this.interactive || !this.sink.idle || !this.sink.atLineStart || Date.now() < transfers.shownAt) return;
        transfers.shownAt = Date.now() + 100;
        this.progressShown = true;
        this.sink.push(() => `${CLEAR_LINE}${verb} ${formatSize(transfers.bytes)}\r`);
      },
      end: () => {
        if (--transfers.active === 0) this.clearProgress();
      },
    };
  }

  /** From now on, a reader that takes nothing for ten seconds no longer holds up the exit. */
  abandonStalledReader(): void {
    this.isImpatient = true;
    for (const stream of [process.stdout, process.stderr]) stopBlocking(stream);
  }

  flush(): Promise<void> {
    for (const poll of this.followers) poll();
    return this.sink.flush(STALL_MS, () => this.isImpatient);
  }

  private message(level: Level, text: string, facts: Facts): void {
    if (LEVELS.indexOf(level) >= LEVELS.indexOf(this.level)) this.emit(this.format.message(level, text, facts));
  }

  private emit(line: string): void {
    if (line === '') return;
    for (const poll of this.followers) poll();
    this.clearProgress();
    this.sink.push(() => (this.sink.atLineStart ? line : `\n${line}`));
  }

  private clearProgress(): void {
    if (this.progressShown) this.sink.push(() => `${CLEAR_LINE}\r`);
    this.progressShown = false;
  }
}

export const log = new Log();
