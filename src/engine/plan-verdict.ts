import type { Bytes } from '../base/files.ts';
import { each, fields, JsonSyntaxError } from '../base/json-reader.ts';
import type { PlanVisitor } from './plan-walk.ts';
import { PRESENCE, walkPlan } from './plan-walk.ts';

/** Selects what `Verdict` needs of a plan's top level. */
const WHOLE = {
  format_version: 'keep',
  terraform_version: 'keep',
  errored: 'keep',
  applyable: 'keep',
  complete: 'keep',
  planned_values: PRESENCE,
} as const;

export interface Verdict {
  /** What the engine's `plan -detailed-exitcode` said, or would have. */
  hasChanges: boolean;
  /** All that the plan does is to record drift in the state. */
  onlyRefreshes: boolean;
  engineVersion: string;
  errored: boolean;
  /** The engine says that a further plan is needed, as after `-target`. */
  incomplete: boolean;
  hasOutputs: boolean;
}

/** Walks a plan, and decides as its engine does whether it has changes. Throws JsonSyntaxError if it is no plan. */
export async function judgePlan<Values>(source: Bytes, visitor: Omit<PlanVisitor<Values>, 'others'>): Promise<Verdict> {
  const seen = { work: false, resources: false, drift: false, survivor: false, configured: false, outputs: false };
  const configured = each(PRESENCE, () => (seen.configured = true));
  const outputs = each(PRESENCE, () => (seen.outputs = true));
  const top = await walkPlan<Values, Record<string, unknown> | null>(source, {
    ...visitor,
    change(found) {
      visitor.change(found);
      const moved = found.previous_address && found.previous_address !== found.address;
      seen.resources = true;
      // The engine also counts a data source that it will read at apply.
      seen.work ||= Boolean(found.change.actions[0] !== 'no-op' || moved || found.change.importing);
    },
    drift(found) {
      visitor.drift?.(found);
      seen.drift = true;
      seen.survivor ||= found.change?.actions?.[0] !== 'delete';
    },
    invocation(found) {
      visitor.invocation?.(found);
      seen.work = true;
    },
    output(name, actions, digests) {
      visitor.output?.(name, actions, digests);
      seen.outputs = true;
      seen.work ||= actions?.[0] !== 'no-op';
    },
    others: {
      ...WHOLE,
      configuration: fields({ root_module: fields({ outputs, resources: configured, module_calls: configured }) }),
    },
  });
  if (typeof top?.format_version !== 'string' || !(top.planned_values || top.resource_changes || top.output_changes)) {
    throw new JsonSyntaxError('it is JSON, but not that of a plan');
  }
  if (!/^[01]\./.test(top.format_version)) throw new JsonSyntaxError('its format_version is newer than 1.x');

  // Drift is a change only in a refresh-only plan. OpenTofu's JSON does not name the mode, but any other plan would list
  // the resources that are left or configured, if only as no-ops.
  const looksRefreshOnly = seen.drift && !seen.resources && (seen.survivor || seen.configured);
  const changesState = typeof top.applyable === 'boolean' ? top.applyable : looksRefreshOnly;
  return {
    hasChanges: seen.work || changesState,
    onlyRefreshes: changesState && looksRefreshOnly,
    engineVersion: String(top.terraform_version ?? 'unknown'),
    errored: top.errored === true,
    incomplete: top.complete === false,
    hasOutputs: seen.outputs,
  };
}
