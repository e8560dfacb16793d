import { BatonError } from '../base/errors.ts';
import { printable } from '../base/text.ts';
import { plural } from '../base/units.ts';
import { type Heading, type Row, type Section, sectionsOf, tally } from './sections.ts';
import type { Summary } from './summary.ts';

const LONGEST_QUOTE = 400;
const LONGEST_UNFOLDED = 25;

/** A view for a pull request, shorter than `maxLength` with its final newline, in bytes and so in characters too. */
export function markdownView(heading: Heading, summary: Summary, maxLength: number): string {
  const sections = sectionsOf(summary);
  const total = sections.reduce((sum, { rows }) => sum + rows.length, 0);
  const fits = (rows: number): boolean => Buffer.byteLength(render(heading, sections, rows, total)) + 1 < maxLength;
  if (total < maxLength && fits(total)) return render(heading, sections, total, total);
  if (!fits(0))
    throw new BatonError('invalid-option', `--max-length ${maxLength} has no room even for the heading. Raise it.`);
  let [low, high] = [0, Math.min(total, maxLength)];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (fits(middle)) low = middle;
    else high = middle;
  }
  return render(heading, sections, low, total);
}

function render({ title, facts, ...totals }: Heading, sections: Section[], rowLimit: number, total: number): string {
  const blocks = [`### ${tally(totals)}`, `${code(title)}  \n${facts.map(code).join(' ')}`];
  const shares = shareRows(sections, rowLimit);
  for (const section of sections) {
    const share = shares.get(section);
    if (share) blocks.push(sectionMarkdown(section, share));
  }
  if (rowLimit < total) {
    blocks.push(
      `_Truncated to fit: ${plural(total - rowLimit, 'more row')} omitted. See all with_ \`tfbaton show --all\`.`,
    );
  }
  return blocks.join('\n\n');
}

/** Destructive sections are served first. The rest share evenly, so that a flood of creates cannot hide the drift. */
function shareRows(sections: Section[], rows: number): Map<Section, number> {
  const routine = sections.filter(({ critical }) => !critical).sort((a, b) => a.rows.length - b.rows.length);
  const shares = new Map<Section, number>();
  let left = rows;
  for (const section of [...sections.filter(({ critical }) => critical), ...routine]) {
    const rivals = section.critical ? 1 : sections.length - shares.size;
    const share = Math.min(section.rows.length, Math.ceil(left / rivals));
    shares.set(section, share);
    left -= share;
  }
  return shares;
}

function sectionMarkdown({ title, critical, rows }: Section, rowLimit: number): string {
  const lines: string[] = [];
  let module = '';
  for (const row of rows.slice(0, rowLimit)) {
    if (row.module !== module) lines.push(`- in ${code(row.module)}`);
    module = row.module;
    lines.push(`${module ? '  ' : ''}- ${rowMarkdown(row)}`);
  }
  const name = `${title} (${rowLimit < rows.length ? `${rowLimit} of ` : ''}${rows.length})`;
  if (critical || rows.length <= LONGEST_UNFOLDED) return `#### ${name}\n\n${lines.join('\n')}`;
  return `<details><summary><b>${name}</b></summary>\n\n${lines.join('\n')}\n\n</details>`;
}

function rowMarkdown({ subject, detail }: Row): string {
  const words = detail.map((part) => (typeof part === 'string' ? part : code(part.quoted))).join('');
  return words ? `${code(subject)}: ${words}` : code(subject);
}

/** Inside a code span that it cannot close, text is never markup, HTML, a link or a mention. */
function code(text: string): string {
  const short = text.length > LONGEST_QUOTE ? `${[...text].slice(0, LONGEST_QUOTE).join('')}…` : text;
  const body = printable(short) || ' ';
  const fence = '`'.repeat(Math.max(0, ...(body.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return fence.length > 1 ? `${fence} ${body} ${fence}` : `${fence}${body}${fence}`;
}
