import type { Fingerprint } from './fingerprint.ts';
import { differingAttributes } from './fingerprint.ts';
import { type Phrase, quotedList, type Row, type Section } from './sections.ts';
import { labelOf } from './summary.ts';
import type { ValueChanges } from './value-lines.ts';

export interface Difference {
  address: string;
  deposed?: string;
  /** The action in the first plan, and in the second. Absent where that plan leaves the resource alone. */
  from?: string;
  to?: string;
  /** The top-level attributes whose prior or planned values differ between the plans. */
  attributes?: string[];
  /** With `--values`. */
  values?: ValueChanges;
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
export interface PlannedChange extends Fingerprint {
  address: string;
  deposed?: string;
  action: string;
  /** Tells apart the calls of one action. */
  trigger?: string;
}

/** Hands over a plan's changes one at a time. */
export type ChangeSource = (visit: (planned: PlannedChange) => void) => Promise<void>;

/** Compares two plans. It holds digests of the first plan's changes, and no values. */
export async function diffPlans(first: ChangeSource, second: ChangeSource): Promise<PlanDiff> {
  const earlier = new Map<string, PlannedChange>();
  await first((planned) => earlier.set(keyOf(planned), planned));
  const diff: PlanDiff = { identical: false, added: [], removed: [], changed: [], unchanged: 0 };
  await second((planned) => {
    const { address, deposed, action, fingerprint } = planned;
    const old = earlier.get(keyOf(planned));
    earlier.delete(keyOf(planned));
    if (!old) diff.added.push({ address, deposed, to: action });
    else if (old.action === action && old.fingerprint === fingerprint) diff.unchanged++;
    else
      diff.changed.push({
        address,
        deposed,
        from: old.action,
        to: action,
        attributes: differingAttributes(old, planned),
      });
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
    return { module: '', action: to ?? from ?? '', subject: labelOf(difference), detail, values: difference.values };
  };
  const groups = { 'Newly planned': added, 'Planned differently': changed, 'No longer planned': removed };
  return Object.entries(groups)
    .filter(([, rows]) => rows.length > 0)
    .map(([title, rows]) => ({ title, critical: true, rows: rows.map(row) }));
}

function keyOf(planned: PlannedChange): string {
  return planned.trigger ? `${planned.address} ${planned.trigger}` : labelOf(planned);
}
