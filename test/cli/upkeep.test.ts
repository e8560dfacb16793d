import { expect, test } from 'vitest';
import { DirectoryStore } from '../../src/store/directory.ts';
import { Sandbox } from '../support/sandbox.ts';
import { appliedPlan, beginPlan, history } from '../support/stored-plans.ts';

test('prune reports the same with --dry-run, changes nothing then, and keeps to a named stack', async () => {
  const box = new Sandbox({ engine: null });
  const store = new DirectoryStore(box.path('store'));
  const [oldest] = await history(store, ['ready', 'ready']);
  const [others] = await history(store, ['ready', 'ready'], 'other');
  const before = box.files('store');

  const rehearsal = await box.ok(['prune', 'app', '--keep', '1', '--dry-run']);
  expect([rehearsal, box.files('store')]).toEqual([expect.stringContaining(`would remove ${oldest}`), before]);
  expect(await box.ok(['prune', 'app', '--keep', '1'])).toBe(rehearsal.replaceAll('would remove', 'removed'));
  expect((await box.json(['prune', '--keep', '1', '--older-than', '0'])).removed).toEqual([others]);
  await box.fails(['prune', '--older-than', '30'], 64, 'invalid-option');
  await box.fails(['prune', '../app'], 64, 'invalid-stack');
});

test('verify checks one plan, one stack or the store, and goes on past damage', async () => {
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

test('verify warns when there is nothing to check, as after a slip in --store', async () => {
  const box = new Sandbox({ engine: null });
  expect(await box.run(['verify'])).toMatchObject({ exitCode: 0, stderr: expect.stringContaining(box.path('store')) });
});
