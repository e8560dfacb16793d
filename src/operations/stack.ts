import type { HookOptions } from '../hooks/hooks.ts';
import { Hooks } from '../hooks/hooks.ts';
import type { Run } from '../runtime/run.ts';

/** A stack that an operation works on. */
export interface Stack {
  /** The name that its plans are kept under. */
  name: string;
  /** Its folder. An apply takes that from the plan, and uses this one only for a plan that `put` stored. */
  dir: string;
  hooks: Hooks;
}

export function openStack(run: Run, name: string, dir: string, options: HookOptions): Stack {
  const hooks = new Hooks(run, options, dir);
  hooks.setFacts({ STACK: name });
  return { name, dir, hooks };
}
