import { checkExtraArguments } from '../engine/arguments.ts';
import { hasChanges, type Summary } from '../review/summary.ts';
import { init } from './init.ts';
import { factsOfJson, runPlan } from './plan/engine-plan.ts';
import type { StackContext } from './stack.ts';

/** Plans, and keeps nothing. A plan writes no state, and the store is not involved, so `latest` stays what it was. */
export async function drift(context: StackContext): Promise<{ summary: Summary; differs: boolean }> {
  checkExtraArguments(context.engineArgs);
  const engine = await init(context);
  await context.hooks.run('pre-plan');
  const made = await runPlan(engine, context);
  const json = await made.json();
  const { summary } = await factsOfJson(json);
  const differs = made.hasChanges || hasChanges(summary);
  context.hooks.tell({ PLAN_JSON: json, HAS_CHANGES: String(differs) });
  return { summary, differs };
}
