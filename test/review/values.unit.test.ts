import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { markdownView } from '../../src/review/markdown-view.ts';
import { countChanges } from '../../src/review/summary.ts';
import { signedLines } from '../../src/review/value-lines.ts';
import { change, planJson } from '../support/plan-json.ts';
import { SEEDED } from '../support/properties.ts';
import { everyView, reviewed } from '../support/value-views.ts';

const update = (before, after, more = {}, address = 'a.b') =>
  change(address, ['update'], { type: 'thing', change: { before, after, ...more } });
async function linesOf(...args) {
  const { values } = (await reviewed(planJson([update(...args)]))).resources[0];
  return values ? signedLines(values).map((line) => line.join(' ')) : [];
}

test('a policy and a manifest show as the few lines that differ', async () => {
  const policy = (...actions) => JSON.stringify({ Statement: [{ Effect: 'Allow', Action: actions, Resource: '*' }] });
  const manifest = (replicas) => stringify({ kind: 'Deployment', spec: { replicas, paused: false } });
  expect(
    await linesOf(
      { policy: policy('s3:Get', 's3:List'), yaml: manifest(1), same: 1 },
      { policy: policy('iam:*', 's3:Get', 's3:List'), yaml: manifest(3), same: 1 },
    ),
  ).toEqual(['+ policy.Statement[0].Action[0] = "iam:*"', '- yaml.spec.replicas = 1', '+ yaml.spec.replicas = 3']);
});

test('no difference goes unseen: in scripts, far into a long string, in form alone, or in a long number', async () => {
  expect(await linesOf({ a: 'one\ntwo\n' }, { a: 'one\nnew\ntwo\n' })).toEqual(['+ a:2 = "new"']);
  expect((await linesOf({ a: `${'x'.repeat(900)}old` }, { a: `${'x'.repeat(900)}new` }))[1]).toMatch(
    /xnew" \(cut: characters 861 to 903 of 903\)/,
  );
  expect(await linesOf({ a: '{"b":1}' }, { a: '{ "b": 1 }' })).toEqual(['+ a = (the same data, written differently)']);
  expect(await linesOf({ a: '{"b":9007199254740993}' }, { a: '{"b":9007199254740992}' })).toEqual([
    '- a.b = 9007199254740993',
    '+ a.b = 9007199254740992',
  ]);
  expect(await linesOf({ a: 'x' }, { a: 'y'.repeat(2 << 20) })).toEqual(['- a = "x"', '+ a = (too long to show)']);
  expect((await linesOf({}, { a: Array.from({ length: 99 }, (_, at) => at) })).at(-1)).toBe(
    '# Cut after 50 values; more may differ.',
  );
});

test("either side's mark hides both, and an unknown hides what it replaces", async () => {
  expect(
    await linesOf({ a: { b: false, c: 1 } }, { a: { b: true, c: 2 } }, { before_sensitive: { a: { b: true } } }),
  ).toEqual(['- a.b = (sensitive)', '+ a.b = (sensitive)', '- a.c = 1', '+ a.c = 2']);
  expect(await linesOf({ a: { b: 'old' } }, {}, { after_unknown: { a: true } })).toEqual([
    '- a = (hidden)',
    '+ a = (known after apply)',
  ]);
});

test('what is not yet known does not crowd out what is', async () => {
  expect(await linesOf(null, { port: 22 }, { after_unknown: { arn: true, id: true } })).toEqual([
    '+ port = 22',
    '+ arn, id = (known after apply)',
  ]);
});

test('a marked value is found beside a huge one, and a piece of a marked document is found alone', async () => {
  const holder = update(
    {},
    { big: { filler: 'x'.repeat(3 << 20), key: 'hunter22' }, values: 'db:\n  password: "swordfish"\n' },
    { after_sensitive: { big: { key: true }, values: true } },
  );
  const copy = update({}, { url: 'db://me:hunter22@host', json: '{"password":"swordfish","port":5432}' }, {}, 'a.copy');
  expect((await reviewed(planJson([copy, holder]))).resources[0].values.lines).toEqual([
    { path: 'json', after: '(sensitive)' },
    { path: 'url', after: '(sensitive)' },
  ]);
});

