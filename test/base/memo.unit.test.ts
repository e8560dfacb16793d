import { expect, test, vi } from 'vitest';
import { memoByText } from '../../src/base/memo.ts';

function counting() {
  const compute = vi.fn((text) => [...text]);
  return { letters: memoByText(compute, 6), computed: () => compute.mock.calls.flat() };
}

test('computes each text once, and tells texts of one length apart', () => {
  const { letters, computed } = counting();
  expect(['ab', 'cd', 'ab'].map(letters).map((list) => list.join('-'))).toEqual(['a-b', 'c-d', 'a-b']);
  expect(computed()).toEqual(['ab', 'cd']);
});

test('forgets once it is full', () => {
  const { letters, computed } = counting();
  for (const text of ['abc', 'def', 'g', 'g', 'abc']) letters(text);
  expect(computed()).toEqual(['abc', 'def', 'g', 'abc']);
});

test('a text that could never fit is not kept, and displaces nothing', () => {
  const { letters, computed } = counting();
  for (const text of ['a', 'too long', 'too long', 'a']) letters(text);
  expect(computed()).toEqual(['a', 'too long', 'too long']);
});
