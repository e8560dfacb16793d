import { expect, test } from 'vitest';
import { nextTurn } from '../../src/base/async.ts';
import { Budget } from '../../src/base/budget.ts';
import { NEVER_ABORTED } from '../support/run.ts';

test('holds no more than its total, and lets larger work run alone', async () => {
  const budget = new Budget(10);
  const seen = [];
  let held = 0;
  const work = (cost) =>
    budget.spend(cost, NEVER_ABORTED, async () => {
      held += cost;
      seen.push(held);
      await nextTurn();
      held -= cost;
    });
  await Promise.all([4, 6, 25, 3, 3].map(work));
  expect(seen).toEqual([4, 10, 25, 3, 6]);
});

test('work that fails, or is aborted while it waits, holds nothing back', async () => {
  const budget = new Budget(1);
  const controller = new AbortController();
  const all = Promise.allSettled([
    budget.spend(1, NEVER_ABORTED, () => nextTurn().then(() => Promise.reject('failed'))),
    budget.spend(1, controller.signal, async () => 'ran'),
    budget.spend(1, NEVER_ABORTED, async () => 'ran'),
  ]);
  controller.abort('aborted');
  expect((await all).map(({ value, reason }) => value ?? reason)).toEqual(['failed', 'aborted', 'ran']);
});
