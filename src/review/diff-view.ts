import { plural } from '../base/units.ts';
import type { PlanDiff } from './diff.ts';
import { diffSections } from './diff.ts';
import { code } from './markdown-text.ts';
import type { Layout } from './markdown-view.ts';
import { fitMarkdown } from './markdown-view.ts';
import type { Row, Section } from './sections.ts';
import { sectionText } from './terminal-view.ts';

export function diffText(diff: PlanDiff, colour: boolean): string {
  return [...diffSections(diff).map((section) => sectionText(section, { colour, all: true })), closingOf(diff)].join(
    '\n\n',
  );
}

export function diffMarkdown(stack: string, diff: PlanDiff & { from: string; to: string }, maxLength: number): string {
  const count = diff.added.length + diff.changed.length + diff.removed.length;
  const title = `### ${count === 0 ? 'No differences' : plural(count, 'difference')} between two plans of ${code(stack)}`;
  const sections = diffSections(diff).map(destructiveFirst);
  const layout: Layout = (blocksOf) => [
    title,
    `From ${code(diff.from)}  \nto ${code(diff.to)}`,
    ...blocksOf(sections),
    closingOf(diff),
  ];
  return fitMarkdown(sections, layout, maxLength, 'diff');
}

/** Rows are cut from a section's end. */
export function destructiveFirst(section: Section): Section {
  const isHarmless = ({ action }: Row): number => Number(['create', 'update', 'move', 'import'].includes(action));
  const rows = section.rows.toSorted((a, b) => isHarmless(a) - isHarmless(b));
  return { ...section, rows };
}

function closingOf({ identical, unchanged }: PlanDiff): string {
  const alike = `${plural(unchanged, 'change')} in common`;
  return identical ? `No differences: the plans have ${alike}.` : `Beside these, the plans have ${alike}.`;
}
