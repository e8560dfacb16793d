import { fstatSync, write } from 'node:fs';
import { promisify } from 'node:util';
import { abandonOnAbort } from '../base/async.ts';
import { errnoOf } from '../base/errors.ts';
import type { Bytes } from '../base/files.ts';
import type { Run } from '../runtime/run.ts';

process.stdout.on('error', () => {});

/** Writes to standard output. Returns false if the reader has gone, as `head` does, which is no failure. */
export function writeOut(data: Uint8Array | string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    process.stdout.write(data, (error) => {
      if (!error) resolve(true);
      else if (['EPIPE', 'ECONNRESET', 'ERR_STREAM_DESTROYED'].includes(errnoOf(error) ?? '')) resolve(false);
      else reject(error);
    });
  });
}

export async function streamOut(run: Run, source: Bytes): Promise<void> {
  // Node writes to a file on the main thread, which would hold up the chunks that are being fetched.
  const send = fstatSync(1).isFile() ? writeToFile : writeOut;
  for await (const piece of source) if (!(await abandonOnAbort(run.stop, () => send(piece)))) return;
}

async function writeToFile(bytes: Uint8Array): Promise<boolean> {
  for (let at = 0; at < bytes.length; ) at += (await promisify(write)(1, bytes, at)).bytesWritten;
  return true;
}
