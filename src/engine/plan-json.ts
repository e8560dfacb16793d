import type { Bytes } from '../base/files.ts';
import { type Branch, each, fields, JsonSyntaxError, readJson, type Selector } from '../base/json-reader.ts';
import { type Change, CREATE_AND_FORGET, type Summary } from '../review/summary.ts';

/** The digest of each top-level attribute. */
export type Digests = Record<string, string> | null;

export interface ResourceChange {
  address: string;
  module_address?: string;
  previous_address?: string;
  deposed?: string;
  type?: string;
  action_reason?: string;
  change: {
    actions: string[];
    replace_paths?: unknown[][];
    importing?: object | null;
    before?: Digests;
    after?: Digests;
    after_unknown?: Digests;
  };
}

export interface PlanFacts {
  summary: Summary;
  engineVersion: string;
  errored: boolean;
}

const ATTRIBUTE_DIGESTS = each('digest');
const NOTHING = fields({});

/** Selects a resource change. Its attributes are digested only when `wanted` takes its actions. */
export function resourceChange(wanted: (actions: string[]) => boolean): Branch {
  const change: Branch = {
    member(key, { actions }): Selector | undefined {
      if (key === 'actions' || key === 'replace_paths') return 'keep';
      if (key === 'importing') return NOTHING;
      const isValues = key === 'before' || key === 'after' || key === 'after_unknown';
      return isValues && (!Array.isArray(actions) || wanted(actions)) ? ATTRIBUTE_DIGESTS : undefined;
    },
  };
  const kept = ['address', 'module_address', 'previous_address', 'deposed', 'type', 'action_reason'];
  return fields({ ...Object.fromEntries(kept.map((key) => [key, 'keep'])), change });
}

export function isKubernetesType(type: string | undefined): boolean {
  return /^(kubernetes|kubectl)_/.test(type ?? '');
}

/** Summarises the output of `show -json` in one pass. Throws JsonSyntaxError if it is anything else. */
export async function readPlanFacts(source: Bytes): Promise<PlanFacts> {
  const summary: Summary = { resources: [], drift: [], outputs: [], hasOutputs: false, hasKubernetes: false };
  const resource = resourceChange((actions) => actions.includes('update'));
  const top = await readJson<Record<string, unknown> | null>(
    source,
    fields({
      format_version: 'keep',
      terraform_version: 'keep',
      errored: 'keep',
      planned_values: NOTHING,
      resource_changes: each(resource, (found: ResourceChange) => {
        const change = describeChange(found);
        summary.hasKubernetes ||= isKubernetesType(found.type);
        if (isEffective(change)) summary.resources.push(change);
      }),
      resource_drift: each(resource, (found: ResourceChange) => {
        const change = describeChange(found);
        if (change.action !== 'no-op') summary.drift.push(change);
      }),
      action_invocations: each(fields({ address: 'keep' }), (found: { address: string }) => {
        summary.resources.push({ address: String(found?.address), action: 'invoke' });
      }),
      output_changes: each(fields({ actions: 'keep' }), (found: { actions: string[] }, name) => {
        summary.hasOutputs = true;
        const action = actionOf(found?.actions);
        if (action !== 'no-op') summary.outputs.push({ name, action });
      }),
      configuration: fields({ root_module: fields({ outputs: each(NOTHING, () => (summary.hasOutputs = true)) }) }),
    }),
  );
  if (typeof top?.format_version !== 'string' || !(top.planned_values || top.resource_changes || top.output_changes)) {
    throw new JsonSyntaxError('it is JSON, but not that of a plan');
  }
  if (!/^[01]\./.test(top.format_version)) throw new JsonSyntaxError('its format_version is newer than 1.x');
  return { summary, engineVersion: String(top.terraform_version ?? 'unknown'), errored: top.errored === true };
}

export function describeChange(found: ResourceChange): Change {
  if (typeof found?.address !== 'string') throw new JsonSyntaxError('it has a resource change with no address');
  const action = actionOf(found.change?.actions);
  const { replace_paths: paths, importing, before, after, after_unknown: unknown } = found.change;
  const moved = found.previous_address && found.previous_address !== found.address;
  return {
    address: found.address,
    deposed: found.deposed || undefined,
    module: found.module_address || undefined,
    action,
    reason: found.action_reason || undefined,
    // Only the first step is an attribute's name for certain. Later ones can be the keys of a secret map.
    forcedBy: paths?.length ? [...new Set(paths.map((path) => String(path[0])))] : undefined,
    attributes: action === 'update' ? changedAttributes(before, after, unknown) : undefined,
    movedFrom: moved ? found.previous_address : undefined,
    imported: importing ? true : undefined,
  };
}

/** Reading a data source changes nothing. Imports and moves ride on a no-op. */
export function isEffective({ action, imported, movedFrom }: Change): boolean {
  return action !== 'read' && (action !== 'no-op' || imported === true || movedFrom !== undefined);
}

function actionOf(actions: unknown): string {
  if (!Array.isArray(actions) || actions.length === 0) throw new JsonSyntaxError('it has a change with no actions');
  const sorted = [...actions].sort().join('+');
  return sorted === 'create+delete' ? 'replace' : sorted === CREATE_AND_FORGET ? sorted : actions.join('+');
}

function changedAttributes(before: Digests = null, after: Digests = null, unknown: Digests = null): string[] {
  const changed = differingKeys(before, after);
  return [...new Set([...changed, ...Object.keys(unknown ?? {}).filter((name) => unknown?.[name] === 'true')])].sort();
}

export function differingKeys(first: Digests = null, second: Digests = null): string[] {
  // A scalar in place of an object has no attributes.
  const [a, b] = [first, second].map((side) => (typeof side === 'object' && side) || {});
  return Object.keys({ ...a, ...b }).filter((name) => (a?.[name] ?? 'null') !== (b?.[name] ?? 'null'));
}
