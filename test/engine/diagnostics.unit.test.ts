import { expect, test } from 'vitest';
import { parseErrors, toDiagnostic } from '../../src/engine/diagnostics.ts';

const summaryOf = (summary, secrets = []) => toDiagnostic(parseErrors(`\nError: ${summary}\n`)[0], secrets).summary;

test.for([
  ['creating DB Instance (main): password s3cret is too short', 'creating DB Instance …'],
  ['expected "s3cret" to be a URL', 'expected …'],
  ['the token s3cret has expired', 'the token …'],
  ['Unsupported argument', 'Unsupported argument'],
])('a summary stops before any value: %s', ([summary, expected]) => {
  expect(summaryOf(summary, ['s3cret', 'a'])).toBe(expected);
});

test("a warning's place is not taken for that of the error before it", () => {
  const text =
    '\nError: First\n\nDetail.\n\nWarning: Old\n\n  on a.tf line 1:\n\nError: Second\n\n  with a.b["x"],\n  on m/b.tf line 7, in resource "a" "b":\n';
  expect(parseErrors(text).map((error) => toDiagnostic(error, []))).toEqual([
    { severity: 'error', summary: 'First' },
    { severity: 'error', summary: 'Second', file: 'm/b.tf', line: 7, address: 'a.b["x"]' },
  ]);
});
