import { expect, test } from 'vitest';
import { GatedSandbox } from '../support/gated-sandbox.ts';
import { Sandbox } from '../support/sandbox.ts';
import { ENGINES, suite } from '../support/tools.ts';

const failure = async (box, args, options) => {
  const { stdout, stderr, exitCode } = await box.run([...args, '--json'], options);
  expect(exitCode, stderr).toBe(1);
  return { ...JSON.parse(stdout).error, stderr };
};

suite('a failure of the engine', ENGINES, () => {
  test.for(ENGINES)('a stale plan is called so, listed so, and not told to retry: %s', async (engine) => {
    const box = new Sandbox({ engine }).stack();
    const [first, second] = [await box.plan(), await box.plan()];
    await box.ok(['apply', first]);
    expect(await box.json(['list'])).toMatchObject([{ ref: second, status: 'ready', stale: true }, { ref: first }]);
    const error = await failure(box, ['apply', second]);
    expect(error).toMatchObject({ code: 'engine-failed', cause: 'stale-plan', stateUnsure: false });
    expect(error.message).not.toContain('--retry');
    expect(await box.fails(['apply', second], 77, 'plan-failed')).not.toContain('--retry');
    expect((await box.json(['show', second])).result.cause).toBe('stale-plan');
    expect(await box.ok(['list', '--limit', '1'])).toContain('failed, stale');
  });

  test.for(ENGINES)('a held lock is named: %s', async (engine) => {
    const box = await GatedSandbox.create({ engine });
    box.backend.lock = JSON.stringify({ ID: 'held-1', Who: 'runner@elsewhere', Operation: 'OperationTypeApply' });
    const error = await failure(box, ['plan', 'stack', '--lock-timeout', '0']);
    expect(error.cause).toBe('state-locked');
    expect(error.lock.id).toMatch(/\S/);
    expect(error.message).toContain(`force-unlock ${error.lock.id}`);
  });

  test.for(ENGINES)('errors reach GitHub and the termination message, with no value: %s', async (engine) => {
    const box = new Sandbox({ engine }).stack('variable "word" {}\n\noutput "n" { value = tonumber(var.word) }\n');
    const env = { GITHUB_ACTIONS: 'true', GITHUB_WORKSPACE: box.root, GITHUB_STEP_SUMMARY: box.path('summary') };
    const flags = ['--var', 'word=hunter2', '--isolate', '--color', '--termination-log', 'termination'];
    const { stderr, ...error } = await failure(box, ['plan', 'stack', ...flags], { env });
    expect(error.cause).toBe('invalid-configuration');
    expect(error.diagnostics).toEqual([
      { severity: 'error', summary: 'Invalid function argument', file: 'main.tf', line: 3 },
    ]);
    expect(stderr).toContain('::error file=stack/main.tf,line=3::Invalid function argument\n');
    for (const text of [box.read('summary'), box.read('termination'), JSON.stringify(error)]) {
      expect(text).toContain('main.tf:3: Invalid function argument');
      expect(text).not.toContain('hunter2');
    }
    expect((await failure(box, ['plan', 'stack'])).cause).toBe('invalid-variable');
  });

  test.for([
    ['kill -9 $PPID', 'out-of-memory', true],
    ['exit 3', 'resource-failed', false],
    [
      'for p in $(grep -ls "^PPid:.$PPID$" /proc/*/status | cut -d/ -f3); do readlink /proc/$p/exe | grep -q provider-random && kill -9 $p; done; true',
      'provider-crashed',
      true,
    ],
  ])('an apply that meets `%s` fails as %s', async ([command, cause, stateUnsure]) => {
    const box = new Sandbox().stack(`resource "random_pet" "a" {
      provisioner "local-exec" { command = ${JSON.stringify(command)} }
    }
    resource "random_pet" "b" { prefix = random_pet.a.id }`);
    const ref = await box.plan();
    expect(await failure(box, ['apply', ref])).toMatchObject({ cause, stateUnsure, ref });
    await box.fails(['apply', ref], 77, stateUnsure ? 'state-unsure' : 'plan-failed');
  });
});
