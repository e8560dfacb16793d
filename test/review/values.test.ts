import fc from 'fast-check';
import { expect, test } from 'vitest';
import { change, putChanges } from '../support/plan-json.ts';
import { SEEDED } from '../support/properties.ts';
import { Sandbox } from '../support/sandbox.ts';
import { ENGINES, suite } from '../support/tools.ts';
import { everyView } from '../support/value-views.ts';

const WRAPPERS = [
  (inner) => `["public", ${inner}]`,
  (inner) => `{ open = "public", inner = ${inner} }`,
  (inner) => `jsonencode({ v = ${inner} })`,
  (inner) => `yamlencode({ a = 1, v = ${inner} })`,
];
const SOURCES = [
  'var.secret',
  '"db://${var.secret}@host"',
  'nonsensitive(var.secret)',
  'random_password.p.result',
  'nonsensitive(sensitive(random_password.p.result))',
  'terraform_data.first.output',
];
const planted = fc
  .tuple(fc.constantFrom(...SOURCES), fc.array(fc.constantFrom(...WRAPPERS), { maxLength: 4 }))
  .map(([source, wrappers]) => wrappers.reduce((inner, wrap) => wrap(inner), source));

const CONFIGURATION = `
variable "secret" { sensitive = true }
variable "port" {}
resource "random_password" "p" {
  length  = 20
  special = false
}
resource "terraform_data" "first" { input = var.secret }
resource "terraform_data" "rule" { input = jsonencode({ ingress = [{ port = tonumber(var.port), cidr = "0.0.0.0/0" }] }) }
output "password" {
  value     = random_password.p.result
  sensitive = true
}
${fc
  .sample(planted, { seed: SEEDED.seed, numRuns: 40 })
  .map((value, at) => `resource "terraform_data" "r${at}" { input = { port = var.port, v = ${value} } }`)
  .join('\n')}
`;

for (const engine of ENGINES) {
  suite(`values in plans of ${engine}`, [engine, 'providers'], () => {
    test('a changed rule shows, and no planted secret does, from creation to destruction', async () => {
      const box = new Sandbox({ engine }).stack(CONFIGURATION);
      const plan = (secret, port, ...more) =>
        box.plan('--var', `secret=PLANTED-${secret}`, '--var', `port=${port}`, ...more);
      const created = await plan('one', 443);
      await box.ok(['apply', created]);
      const password = await box.ok(['output', created, '--name', 'password', '--show-sensitive']);
      const [changed, destroyed] = [await plan('two', 22), await plan('one', 443, '--destroy')];

      const jsons = await Promise.all([created, changed, destroyed].map((ref) => box.ok(['get', ref, 'json'])));
      expect(jsons[1]).toContain(password);
      for (const [at, json] of jsons.entries())
        expect(await everyView(json, jsons.at(at - 1))).not.toMatch(new RegExp(`PLANTED|${password}`));

      expect(await box.ok(['show', changed, '--values'])).toMatch(
        /- input\.ingress\[0\]\.port = 443\n +\+ input\.ingress\[0\]\.port = 22\n +- output = \(hidden\)/,
      );
      expect(await box.ok(['diff', created, changed, '--values', '--format', 'markdown'])).toContain(
        '+ input.ingress[0].port = 22',
      );
      expect(await box.ok(['show', changed, '--json'])).not.toContain('ingress');
    });
  });
}

test('list finds plans by commit, pull request, label, status, time and prefix, and show names the people', async () => {
  const box = new Sandbox({ engine: null });
  const put = async (stack, env, ...flags) => {
    const own = { ...box.env };
    Object.assign(box.env, env);
    const ref = await putChanges(box, [change('a.b', ['create'])], '--stack', stack, ...flags);
    box.env = own;
    return ref;
  };
  const job = {
    GITHUB_ACTOR: 'planner',
    GITHUB_SERVER_URL: 'https://git.example',
    GITHUB_REPOSITORY: 'o/r',
    GITHUB_REF: 'refs/pull/7/merge',
  };
  const first = await put('prod/network', job, '--commit', 'abc123', '--label', 'team=net');
  const second = await put('production', {}, '--commit', 'def456');
  await box.ok(['approve', second, '--by', 'reviewer']);
  const found = async (...args) =>
    (await box.json(['list', ...args], { env: { TFBATON_COMMIT: 'fff', TFBATON_LABEL: 'a=b' } })).map(({ ref }) => ref);

  expect(await found('prod/')).toEqual([first]);
  expect(await found('prod*', '--status', 'ready', '--since', '1h')).toEqual([second, first]);
  expect(await found('--commit', 'ABC', '--label', 'team=net', '--pull-request', '7', '--limit', '1')).toEqual([first]);
  expect(await found('--status', 'approved')).toEqual([second]);
  for (const miss of [
    ['prod'],
    ['--label', 'team=db'],
    ['--pull-request', 'https://git.example/o/other/pull/7'],
    ['--since', '2999-01-01'],
  ])
    expect(await found(...miss)).toEqual([]);
  expect(await box.ok(['show', first])).toMatch(/planned .* UTC by planner\b/);
  expect(await box.ok(['show', second])).toMatch(/^Approved by reviewer at/m);

  const long = await put(`platform-${'infra-'.repeat(7)}network`, {});
  const lines = (await box.ok(['list'])).split('\n');
  expect(Math.max(...lines.map((line) => line.length))).toBeLessThanOrEqual(100);
  expect((await box.json(['show', lines[1].split(' ')[0]])).ref).toBe(long);
});
