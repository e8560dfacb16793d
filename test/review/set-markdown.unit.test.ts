import MarkdownIt from 'markdown-it';
import { expect, test } from 'vitest';
import { totalsOf } from '../../src/operations/sets/report.ts';
import { setMarkdown } from '../../src/review/set-markdown.ts';
import { countChanges } from '../../src/review/summary.ts';

function member(stack, resources, needs = []) {
  const summary = { resources, drift: [], outputs: [] };
  const changes = countChanges(summary);
  const heading = { title: `${stack}/ref`, stack, facts: ['ready'], changes };
  return { stack, needs, status: 'ready', hasChanges: true, changes, view: { heading, summary } };
}
const markdown = (stacks, most = 65_536) => setMarkdown({ ref: 'set:ref', ...totalsOf(stacks) }, stacks, most);

test('a set of any size fits, and keeps the stack that destroys', () => {
  const creates = Array.from({ length: 30 }, (_, at) => ({ address: `a.b[${at}]`, action: 'create' }));
  const stacks = Array.from({ length: 500 }, (_, at) => member(`prod/s${at}`, creates, [`prod/s${at - 1}`]));
  stacks.push(member('prod/last', [{ address: 'db.main', action: 'delete' }]));
  for (const most of [2000, 65_536]) {
    const view = markdown(stacks, most);
    expect(Buffer.byteLength(view)).toBeLessThan(most);
    expect(view).toMatch(
      /\| `prod\/last` \| ready \| ⚠️ \*\*1 to destroy.*The table omits.*graph is too large.*`db\.main`.*rows omitted/s,
    );
  }
});

test('text from a set stays text', () => {
  const render = (text) => {
    const stacks = [
      member(text, [{ address: text, action: 'create' }]),
      { stack: 'b', status: 'deferred', reason: text, needs: [text] },
    ];
    return new MarkdownIt({ html: true, linkify: true })
      .render(markdown(stacks))
      .replace(/<code[^>]*>[^<]*<\/code>/g, '<code/>');
  };
  for (const text of ['a | b', 'a \\| <b>', '`</code></summary><img src=x>', '"]\n```\n/close @all'])
    expect(render(text)).toBe(render('plain'));
});
