import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Pod } from './pod.ts';

const ORDER = 'setup preinit init postinit preplan plan postplan preapply apply postapply'.split(' ');
/** The operator gives this number to every task outside that order, which includes the `-delete` forms. */
const UNORDERED = 10;

/** Where the operator's tools look for this pod's log. */
export function logFileOf({ env, task, generationPath }: Pod): string {
  mkdirSync(generationPath, { recursive: true });
  const rerun = rerunNumber(task, readdirSync(generationPath));
  return join(generationPath, `${task}.${rerun}.${env.POD_UID || randomUUID()}.out`);
}

/** The tasks of one pass through the workflow share a number, which they work out from each other's logs. */
export function rerunNumber(task: string, files: readonly string[]): number {
  const place = ORDER.indexOf(task);
  if (place === -1) return UNORDERED;
  const logs = files.flatMap((file) => {
    const [, name, rerun = 0] = /^([a-z]+)(?:\.(\d+)\.[\w-]+)?\.out$/.exec(file) ?? [];
    return name ? [{ name, rerun: Number(rerun) }] : [];
  });
  const highest = (tasks: string[]): number =>
    logs.reduce((most, { name, rerun }) => (tasks.includes(name) ? Math.max(most, rerun) : most), -1);
  const [earlier, own, later] = [highest(ORDER.slice(0, place)), highest([task]), highest(ORDER.slice(place + 1))];
  if (later > own) return later + 1;
  return earlier > own ? earlier : own + 1;
}
