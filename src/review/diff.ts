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

/** One change of a plan, reduced to what tells it from another. */
export interface PlannedChange {
  address: string;
  deposed?: string;
  action: string;
  /** Where it moves from, and the digests of its attributes, as one string because that takes far less memory. */
  fingerprint: string;
}

/** Hands over a plan's changes one at a time. */
export type ChangeSource = (visit: (planned: PlannedChange) => void) => Promise<void>;

/** Compares two plans. It holds digests of the first plan's changes, and no values. */
export async function diffPlans(first: ChangeSource, second: ChangeSource): Promise<PlanDiff> {
  const earlier = new Map<string, PlannedChange>();
  await first((planned) => earlier.set(labelOf(planned), planned));
  const diff: PlanDiff = { identical: false, added: [], removed: [], changed: [], unchanged: 0 };
  await second((planned) => {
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

function differences(first: PlannedChange, second: PlannedChange): string[] {
  const [a, b] = [first, second].map(({ fingerprint }) => JSON.parse(fingerprint));
  return [...new Set([0, 1, 2].flatMap((side) => differingKeys(a[side], b[side])))].sort();
}

/** The digest of each top-level attribute. */
export type Digests = Record<string, string> | null;

export function differingKeys(first: Digests = null, second: Digests = null): string[] {
  // A scalar in place of an object has no attributes.
  const [a, b] = [first, second].map((side) => (typeof side === 'object' && side) || {});
  return Object.keys({ ...a, ...b }).filter((name) => (a?.[name] ?? 'null') !== (b?.[name] ?? 'null'));
}
