import { writeSync } from 'node:fs';
import { nextTurn, within } from '../../base/async.ts';
import { readRange } from '../../base/files.ts';
import type { Render } from '../../base/lines.ts';

/** A stretch of a spool file that is yet to be shown. */
export interface Span {
  fd: number;
  from: number;
  to: number;
  render: Render;
}

type Item = Span | (() => Buffer | string);

/**
 * Writes to a stream in order, without ever making the caller wait. Output of children stays on disk until the stream
 * takes it, so a stalled reader costs no memory, and a closed one is simply ignored.
 */
export class Sink {
  private readonly queue: Item[] = [];
  private pumping: Promise<void> | undefined;
  private writes = 0;
  private closed = false;
  private endWrite = (): void => {};
  atLineStart = true;
  /** A file that gets a copy of everything. */
  copy: number | undefined;

  constructor(private readonly stream: NodeJS.WritableStream) {
    stream.on('error', () => {
      this.closed = true;
    });
  }

  get idle(): boolean {
    return this.pumping === undefined;
  }

  push(item: Item): void {
    const last = this.queue.at(-1);
    if (typeof item === 'object' && typeof last === 'object' && last.render === item.render) last.to = item.to;
    else this.queue.push(item);
    this.pumping ??= this.pump();
  }

  /** Waits until all is written, or until nothing moved for `patience` and `giveUp` agrees. */
  async flush(patience: number, giveUp: () => boolean): Promise<void> {
    while (this.pumping) {
      const before = this.writes;
      await within(patience, this.pumping);
      if (this.writes === before && giveUp()) {
        // The copy still gets the rest.
        this.closed = true;
        this.endWrite();
      }
    }
  }

  private async pump(): Promise<void> {
    await undefined;
    for (let item = this.queue.shift(); item; item = this.queue.shift()) {
      if (typeof item === 'function') await this.write(item());
      else await this.writeSpan(item);
    }
    this.pumping = undefined;
  }

  private async writeSpan({ fd, from, to, render }: Span): Promise<void> {
    for (const piece of readRange(fd, from, to)) {
      if (this.closed && this.copy === undefined) return;
      await this.write(render(piece));
      // Writes to files and terminals complete at once; signals and uploads need their turn.
      await nextTurn();
    }
  }

  private async write(data: Buffer | string): Promise<void> {
    if (data.length === 0) return;
    const bytes = typeof data === 'string' ? Buffer.from(data) : data;
    this.atLineStart = bytes.at(-1) === 0x0a || bytes.at(-1) === 0x0d;
    this.writeCopy(bytes);
    if (!this.closed) {
      await new Promise<void>((resolve) => {
        this.endWrite = resolve;
        this.stream.write(bytes, () => resolve());
      });
    }
    this.writes++;
  }

  private writeCopy(bytes: Buffer): void {
    try {
      if (this.copy !== undefined) writeSync(this.copy, bytes);
    } catch {
      // A full volume must not stop an apply; the stream still has the log.
      this.copy = undefined;
    }
  }
}
