import { expect, test } from 'vitest';
import { parseIgnoreFile } from '../../src/workspace/ignore-file.ts';

/** Whether a file is left out, judging each folder on its way as a walk would. */
function isIgnored(rules, path) {
  const ignoredAs = parseIgnoreFile(rules);
  const segments = path.split('/');
  return segments.some((_, at) => ignoredAs(segments.slice(0, at + 1).join('/'), at < segments.length - 1) === 'tree');
}

// The expected values follow from go-slug's rules, which differ from git's in each of the marked rows.
test.for([
  ['*.log', 'a/b/c.log', true],
  ['/top.txt', 'top.txt', true],
  ['/top.txt', 'a/top.txt', false],
  ['build/', 'a/build/x/y', true],
  ['build/', 'build', false],
  ['build', 'build', true],
  ['build', 'build/x', false], // differs
  ['a/b.txt', 'deep/a/b.txt', true], // differs
  ['*\n!infra/', 'infra/sql/seed.sql', false], // differs
  ['*\n!infra/', 'other/x', true],
  ['logs/\n!logs/keep.txt', 'logs/keep.txt', false], // differs
  ['!keep.txt\nlogs/', 'logs/keep.txt', true],
  ['a/**/z', 'a/z', true],
  ['a/**/z', 'a/b/c/z', true],
  ['file?.txt', 'file😀.txt', true],
  ['file?.txt', 'file/.txt', false],
  ['[a-c].txt', 'b.txt', true],
  ['\\#hash', '#hash', true],
  ['# comment\n\n  spaced  ', 'spaced', true], // differs
  ['cafe\u0301', 'caf\u00e9', true],
  ['broken(\n*.log', 'x.log', true],
  ['a.b', 'axb', false],
])('with the rules %j, that %s is left out is %s', ([rules, path, expected]) => {
  expect(isIgnored(rules, path)).toBe(expected);
});
