import { expect, test } from 'vitest';
import { plannedChanges, readPlanFacts } from '../../src/engine/plan-json.ts';
import { diffPlans } from '../../src/review/diff.ts';
import { enforceGuards } from '../../src/review/guards.ts';
import { countChanges, hasChanges } from '../../src/review/summary.ts';
import { change, planJson } from '../support/plan-json.ts';

const summarise = async (...changes) => (await readPlanFacts([Buffer.from(planJson(changes))])).summary;
const facts = { createdAt: '2026-01-01T00:00:00Z', commit: 'abcdef0123456789' };
const guard = (guards, summary, now) => () => enforceGuards({ protect: [], ...guards }, summary, facts, now);

test('counts replacements in both orders, and a deposed object beside its address', async () => {
  const summary = await summarise(
    change('a.x', ['delete', 'create']),
    change('a.y', ['create', 'delete']),
    change('a.y', ['delete'], { deposed: '00000001' }),
    change('a.z', ['create', 'forget']),
  );
  expect(countChanges(summary)).toEqual({
    create: 1,
    update: 0,
    replace: 2,
    delete: 1,
    import: 0,
    move: 0,
    forget: 1,
    outputs: 0,
  });
});

test('reads and no-ops are no changes, but an unknown action is one, and guards distrust it', async () => {
  expect(hasChanges(await summarise(change('data.a.x', ['read']), change('a.y', ['no-op'])))).toBe(false);
  const summary = await summarise(change('a.x', ['teleport']));
  expect([hasChanges(summary), countChanges(summary).other]).toEqual([true, 1]);
  expect(guard({ denyDestroy: true }, summary)).toThrow('a.x (teleport)');
});

test('a summary names attributes, but holds no value and no key of a map', async () => {
  const values = {
    before: { tags: { SECRET: 1 }, size: 'SECRET1', same: 1 },
    after: { tags: {}, size: 'SECRET2', same: 1 },
  };
  const summary = await summarise(
    change('a.x', ['update'], { change: { ...values, after_unknown: { arn: true, tags: {} } } }),
    change('a.y', ['delete', 'create'], {
      change: { ...values, replace_paths: [['tags', 'SECRET']], importing: { id: 'SECRET' } },
    }),
  );
  expect(summary.resources).toMatchObject([
    { attributes: ['arn', 'size', 'tags'] },
    { forcedBy: ['tags'], imported: true },
  ]);
  expect(JSON.stringify(summary)).not.toContain('SECRET');
});

test.for([
  ['aws_db.main', 'aws_db.main[0]', true],
  ['aws_db.main', 'aws_db.main_replica', false],
  ['aws_db.*', 'aws_db.main["a/b.c"]', true],
  ['aws_db.main["a"]', 'aws_db.main["a"]', true],
  ['aws_db.main[01]', 'aws_db.main0', false],
  ['module.data', 'module.data["eu"].aws_db.main', true],
  ['*aws_db.*', 'module.data.aws_db.main', true],
  ['aws_db.main', 'module.data.aws_db.main', false],
])('--protect %s covers %s: %s', async ([pattern, address, covered]) => {
  const check = expect(guard({ protect: [pattern] }, await summarise(change(address, ['delete']))));
  (covered ? check : check.not).toThrow(address);
});

test('--protect lets a resource be created and updated, but not forgotten or moved away to be destroyed', async () => {
  const protect = ['a.x'];
  expect(guard({ protect }, await summarise(change('a.x[0]', ['create']), change('a.x[1]', ['update'])))).not.toThrow();
  expect(guard({ protect }, await summarise(change('a.x', ['forget'])))).toThrow('a.x');
  expect(guard({ protect }, await summarise(change('a.y', ['delete'], { previous_address: 'a.x' })))).toThrow('a.y');
});

test('limits are inclusive', async () => {
  const summary = await summarise(change('a.x', ['delete']), change('a.y', ['delete', 'create']));
  const planned = Date.parse(facts.createdAt);
  expect(guard({ maxDeletes: 2, maxAge: 1000, expectCommit: 'ABCDEF0' }, summary, planned + 1000)).not.toThrow();
  expect(guard({ maxDeletes: 1, maxAge: 1000, expectCommit: 'abcdef1' }, summary, planned + 1001)).toThrow(
    /--max-deletes.*a\.x.*a\.y.*--max-age.*--expect-commit/s,
  );
});

test('deferred changes are caveats, and diff sees them', async () => {
  const deferred = planJson([], {
    complete: false,
    deferred_changes: [{ resource_change: change('a.x', ['create']) }],
  });
  expect(await readPlanFacts([Buffer.from(deferred)])).toMatchObject({ hasChanges: false, caveats: { deferred: 1 } });
  const [empty, other] = [planJson([]), deferred].map((json) => plannedChanges([Buffer.from(json)]));
  expect((await diffPlans(empty, other)).added).toEqual([{ address: 'a.x', to: 'defer' }]);
});

test('diff tells apart two plans that only refresh', async () => {
  const refresh = (size) =>
    plannedChanges([
      Buffer.from(planJson([], { resource_drift: [change('a.x', ['update'], { change: { after: { size } } })] })),
    ]);
  expect((await diffPlans(refresh(1), refresh(2))).changed).toMatchObject([{ to: 'refresh', attributes: ['size'] }]);
});
