import { createHash } from 'node:crypto';
import { closeSync, fstatSync, openSync } from 'node:fs';
import { onDisk } from './byte-names.ts';
import { readRange } from './files.ts';

export function sha256(data: Uint8Array | string): string {
  return createHash('sha256').update(data).digest('hex');
}

export function sha256OfFile(file: string): string {
  const hash = createHash('sha256');
  const fd = openSync(onDisk(file), 'r');
  try {
    for (const piece of readRange(fd, 0, fstatSync(fd).size)) hash.update(piece);
  } finally {
    closeSync(fd);
  }
  return hash.digest('hex');
}
