import type { Environment } from '../base/variables.ts';

const VARIABLE = 'TFBATON_HOOK_CONTEXT';

/**
 * Which of a hook's variables are facts about its own stack. They have the names of options, so a tfbaton that the hook
 * starts on another stack needs this to tell them from what a user has set.
 */
export interface HookContext {
  /** The folders in which those facts apply. */
  folders: string[];
  stack?: string;
  store?: string;
  planJson?: string;
}

export function hookContextVariable(context: HookContext): Environment {
  return { [VARIABLE]: JSON.stringify(context) };
}

export function hookContextOf(env: Readonly<Environment>): HookContext | undefined {
  try {
    const context = JSON.parse(env[VARIABLE] ?? '');
    return Array.isArray(context.folders) ? context : undefined;
  } catch {
    return undefined;
  }
}
