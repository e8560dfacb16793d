import { Hooks } from '../hooks/hooks.ts';
import type { Context, StackContext } from '../operations/stack.ts';
import { stackName } from '../operations/stack-name.ts';
import { Keyring } from '../repository/encryption.ts';
import { lastApplied, parseRef, resolveRef } from '../repository/refs.ts';
import { StoredPlan } from '../repository/stored-plan.ts';
import { openStore } from '../store/open.ts';
import type { Store } from '../store/store.ts';
import type { Call } from './command.ts';

export function stackContext({ settings, dir, engineArgs }: Call): StackContext {
  return { settings, dir, engineArgs, hooks: new Hooks().use(settings, dir) };
}

export async function fullContext(call: Call): Promise<Context> {
  return { ...stackContext(call), store: await openStore(call.settings), keyring: new Keyring(call.settings.identity) };
}

/** Opens the plan that a ref names. No ref means the latest plan of the current folder's stack. */
export async function openPlan({ settings, dir }: Call, ref: string | undefined, opened?: Store): Promise<StoredPlan> {
  const query = parseRef(ref, () => stackName(dir, settings));
  const store = opened ?? (await openStore(settings));
  return StoredPlan.open(store, await resolveRef(store, query), new Keyring(settings.identity));
}

/** As `openPlan`, but no ref means the stack's last applied plan. */
export async function openAppliedPlan(call: Call, ref: string | undefined): Promise<StoredPlan> {
  if (ref !== undefined) return openPlan(call, ref);
  const { settings, dir } = call;
  const store = await openStore(settings);
  return StoredPlan.open(store, await lastApplied(store, stackName(dir, settings)), new Keyring(settings.identity));
}
