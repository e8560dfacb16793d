import { expect, test } from 'vitest';
import { prune } from '../../src/repository/prune.ts';
import { verifyPlan } from '../../src/repository/verify.ts';
import { DirectoryStore } from '../../src/store/directory.ts';
import { beginPlan, MemoryStore, storePlan } from '../support/faulty-store.ts';
import { Sandbox } from '../support/sandbox.ts';

async function appliedPlan(store, stack) {
  const plan = await storePlan(store, 'applied', stack);
  await plan.attach(1, 'apply-log', [Buffer.from('a log')], []);
  return plan;
}

test('finds damage to any object of a plan, its records and its apply log included', async () => {
  const whole = new MemoryStore();
  const { entry } = await appliedPlan(whole);
  expect([await verifyPlan(whole, entry), whole.keys().length]).toMatchObject([{ ok: true }, 8]);
  for (const key of whole.keys()) {
    const store = whole.copy();
    await store.put(key, (await store.get(key)).subarray(0, -2));
    expect(await verifyPlan(store, entry), key).toMatchObject({ ok: false, problem: expect.stringContaining(key) });
  }
});

test('does not take a plan that was pruned meanwhile for damaged', async () => {
  const store = new MemoryStore();
  const { entry } = await storePlan(store);
  await prune(store, 'app', { keep: 0 });
  expect(await verifyPlan(store, entry)).toBeUndefined();
});

test('the command checks one plan, one stack or the store, and goes on past damage', async () => {
  const box = new Sandbox({ engine: null });
  const store = new DirectoryStore(box.path('store'));
  const [broken, sound] = [await appliedPlan(store, 'app'), await appliedPlan(store, 'team/other')];
  await beginPlan(store);
  box.remove(`store/data/app/${broken.entry.id}/plan.000000.br`);

  const { exitCode, stdout } = await box.run(['verify']);
  expect(exitCode).toBe(65);
  expect(stdout.split('\n')).toEqual([
    `damaged  ${broken.ref}`,
    expect.stringContaining('plan.000000.br is missing'),
    `ok       ${sound.ref}`,
    '2 checked, 1 damaged',
  ]);
  expect(await box.json(['verify', sound.ref])).toMatchObject({ ok: true, checked: 1 });
  expect(await box.json(['verify', '--stack', 'team/other'])).toMatchObject({ ok: true, checked: 1 });
  await box.fails(['verify', 'unknown/latest'], 66, 'plan-not-found');
});

test('the command warns when there is nothing to check, as after a slip in --store', async () => {
  const box = new Sandbox({ engine: null });
  expect(await box.run(['verify'])).toMatchObject({ exitCode: 0, stderr: expect.stringContaining(box.path('store')) });
});
