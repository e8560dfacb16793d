import type { ExecResult, HistoryEntry, ResolveResult } from '../operations/result-types.ts';
import { checkStackName } from '../repository/layout.ts';
import { parseRef, resolveRef } from '../repository/refs.ts';
import type { Call } from './call.ts';
import { onStack, openPlan, openRepository, stackNameOf } from './open.ts';

export async function execEngine(call: Call, handOver?: () => Promise<void>): Promise<ExecResult> {
  const { execInStack } = await import('../operations/exec.ts');
  return onStack(call, (run, stack) => execInStack(run, stack, call.settings, handOver));
}

export async function resolveStuck(call: Call, ref: string): Promise<ResolveResult> {
  const query = parseRef(ref, () => stackNameOf(call));
  const repository = await openRepository(call);
  // `latest` may be narrowed to one state, which takes a readable plan. Any other ref may name a damaged one.
  const entry =
    query.name === 'latest' ? (await openPlan(call, ref, repository)).entry : await resolveRef(repository, query);
  const { resolvePlan } = await import('../operations/resolve.ts');
  return resolvePlan(repository, entry, call.settings);
}

export async function historyOf(call: Call, stack: string | undefined): Promise<HistoryEntry[]> {
  const { readHistory } = await import('../repository/history.ts');
  const { since = 0, workspace } = call.settings;
  const plans = await readHistory(
    await openRepository(call),
    stack === undefined ? stack : checkStackName(stack),
    since,
  );
  return plans.filter((plan) => workspace === undefined || (plan.workspace ?? 'default') === workspace);
}
