import type { Marks } from './caveats.ts';
import { withMarks } from './caveats.ts';
import type { Counts } from './summary.ts';
import { type Change, CREATE_AND_FORGET, isUnknownAction, labelOf, type Summary } from './summary.ts';
import type { ValueChanges } from './value-lines.ts';

/** Our own words are strings. Text from the plan is wrapped, so that each view can make it harmless. */
export type Phrase = (string | { quoted: string })[];

export interface Row {
  module: string;
  /** The action that picks the row's sign and colour. */
  action: string;
  subject: string;
  detail: Phrase;
  values?: ValueChanges;
}

export interface Section {
  title: string;
  /** Whether a reviewer must see every row. */
  critical: boolean;
  rows: Row[];
}

/** What a view says about the plan itself. */
export interface Heading extends Totals {
  title: string;
  facts: string[];
  stack?: string;
  /** Where it came from, and who approved and applied it, a line for each. */
  history?: Phrase[];
}

export interface Totals extends Marks {
  changes: Counts;
  /** A refresh can change the state while every count is zero. */
  hasChanges?: boolean;
}

const MOST_ATTRIBUTES = 8;
const REASONS: Record<string, string> = {
  replace_because_tainted: 'it is tainted',
  replace_because_cannot_update: 'cannot be updated in place',
  replace_by_request: 'replacement was requested',
  replace_by_triggers: 'replace_triggered_by fired',
  delete_because_no_resource_config: 'no longer in the configuration',
  delete_because_no_module: 'its module is no longer in the configuration',
  delete_because_wrong_repetition: 'count or for_each was added or removed',
  delete_because_count_index: 'its index is beyond count',
  delete_because_each_key: 'its key is no longer in for_each',
  delete_because_no_move_target: 'it was moved to an address that is not in the configuration',
  delete_because_enabled_false: 'it is no longer enabled',
};
const VERBS: [keyof Counts, string][] = [
  ['delete', 'to destroy'],
  ['replace', 'to replace'],
  ['other', 'with other actions'],
  ['forget', 'to forget'],
  ['update', 'to update'],
  ['create', 'to create'],
  ['move', 'to move'],
  ['import', 'to import'],
];

/** The headline of every view. It carries the marks, so that none can show a partial plan as a whole one. */
export function tally({ changes, hasChanges, ...rest }: Totals): string {
  const parts = VERBS.filter(([key]) => changes[key]).map(([key, verb]) => `${changes[key]} ${verb}`);
  if (changes.outputs > 0) parts.push(`${changes.outputs} output${changes.outputs === 1 ? '' : 's'} to change`);
  return withMarks(parts.join(', ') || (hasChanges ? 'Only the state changes' : 'No changes'), rest);
}

/** The sections of a summary, most important first, each sorted by module. */
export function sectionsOf({ resources, drift, outputs }: Summary): Section[] {
  const doing = (...actions: string[]): Row[] =>
    resources.filter(({ action }) => actions.includes(action)).map(explained);
  const moves = resources.filter(({ movedFrom }) => movedFrom);
  const sections: [string, boolean, Row[]][] = [
    ['Destroy', true, doing('delete')],
    ['Replace', true, doing('replace')],
    ['Other actions', true, resources.filter(({ action }) => isUnknownAction(action)).map(explained)],
    ['Forget', true, doing('forget', CREATE_AND_FORGET)],
    ['Update', false, doing('update')],
    ['Create', false, doing('create', CREATE_AND_FORGET)],
    ['Move', false, moves.map((change) => row(change, 'move', ['from ', { quoted: change.movedFrom as string }]))],
    ['Import', false, resources.filter(({ imported }) => imported).map((change) => row(change, 'import', []))],
    ['Drift: changed outside the engine', false, drift.map(drifted)],
    [
      'Outputs',
      false,
      outputs.map((output) => ({
        module: '',
        action: output.action,
        subject: output.name,
        detail: [],
        values: output.values,
      })),
    ],
  ];
  const byModule = (a: Row, b: Row): number => (a.module < b.module ? -1 : a.module > b.module ? 1 : 0);
  return sections
    .filter(([, , rows]) => rows.length > 0)
    .map(([title, critical, rows]) => ({ title, critical, rows: rows.sort(byModule) }));
}

export function quotedList(names: readonly string[]): Phrase {
  const shown = names
    .slice(0, MOST_ATTRIBUTES)
    .flatMap((name, index): Phrase => (index ? [', ', { quoted: name }] : [{ quoted: name }]));
  return names.length > MOST_ATTRIBUTES ? [...shown, ` and ${names.length - MOST_ATTRIBUTES} more`] : shown;
}

function row(change: Change, action: string, detail: Phrase): Row {
  return {
    module: change.module ?? '',
    action,
    subject: labelOf(change),
    detail,
    values: action === change.action ? change.values : undefined,
  };
}

function explained(change: Change): Row {
  const { action, reason, forcedBy, attributes } = change;
  const clauses: Phrase[] = [];
  if (isUnknownAction(action)) clauses.push([{ quoted: action }]);
  if (reason) clauses.push([Object.hasOwn(REASONS, reason) ? (REASONS[reason] as string) : { quoted: reason }]);
  if (forcedBy) clauses.push(['forced by ', ...quotedList(forcedBy)]);
  if (attributes?.length) clauses.push(quotedList(attributes));
  return row(
    change,
    action,
    clauses.flatMap((clause, index) => (index ? ['; ', ...clause] : clause)),
  );
}

function drifted(change: Change): Row {
  return row(change, change.action, change.action === 'delete' ? ['deleted'] : quotedList(change.attributes ?? []));
}
