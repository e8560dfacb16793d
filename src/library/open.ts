import type { Stack } from '../operations/stack.ts';
import { openStack } from '../operations/stack.ts';
import { stackName } from '../operations/stack-name.ts';
import { lastApplied, parseRef, resolveRef } from '../repository/refs.ts';
import { Repository } from '../repository/repository.ts';
import { StoredPlan } from '../repository/stored-plan.ts';
import type { Run } from '../runtime/run.ts';
import type { Call } from './call.ts';

/** Does some work on the call's stack, in a run of its own and between its closing hooks. */
export async function onStack<T>(call: Call, work: (run: Run, stack: Stack) => Promise<T>): Promise<T> {
  const name = stackNameOf(call);
  const run = call.run.child(name);
  const stack = openStack(run, name, call.dir, call.settings);
  return stack.hooks.around(() => work(run, stack));
}

/** As `onStack`, with the repository. A malformed store is reported before any hook runs. */
export async function onStoredStack<T>(
  call: Call,
  work: (run: Run, repository: Repository, stack: Stack) => Promise<T>,
): Promise<T> {
  const repository = await openRepository(call);
  return onStack(call, (run, stack) => work(run, repository.withRun(run), stack));
}

export function stackNameOf({ run, dir, settings }: Call): string {
  return stackName(run, dir, settings);
}

export function openRepository({ run, settings }: Call): Promise<Repository> {
  return Repository.open(run, settings);
}

/** Opens the plan that a ref names. No ref means the latest plan of the current folder's stack. */
export async function openPlan(call: Call, ref: string | undefined, opened?: Repository): Promise<StoredPlan> {
  const query = parseRef(ref, () => stackNameOf(call));
  const repository = opened ?? (await openRepository(call));
  return StoredPlan.open(repository, await resolveRef(repository, query));
}

/** As `openPlan`, but no ref means the stack's last applied plan. */
export async function openAppliedPlan(call: Call, ref: string | undefined): Promise<StoredPlan> {
  if (ref !== undefined) return openPlan(call, ref);
  const repository = await openRepository(call);
  return StoredPlan.open(repository, await lastApplied(repository, stackNameOf(call)));
}
