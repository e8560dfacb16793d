import type { Bytes } from '../base/files.ts';
import { each, fields, readJson } from '../base/json-reader.ts';
import {
  describeChange,
  differingKeys,
  isEffective,
  type ResourceChange,
  resourceChange,
} from '../engine/plan-json.ts';
import { type Phrase, quotedList, type Row, type Section } from './sections.ts';
import { labelOf } from './summary.ts';

export interface Difference {
  address: string;
  deposed?: string;
  /** The action in the first plan, and in the second. Absent where that plan leaves the resource alone. */
  from?: string;
  to?: string;
  /** The top-level attributes whose prior or planned values differ between the plans. */
  attributes?: string[];
}

export interface PlanDiff {
  identical: boolean;
  added: Difference[];
  removed: Difference[];
  changed: Difference[];
  /** How many changes both plans make alike. */
  unchanged: number;
}

interface Planned {
  address: string;
  deposed?: string;
  action: string;
  /** Where it moves from, and the digests of its attributes, as one string because that takes far less memory. */
  fingerprint: string;
}

/** Compares two plans' JSON. It holds digests of the first plan's changes, and no values. */
export async function diffPlans(first: Bytes, second: Bytes): Promise<PlanDiff> {
  const earlier = new Map<string, Planned>();
  await eachPlanned(first, (planned) => earlier.set(labelOf(planned), planned));
  const diff: PlanDiff = { identical: false, added: [], removed: [], changed: [], unchanged: 0 };
  await eachPlanned(second, (planned) => {
    const { address, deposed, action, fingerprint } = planned;
    const old = earlier.get(labelOf(planned));
    earlier.delete(labelOf(planned));
    if (!old) diff.added.push({ address, deposed, to: action });
    else if (old.action === action && old.fingerprint === fingerprint) diff.unchanged++;
    else diff.changed.push({ address, deposed, from: old.action, to: action, attributes: differences(old, planned) });
  });
  for (const { address, deposed, action } of earlier.values()) diff.removed.push({ address, deposed, from: action });
  diff.identical = diff.added.length + diff.removed.length + diff.changed.length === 0;
  return diff;
}

export function diffSections({ added, changed, removed }: PlanDiff): Section[] {
  const row = (difference: Difference): Row => {
    const { from, to, attributes = [] } = difference;
    const detail: Phrase = [{ quoted: from && to && from !== to ? `${from}, now ${to}` : (to ?? from ?? '') }];
    if (attributes.length > 0) detail.push('; differs in ', ...quotedList(attributes));
    return { module: '', action: to ?? from ?? '', subject: labelOf(difference), detail };
  };
  const groups = { 'Newly planned': added, 'Planned differently': changed, 'No longer planned': removed };
  return Object.entries(groups)
    .filter(([, rows]) => rows.length > 0)
    .map(([title, rows]) => ({ title, critical: true, rows: rows.map(row) }));
}

function differences(first: Planned, second: Planned): string[] {
  const [a, b] = [first, second].map(({ fingerprint }) => JSON.parse(fingerprint));
  return [...new Set([0, 1, 2].flatMap((side) => differingKeys(a[side], b[side])))].sort();
}

async function eachPlanned(source: Bytes, visit: (planned: Planned) => void): Promise<void> {
  const output = fields({ actions: 'keep', after: 'digest', after_unknown: 'digest' });
  await readJson(
    source,
    fields({
      resource_changes: each(
        resourceChange((actions) => actions[0] !== 'no-op'),
        (found: ResourceChange) => {
          const change = describeChange(found);
          if (!isEffective(change)) return;
          const { before, after, after_unknown: unknown, actions } = found.change;
          const action = change.action === 'no-op' ? (change.imported ? 'import' : 'move') : change.action;
          const fingerprint = JSON.stringify([before, after, unknown, actions, change.movedFrom, change.imported]);
          visit({ address: change.address, deposed: change.deposed, action, fingerprint });
        },
      ),
      output_changes: each(output, ({ actions, ...value }: { actions: string[] }, name) => {
        const fingerprint = JSON.stringify([null, { value: JSON.stringify(value) }]);
        if (actions[0] !== 'no-op') visit({ address: `output.${name}`, action: actions.join('+'), fingerprint });
      }),
    }),
  );
}
