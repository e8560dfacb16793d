import { closeSync, constants, openSync, writeSync } from 'node:fs';
import { Socket } from 'node:net';
import { within } from '../base/async.ts';

const DRAIN_MS = 200;

/** Opens both ends of a named pipe. The writing end is for a child, and the caller closes it. */
export function openNamedPipe(path: string): { reader: Socket; writer: number } {
  const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  return { writer: openSync(path, 'w'), reader: new Socket({ fd, readable: true, writable: false }) };
}

/**
 * Copies what a child writes to its pipes into a file. Call the returned function once the child has exited. Something
 * that it left running, such as a tunnel, may hold a pipe open for good. That pipe goes on being emptied, so that its
 * writer never blocks, but it no longer keeps this process alive.
 */
export function drainInto(file: string, pipes: Socket[]): () => Promise<void> {
  let fd: number | undefined = openSync(file, 'a');
  const append = (bytes: Buffer): void => {
    try {
      if (fd !== undefined) writeSync(fd, bytes);
    } catch {
      // With no room for the output, the exit status still counts.
    }
  };
  const ends = pipes.map((pipe) => new Promise((done) => pipe.on('data', append).on('error', done).on('close', done)));
  return async () => {
    await within(DRAIN_MS, Promise.all(ends));
    for (const pipe of pipes) pipe.unref();
    closeSync(fd as number);
    fd = undefined;
  };
}
