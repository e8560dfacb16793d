import type { Bytes } from '../base/files.ts';
import type { Branch } from '../base/json-reader.ts';
import { each, fields, JsonSyntaxError } from '../base/json-reader.ts';
import type { ChangeSource, Digests } from '../review/diff.ts';
import { differingKeys } from '../review/diff.ts';
import { type Change, CREATE_AND_FORGET, type Summary } from '../review/summary.ts';
import type { ResourceChange } from './plan-walk.ts';
import { PRESENCE, walkPlan } from './plan-walk.ts';

interface DigestedValues {
  before?: Digests;
  after?: Digests;
  after_unknown?: Digests;
}

export interface PlanFacts {
  summary: Summary;
  engineVersion: string;
  errored: boolean;
  /** What planned values say of local files that the apply will read. They may be no paths at all. */
  files: string[];
}

/** Attributes through which providers take a local file, and read it only at apply. */
const FILE_ATTRIBUTES = 'source filename source_file source_path zip_file zip_deploy_file chart file_path'.split(' ');
/** Types whose `filename` is one that they write. */
const WRITES_FILENAME = /^local_(sensitive_)?file$/;

const DIGESTS: Branch = { member: (key) => (FILE_ATTRIBUTES.includes(key) ? 'short' : 'digest') };
const ATTRIBUTE_DIGESTS = { before: DIGESTS, after: DIGESTS, after_unknown: each('digest') };
const FILES_ONLY = { after: fields(Object.fromEntries(FILE_ATTRIBUTES.map((key) => [key, 'short']))) };

export function isKubernetesType(type: string | undefined): boolean {
  return /^(kubernetes|kubectl)_/.test(type ?? '');
}

/** Summarises the output of `show -json` in one pass. Throws JsonSyntaxError if it is anything else. */
export async function readPlanFacts(source: Bytes, { findsFiles = false } = {}): Promise<PlanFacts> {
  const summary: Summary = { resources: [], drift: [], outputs: [], hasOutputs: false, hasKubernetes: false };
  const files = new Set<string>();
  const top = await walkPlan<DigestedValues, Record<string, unknown> | null>(source, {
    values(actions) {
      if (!actions || actions.includes('update')) return ATTRIBUTE_DIGESTS;
      return findsFiles && actions.includes('create') ? FILES_ONLY : undefined;
    },
    change(found) {
      const change = describeChange(found);
      if (findsFiles) for (const file of filesOf(found)) files.add(file);
      summary.hasKubernetes ||= isKubernetesType(found.type);
      if (isEffective(change)) summary.resources.push(change);
    },
    drift(found) {
      const change = describeChange(found);
      if (change.action !== 'no-op') summary.drift.push(change);
    },
    invocation: (found) => summary.resources.push({ address: String(found?.address), action: 'invoke' }),
    output(name, actions) {
      summary.hasOutputs = true;
      const action = actionOf(actions);
      if (action !== 'no-op') summary.outputs.push({ name, action });
    },
    others: {
      format_version: 'keep',
      terraform_version: 'keep',
      errored: 'keep',
      planned_values: PRESENCE,
      configuration: fields({ root_module: fields({ outputs: each(PRESENCE, () => (summary.hasOutputs = true)) }) }),
    },
  });
  if (typeof top?.format_version !== 'string' || !(top.planned_values || top.resource_changes || top.output_changes)) {
    throw new JsonSyntaxError('it is JSON, but not that of a plan');
  }
  if (!/^[01]\./.test(top.format_version)) throw new JsonSyntaxError('its format_version is newer than 1.x');
  return {
    summary,
    engineVersion: String(top.terraform_version ?? 'unknown'),
    errored: top.errored === true,
    files: [...files],
  };
}

/** The plan's changes as `diff` compares them. */
export function plannedChanges(source: Bytes): ChangeSource {
  return async (visit) => {
    await walkPlan<DigestedValues, unknown>(source, {
      values: (actions) => (actions?.[0] === 'no-op' ? undefined : ATTRIBUTE_DIGESTS),
      change(found) {
        const change = describeChange(found);
        if (!isEffective(change)) return;
        const { before, after, after_unknown: unknown, actions } = found.change;
        const action = change.action === 'no-op' ? (change.imported ? 'import' : 'move') : change.action;
        const fingerprint = JSON.stringify([before, after, unknown, actions, change.movedFrom, change.imported]);
        visit({ address: change.address, deposed: change.deposed, action, fingerprint });
      },
      digestsOutputs: true,
      output(name, actions, digests) {
        const fingerprint = JSON.stringify([null, { value: JSON.stringify(digests) }]);
        if (actions[0] !== 'no-op') visit({ address: `output.${name}`, action: actions.join('+'), fingerprint });
      },
    });
  };
}

function filesOf({ type, change: { after } }: ResourceChange<DigestedValues>): string[] {
  const keys = FILE_ATTRIBUTES.filter((key) => key !== 'filename' || !WRITES_FILENAME.test(type));
  const values: string[] = keys.flatMap((key) => (after?.[key]?.[0] === '"' ? JSON.parse(after[key]) : []));
  return values.filter((value) => value !== '' && !/\p{Cc}|[^/]{256}/u.test(value));
}

function describeChange(found: ResourceChange<DigestedValues>): Change {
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
function isEffective({ action, imported, movedFrom }: Change): boolean {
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
