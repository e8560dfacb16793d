import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PROJECT, Sandbox } from '../support/sandbox.ts';
import { suite } from '../support/tools.ts';

const read = (name) => readFileSync(join(PROJECT, name), 'utf8');
const page = read('docs/first-steps.md');

/** Each `sh` block, with the lines of the `text` block that follows it. */
const steps = [...page.matchAll(/```sh\n(.*?)```(?:\n\n```text\n(.*?)\n```)?/gs)].map(([, script, shown]) => ({
  script,
  shown: shown?.split('\n') ?? [],
}));

for (const engine of ['tofu', 'terraform']) {
  suite(`the first steps, with ${engine}`, [engine], () => {
    test('work from an empty folder, and print what the page shows', async () => {
      const box = new Sandbox({ engine, mirrors: [] });
      mkdirSync(box.path('empty'));
      const script = `exec 2>&1\n${steps.map((step) => step.script).join('echo END-OF-STEP\n')}`;
      const { exitCode, stdout } = await box.exec('sh', ['-euc', script], { cwd: 'empty' });
      expect(exitCode, stdout).toBe(0);

      const printed = stdout.split('END-OF-STEP');
      expect(steps.flatMap((step) => step.shown)).not.toEqual([]);
      for (const [index, { shown }] of steps.entries()) {
        for (const line of shown) expect(printed[index]).toContain(line);
      }
      expect(box.resources('empty/app.tfstate')).toEqual(['terraform_data.server']);
    });
  });
}

suite("the README's first example", ['tofu'], () => {
  test('needs nothing but an engine', async () => {
    const box = new Sandbox({ mirrors: [] });
    const [, script] = /## In a terminal.*?```sh\n(.*?)```/s.exec(read('README.md'));
    const { exitCode, stdout, stderr } = await box.exec('sh', ['-euc', script], { env: { TFBATON_STORE: undefined } });
    expect(exitCode, stderr).toBe(0);
    expect(stdout).toContain('+ input = "world"');
    expect(box.resources('hello/terraform.tfstate')).toEqual(['terraform_data.hello']);
  });
});
