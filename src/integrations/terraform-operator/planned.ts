import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { statIfPresent, writeWhole } from '../../base/files.ts';
import { sha256OfFile } from '../../base/hash.ts';
import { readJsonIfValid } from '../../engine/stack-files.ts';
import type { Pod } from './pod.ts';

/** What a plan task leaves for the apply task of its generation, which therefore never has to guess at "latest". */
export interface Planned {
  /** The task that may apply it. */
  task: string;
  ref: string;
  /** The SHA-256 of the `tfplan` that scripts see. */
  sha256: string;
}

/** Where the operator's scripts expect the plan. */
export function planFileOf({ module }: Pod): string {
  return join(module, 'tfplan');
}

export function readPlanned(pod: Pod): Planned | undefined {
  return readJsonIfValid(noteOf(pod));
}

export async function notePlanned(pod: Pod, ref: string): Promise<void> {
  const planned = { task: pod.task.replace('plan', 'apply'), ref, sha256: planFileDigest(pod) };
  await writeWhole(noteOf(pod), [Buffer.from(`${JSON.stringify(planned)}\n`)]);
}

/** Whatever becomes of a new plan, the one before it must not be applied in its place. */
export function forgetPlanned(pod: Pod): void {
  for (const file of [planFileOf(pod), noteOf(pod)]) rmSync(file, { force: true });
}

export function planFileDigest(pod: Pod): string | undefined {
  return statIfPresent(planFileOf(pod)) && sha256OfFile(planFileOf(pod));
}

function noteOf({ generationPath }: Pod): string {
  return join(generationPath, 'tfbaton-plan.json');
}
