import { plural } from '../base/units.ts';
import { code, folded } from './markdown-text.ts';
import type { Layout } from './markdown-view.ts';
import { fitMarkdown, headingBlocks } from './markdown-view.ts';
import type { Heading, Totals } from './sections.ts';
import { sectionsOf, tally } from './sections.ts';
import type { StackRow } from './set-table.ts';
import { stacksGraph } from './set-table.ts';
import type { Summary } from './summary.ts';

/** Gitea draws no longer diagram, and a reader could not follow one. */
const LONGEST_GRAPH = 5000;
/** The table and the graph each get at most this share of a view, so that the changes have room. */
const OVERVIEW_SHARE = 1 / 4;

export interface StackView extends StackRow {
  needs: string[];
  /** Present if the stack has changes to show. */
  view?: { heading: Heading; summary: Summary };
}

/** A view of many stacks: a table, the order of applying, and a folded section for each stack that changes. */
export function setMarkdown(
  set: Totals & { ref: string | null },
  stacks: StackView[],
  maxLength: number,
  command?: string,
): string {
  const room = maxLength * OVERVIEW_SHARE;
  const counts = [`### ${tally(set)} in ${plural(stacks.length, 'stack')}`, ...(set.ref ? [code(set.ref)] : [])];
  const overview = [...counts, ...tableOf(stacks, room), ...graphOf(stacks, room)];
  const parts = stacks.flatMap(({ stack, view }) =>
    view ? [{ stack, heading: view.heading, sections: sectionsOf(view.summary) }] : [],
  );
  const layout: Layout = (blocksOf) => [
    ...overview,
    ...parts.flatMap(({ stack, heading, sections }) =>
      stackSection(stack, tally(heading), headingBlocks(heading), blocksOf(sections)),
    ),
  ];
  return fitMarkdown(
    parts.flatMap(({ sections }) => sections),
    layout,
    maxLength,
    command,
  );
}

/** Gives nothing for a stack whose changes were all cut. */
export function stackSection(stack: string, headline: string, heading: string[], changes: string[]): string[] {
  return changes.length > 0
    ? [folded(`<code>${plainName(stack)}</code>: ${headline}`, [...heading, ...changes].join('\n\n'))]
    : [];
}

function tableOf(stacks: StackView[], room: number): string[] {
  if (stacks.length === 0) return [];
  const shown = new Map<StackView, string>();
  let left = room;
  for (const stack of stacks.toSorted((a, b) => urgencyOf(b) - urgencyOf(a))) {
    const row = rowOf(stack);
    left -= Buffer.byteLength(row) + 1;
    if (left < 0) break;
    shown.set(stack, row);
  }
  const table = [
    '| Stack | Status | Changes |',
    '|---|---|---|',
    ...stacks.flatMap((stack) => shown.get(stack) ?? []),
  ].join('\n');
  return shown.size < stacks.length
    ? [table, `_The table omits ${plural(stacks.length - shown.size, 'stack')}, those that change least._`]
    : [table];
}

function rowOf(member: StackView): string {
  const { stack, status, approved, reason, error, changes, hasChanges, view } = member;
  const why = error?.code ?? reason;
  const counted = changes ? tally(view?.heading ?? { changes, hasChanges }) : '';
  const cells = [
    code(stack),
    approved && status === 'ready' ? 'approved' : status,
    why ? code(why) : destroys(member) ? `⚠️ **${counted}**` : counted,
  ];
  // A bar ends a cell even within a code span, and renderers disagree on a backslash before an escaped one.
  return `| ${cells.map((cell) => cell.replaceAll('|', '\u2223')).join(' | ')} |`;
}

function destroys({ changes }: StackRow): boolean {
  return changes !== undefined && changes.delete + changes.replace + changes.forget + (changes.other ?? 0) > 0;
}

function urgencyOf(stack: StackRow): number {
  return destroys(stack) ? 3 : !stack.changes ? 2 : Number(stack.hasChanges === true);
}

/** Draws only the stacks that come before or after another. */
function graphOf(stacks: StackView[], room: number): string[] {
  const names = new Set(stacks.map(({ stack }) => stack));
  const linked = new Set(
    stacks.flatMap(({ stack, needs }) => needs.flatMap((need) => (names.has(need) ? [need, stack] : []))),
  );
  if (linked.size === 0) return [];
  const nodes = stacks.filter(({ stack }) => linked.has(stack));
  const graph = stacksGraph(
    nodes.map(({ stack, needs }) => ({ stack: plainName(stack), needs: needs.map(plainName) })),
  );
  return [
    graph.length > Math.min(room, LONGEST_GRAPH)
      ? '_The graph is too large to draw._'
      : `\`\`\`mermaid\n${graph}\n\`\`\``,
  ];
}

/** A valid name is unchanged. A stored set can hold any text, which must not become HTML or Mermaid. */
function plainName(stack: string): string {
  return stack.replace(/[^\w./-]/g, '_');
}