test('when room runs out, destructive changes keep their values', async () => {
  const after = Object.fromEntries(Array.from({ length: 20 }, (_, at) => [`key${at}`, 'x'.repeat(190)]));
  const creates = Array.from({ length: 700 }, (_, at) => change(`a.new[${at}]`, ['create'], { change: { after } }));
  const summary = await reviewed(
    planJson([...creates, change('db.main', ['delete'], { change: { before: { name: 'orders' }, after: null } })]),
  );
  expect(summary.resources.filter(({ values }) => values?.note?.includes('too many'))).toHaveLength(1);
  const view = markdownView({ title: 'ref', facts: [], changes: countChanges(summary) }, summary, 4000);
  expect(view).toMatch(/- name = "orders".*the values of \d+ changes and \d+ more rows omitted/s);
  expect(view.length).toBeLessThan(4000);
});

test('a planted secret is in no view, at any depth and in any copy', async () => {
  const steps = fc.array(fc.constantFrom('list', 'map'), { maxLength: 5 });
  const nest = (value, path, filler) =>
    path.reduce((inner, step) => (step === 'list' ? [filler, inner] : { open: filler, inner }), value);
  const wrappers = {
    list: (value) => ['public', value],
    map: (value) => ({ open: 'public', inner: value }),
    json: (value) => JSON.stringify({ value }),
    yaml: (value) => stringify({ a: 1, value }),
  };
  const copies = [
    (text) => text,
    (text) => `db://${text}@host`,
    (text) => `one\n${text}\n`,
    (text) => ({ [text]: 1 }),
    (text) => Buffer.from(text).toString('base64'),
    encodeURIComponent,
  ];
  const homes = {
    before: (value, marks) => [[update({ v: value }, { v: null }, { before_sensitive: { v: marks } }, 'a.home')]],
    after: (value, marks) => [[update({}, { v: value }, { after_sensitive: { v: marks } }, 'a.home')]],
    otherSide: (value, marks) => [[update({ v: value }, { v: 'new' }, { after_sensitive: { v: marks } }, 'a.home')]],
    unchanged: (value, marks) => [
      [change('a.home', ['no-op'], { change: { before: { v: value }, before_sensitive: { v: marks } } })],
    ],
    drift: (value, marks) => [[], { resource_drift: [update({}, { v: value }, { after_sensitive: { v: marks } })] }],
    output: (value) => [[], { output_changes: { o: { actions: ['create'], after: value, after_sensitive: true } } }],
    state: (value, marks) => [
      [],
      {
        prior_state: {
          values: {
            root_module: { child_modules: [{ resources: [{ values: { v: value }, sensitive_values: { v: marks } }] }] },
          },
        },
      },
    ],
    variable: (value) => [
      [],
      { variables: { v: { value } }, configuration: { root_module: { variables: { v: { sensitive: true } } } } },
    ],
  };
  const property = fc.asyncProperty(
    fc.stringMatching(/^[a-z0-9"<&\\ é:]{0,8}$/),
    fc.constantFrom(...Object.keys(homes)),
    steps,
    fc.constantFrom(...copies),
    fc.array(fc.constantFrom(...Object.keys(wrappers)), { maxLength: 4 }),
    async (tail, home, path, copy, wrapping) => {
      const secret = `PLANTED${tail}!`;
      const [changes, more] = homes[home](nest(secret, path, 'filler'), nest(true, path, false));
      const copied = wrapping.reduce((inner, name) => wrappers[name](inner), copy(secret));
      const first = planJson(
        [update({ port: 443 }, { port: 22 }, {}, 'a.shown'), update({ v: copied }, { w: copied }), ...changes],
        more,
      );
      const views = await everyView(first, planJson([update({ v: 'old' }, { w: 'plain\ntext' })]));
      expect(views).toContain('+ port = 22');
      expect(views).not.toMatch(/PLANTED|UExBTlRF/);
    },
  );
  await fc.assert(property, SEEDED);
}, 180_000);
