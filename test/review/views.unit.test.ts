import fc from 'fast-check';
import MarkdownIt from 'markdown-it';
import { expect, test } from 'vitest';
import { markdownView } from '../../src/review/markdown-view.ts';
import { countChanges } from '../../src/review/summary.ts';
import { terminalView } from '../../src/review/terminal-view.ts';
import { SEEDED } from '../support/properties.ts';

const summaryOf = (resources) => ({ resources, drift: [], outputs: [] });
const headingOf = (summary) => ({ title: 'stack/ref', facts: ['ready'], changes: countChanges(summary) });
const markdown = (summary, most = 65_536) => markdownView(headingOf(summary), summary, most);
const terminal = (summary, all = false) => terminalView(headingOf(summary), summary, { colour: false, all });

const tricks = [
  '`',
  '```',
  '|',
  '<img src=x>',
  '</details>',
  '@team',
  '\x1b[2J',
  '\x9b',
  '\n',
  '\r',
  '\u202e',
  '[a](b)',
  '\\',
  '**',
  ' ',
  '::error::',
  '##[group]',
  'x',
];
const hostile = fc.array(fc.constantFrom(...tricks), { minLength: 1, maxLength: 6 }).map((parts) => parts.join(''));
const everywhere = (text) => ({
  resources: [
    { address: text, module: text, action: 'replace', reason: text, forcedBy: [text], movedFrom: text },
    { address: text, deposed: text, action: `un${text}` },
  ],
  drift: [{ address: text, action: 'update', attributes: [text] }],
  outputs: [{ name: text, action: 'create' }],
});

test('text from a plan never leaves its code span', () => {
  const renderer = new MarkdownIt({ html: true, linkify: true });
  const outsideCode = (text) => renderer.render(markdown(everywhere(text))).replace(/<code>[^<]*<\/code>/g, '<code/>');
  fc.assert(
    fc.property(hostile, (text) => outsideCode(text) === outsideCode('plain')),
    SEEDED,
  );
});

test('text from a plan is no escape sequence, line break or workflow command', () => {
  const property = fc.property(hostile, (text) => {
    const view = terminal(everywhere(text));
    expect(view.replaceAll('\n', '')).not.toMatch(/\p{Cc}|\u202e|##\[/u);
    expect(view).not.toMatch(/^\s*::/m);
    expect(view.split('\n')).toHaveLength(terminal(everywhere('plain')).split('\n').length);
  });
  fc.assert(property, SEEDED);
});

const large = summaryOf([
  ...Array.from({ length: 2000 }, (_, index) => ({
    address: `module.services.terraform_data.service["é-${index}"]`,
    action: 'create',
  })),
  { address: 'aws_db.last', action: 'delete' },
]);

test('Markdown stays under its limit, cuts the least important rows, and says how many', () => {
  const property = fc.property(fc.integer({ min: 300, max: 65_536 }), (most) => {
    const view = markdown(large, most);
    expect(Buffer.byteLength(`${view}\n`)).toBeLessThan(most);
    expect(Buffer.byteLength(view)).toBeGreaterThan(most - 200);
    expect(view).toContain('aws_db.last');
    expect(view).toContain(`${2001 - view.match(/^- /gm).length} more rows omitted`);
  });
  fc.assert(property, { ...SEEDED, numRuns: 20 });
  expect(markdown({ ...large, drift: [{ address: 'a.drifted', action: 'delete' }] }, 2000)).toContain('a.drifted');
  expect(markdown(large, 1 << 20)).not.toContain('omitted');
  expect(() => markdown(large, 50)).toThrow('--max-length');
});

test('a terminal summary shortens routine sections only', () => {
  expect(terminal(large)).toMatch(/Destroy \(1\).*Create \(2000\).*and 1990 more/s);
  expect(terminal(large, true)).toContain('é-1999');
  expect(terminal(summaryOf(large.resources.map((row) => ({ ...row, action: 'delete' }))))).toContain('é-1999');
});
