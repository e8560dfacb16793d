import { expect, test } from 'vitest';
import { withSpareMemory } from '../../src/engine/memory.ts';
import { testRun } from '../support/run.ts';

const RELAXED = { GOGC: '400' };
const echo = async (tuning) => tuning;

function engineWith(freeBytes, env = {}) {
  return { run: testRun({ host: { availableMemory: () => freeBytes } }), env };
}

test.each([
  ['three times the usual memory is free', 300, {}, RELAXED],
  ['less is free', 299, {}, {}],
  ['the user has set GOGC', 300, { GOGC: '50' }, {}],
  ['the user has set GOMEMLIMIT', 300, { GOMEMLIMIT: '1GiB' }, {}],
])('when %s', async (_, free, env, tuning) => {
  expect(await withSpareMemory(engineWith(free, env), 100, echo)).toEqual(tuning);
});

test("a set's stacks do not count on the same memory, and one that fails gives its share back", async () => {
  const { run, env } = engineWith(600);
  const together = () =>
    Promise.all(['a', 'b', 'c'].map((stack) => withSpareMemory({ run: run.child(stack), env }, 100, echo)));
  expect(await together()).toEqual([RELAXED, RELAXED, {}]);
  await expect(withSpareMemory({ run, env }, 100, () => Promise.reject(new Error('no')))).rejects.toThrow('no');
  expect(await together()).toEqual([RELAXED, RELAXED, {}]);
});
