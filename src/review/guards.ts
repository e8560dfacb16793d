import { BatonError } from '../base/errors.ts';
import { globMatcher } from '../base/glob.ts';
import { bulleted, printable } from '../base/text.ts';
import { formatDuration, plural } from '../base/units.ts';
import { type Change, INVOKE, isUnknownAction, labelOf, type Summary } from './summary.ts';

export interface Guards {
  denyDestroy: boolean;
  protect: string[];
  maxDeletes: number | undefined;
  maxAge: number | undefined;
  expectCommit: string | undefined;
}

/** What guards need to know of a plan, beside its changes. */
interface Facts {
  createdAt: string;
  commit?: string;
}

/** Summaries that the first release stored list an ephemeral resource, with the action `open`. */
const HARMLESS_ACTIONS = [INVOKE, 'open'];
const FURTHEST_IN_FUTURE_MS = 15 * 60_000;

/** Throws one refusal that names every breach. */
export function enforceGuards(guards: Guards, summary: Summary, facts: Facts, now = Date.now()): void {
  const breaches = [...resourceBreaches(guards, summary), ...originBreaches(guards, facts, now)];
  if (breaches.length > 0) throw new BatonError('guard-breached', `The plan is refused.\n${breaches.join('\n')}`);
}

/** An action that this release does not know may destroy, so guards treat it as one that does. */
function mayDestroy({ action }: Change): boolean {
  return action === 'delete' || action === 'replace' || (isUnknownAction(action) && !HARMLESS_ACTIONS.includes(action));
}

function* resourceBreaches({ denyDestroy, protect, maxDeletes }: Guards, { resources }: Summary): Generator<string> {
  const list = (changes: Change[]): string =>
    bulleted(changes.map((change) => `${labelOf(change)} (${change.action})`));
  const destroyed = resources.filter(mayDestroy);
  const tally = `it destroys or replaces ${plural(destroyed.length, 'resource')}:${list(destroyed)}`;
  if (denyDestroy && destroyed.length > 0) yield `--deny-destroy is set, and ${tally}`;
  else if (maxDeletes !== undefined && destroyed.length > maxDeletes)
    yield `--max-deletes is ${maxDeletes}, and ${tally}`;

  const isProtected = globMatcher(protect, '.[');
  const touched = resources.filter(
    (change) =>
      (mayDestroy(change) || change.action.includes('forget')) &&
      [change.address, change.movedFrom].some((address) => address && isProtected(address)),
  );
  if (touched.length > 0)
    yield `--protect covers ${plural(touched.length, 'resource')} that it would remove:${list(touched)}`;
}

function* originBreaches(
  { maxAge, expectCommit }: Guards,
  { createdAt, commit }: Facts,
  now: number,
): Generator<string> {
  const age = now - Date.parse(createdAt);
  if (maxAge !== undefined && age > maxAge) {
    yield `--max-age is ${formatDuration(maxAge)}, and it is ${formatDuration(age)} old. Plan again.`;
  } else if (maxAge !== undefined && age < -FURTHEST_IN_FUTURE_MS) {
    yield `--max-age is set, and it is dated ${formatDuration(-age)} from now, so its age is unknown. Set the clocks right, and plan again.`;
  }
  if (expectCommit !== undefined && !commit?.startsWith(expectCommit.toLowerCase())) {
    const origin = commit ? `was made from ${printable(commit)}` : 'records no commit';
    yield `--expect-commit is ${expectCommit}, and it ${origin}. Plan from that commit.`;
  }
}
