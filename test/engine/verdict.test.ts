import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Sandbox } from '../support/sandbox.ts';
import { suite, tools } from '../support/tools.ts';

/** Each feature is a piece of configuration that an edit switches on or off. */
const FEATURES = {
  resource: 'resource "terraform_data" "a" {}',
  output: 'output "o" { value = 1 }',
  ephemeral: 'ephemeral "random_password" "p" { length = 12 }',
  check: 'check "c" {\n assert {\n condition = terraform.workspace == "x"\n error_message = "No."\n }\n}',
  read: 'check "d" {\n data "local_file" "f" { filename = "backend.tf" }\n assert {\n condition = data.local_file.f.content != ""\n error_message = "No."\n }\n}',
};

suite("every command agrees with the engine's verdict", ['tofu', 'new-terraform'], () => {
  test.for([
    ['tofu', 11],
    ['new-terraform', 4242],
  ])('over a seeded sequence of edits: %s', { timeout: 600_000 }, async ([engine, seed]) => {
    const box = new Sandbox({ engine });
    const file = `resource "local_file" "f" {\n filename = "${box.path('made')}"\n content = "x"\n}`;
    const bare = (...args) => box.exec(tools[engine], args, { cwd: 'stack' });
    box.stack(`${file}\n${FEATURES.ephemeral}`);
    await box.ok(['run', 'stack', '--auto-approve']);
    const on = new Set(['ephemeral']);
    const names = ['resource', 'output', 'ephemeral', 'check'];
    const [shuffled] = fc.sample(fc.shuffledSubarray(names, { minLength: names.length }), { seed, numRuns: 1 });
    // OpenTofu cannot refresh beside an ephemeral resource, and a check that reads is a change in every later plan.
    const edits = ['nothing', ...shuffled, 'refresh', 'read'];
    const verdicts = new Set();
    for (const edit of edits) {
      if (edit === 'refresh') box.remove('made');
      else if (edit !== 'nothing' && !on.delete(edit)) on.add(edit);
      box.stack([file, ...[...on].map((name) => FEATURES[name])].join('\n'));
      const mode = edit === 'refresh' ? ['-refresh-only'] : [];
      const { exitCode, stderr } = await bare('plan', '-detailed-exitcode', `-out=${box.path('p')}`, ...mode);
      expect([0, 2], stderr).toContain(exitCode);
      const expected = exitCode === 2;
      verdicts.add(expected);
      box.write({ 'p.json': (await bare('show', '-json', box.path('p'))).stdout });
      const planned = await box.run(['plan', 'stack', '--json', '--skip-empty', '--detailed-exitcode', '--', ...mode]);
      const found = {
        plan: JSON.parse(planned.stdout).hasChanges,
        stored: JSON.parse(planned.stdout).ref !== null,
        status: planned.exitCode === 2,
        put: (await box.json(['put', '--stack', 'other', '--plan', 'p', '--plan-json', 'p.json'])).hasChanges,
        drift: (await box.run(['drift', 'stack', '--', ...mode])).exitCode === 2,
      };
      for (const [command, verdict] of Object.entries(found))
        expect(verdict, `${command} after ${edit}`).toBe(expected);
      if (expected) await bare('apply', '-auto-approve');
    }
    expect(verdicts.size).toBe(2);
  });

  test('a wrapper that hides exit status 2 does not make --skip-empty drop a plan', async () => {
    const box = new Sandbox({ engine: null }).stack();
    box.write({ 'bin/tofu': `#!/bin/sh\n${tools.tofu} "$@"\n[ $? != 1 ]\n` });
    expect(await box.json(['plan', 'stack', '--skip-empty'])).toMatchObject({ hasChanges: true });
  });

  test('an action is a change that diff sees and guards allow', async () => {
    const box = new Sandbox({ engine: 'new-terraform' });
    box.stack(
      'variable "word" {}\naction "local_command" "say" {\n config {\n command = "echo"\n arguments = [var.word]\n }\n}',
    );
    const of = (word) => box.plan('--deny-destroy', '--var', `word=${word}`, '--', '-invoke=action.local_command.say');
    expect((await box.json(['diff', await of('one'), await of('two')])).changed).toEqual([
      { address: 'action.local_command.say', from: 'invoke', to: 'invoke', attributes: ['arguments'] },
    ]);
  });

  test('every view marks a targeted plan, uncommitted inputs and a failed check', async () => {
    const box = new Sandbox().stack(FEATURES.resource);
    box.commit('stack');
    box.write({ 'stack/check.tf': FEATURES.check });
    const targeted = await box.plan('--target', 'terraform_data.typo');
    for (const args of [['list'], ['show', targeted], ['show', targeted, '--format', 'markdown']])
      expect(await box.ok(args)).toContain('No changes (targeted; uncommitted inputs)');
    const whole = await box.plan();
    expect(await box.ok(['show', whole, '--format', 'markdown'])).toMatch(/1 failed check.*check\.c fails/s);
    expect((await box.json(['show', whole])).caveats.failedChecks).toEqual(['check.c']);
  });

  test('Terraform gets the variables of a module source wherever it needs them', async () => {
    const box = new Sandbox({ engine: 'new-terraform' }).stack(
      'variable "which" {\n type = string\n const = true\n}\nmodule "m" { source = "./${var.which}" }\noutput "o" { value = 1 }',
      { 'stack/one/main.tf': FEATURES.resource },
    );
    expect(await box.json(['apply', await box.plan('--var', 'which=one')])).toMatchObject({ recorded: true });
  });
});
