import { describeEngine } from '../engine/versions.ts';
import type { Status } from '../repository/entries.ts';
import type { Counts } from '../repository/schema.ts';
import type { StoredPlan } from '../repository/stored-plan.ts';
import type { Heading } from '../review/sections.ts';

/** A plan as `--json` prints it. Fields may be added, but never changed. */
export interface PlanResult {
  ref: string | null;
  stack: string;
  hasChanges: boolean;
  changes: Counts;
}

export function resultOf({ ref, manifest: { stack, hasChanges, changes } }: StoredPlan): PlanResult {
  return { ref, stack, hasChanges, changes };
}

export function listingOf(plan: StoredPlan): PlanResult & { status: Status; createdAt: string; approved: boolean } {
  const approved = plan.entry.records.has('approved');
  return { ...resultOf(plan), status: plan.status, createdAt: plan.manifest.createdAt, approved };
}

export function headingOf(plan: StoredPlan): Heading {
  const { engine, workspace = 'default', commit, createdAt, changes, hasChanges } = plan.manifest;
  const facts = [
    plan.status,
    plan.entry.records.has('approved') && 'approved',
    describeEngine(engine),
    workspace !== 'default' && `workspace ${workspace}`,
    commit && `commit ${commit.slice(0, 12)}`,
    `planned ${createdAt.replace(/T(\d\d:\d\d).*/, ' $1')} UTC`,
  ];
  return { title: plan.ref, facts: facts.filter((fact): fact is string => Boolean(fact)), changes, hasChanges };
}
