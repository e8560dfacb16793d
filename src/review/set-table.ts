import { printable, table } from '../base/text.ts';
import { plural } from '../base/units.ts';
import type { Marks } from './caveats.ts';
import { tally } from './sections.ts';
import type { Counts } from './summary.ts';

/** What a table of stacks says of one. */
export interface StackRow extends Marks {
  stack: string;
  status: string;
  hasChanges?: boolean;
  changes?: Counts;
  approved?: boolean;
  reason?: string;
  error?: { code: string };
}

export function stacksTable(rows: readonly StackRow[]): string {
  const cells = rows.map(({ stack, status, hasChanges, changes, approved, reason, error, ...marks }) => [
    stack,
    approved && status === 'ready' ? 'approved' : status,
    error?.code ?? reason ?? (changes ? tally({ changes, hasChanges, ...marks }) : ''),
  ]);
  const counts = new Map<string, number>();
  for (const { status } of rows) counts.set(status, (counts.get(status) ?? 0) + 1);
  const totals = [plural(rows.length, 'stack'), [...counts].map(([status, count]) => `${count} ${status}`).join(', ')];
  return [table(cells.map((row) => row.map(printable))), totals.filter(Boolean).join(': ')]
    .filter(Boolean)
    .join('\n\n');
}

/** An arrow leads from a stack to one that comes after it. */
export function stacksGraph(stacks: readonly { stack: string; needs: string[] }[]): string {
  const ids = new Map(stacks.map(({ stack }, index) => [stack, `s${index}`]));
  const edges = stacks.flatMap(({ stack, needs }) =>
    needs.filter((need) => ids.has(need)).map((need) => `  ${ids.get(need)} --> ${ids.get(stack)}`),
  );
  return ['flowchart LR', ...[...ids].map(([stack, id]) => `  ${id}["${stack}"]`), ...edges].join('\n');
}
