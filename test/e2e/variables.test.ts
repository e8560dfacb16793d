import { expect, test } from 'vitest';
import { Sandbox } from '../support/sandbox.ts';
import { everythingStored } from '../support/stored.ts';
import { ENGINES, suite } from '../support/tools.ts';

const TYPED = `
variable "size" { default = "default" }
variable "untouched" {
  type    = list(string)
  default = ["default"]
}
variable "rules" { type = map(object({ ports = set(number), note = optional(string) })) }
resource "terraform_data" "a" { input = [var.size, var.untouched, var.rules] }`;

const EPHEMERAL = `
variable "token" { ephemeral = true }
variable "optional" {
  ephemeral = true
  default   = "unused"
}
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "echo \${var.token} > ../token-at-apply" }
}`;

for (const engine of [...ENGINES, 'new-terraform']) {
  suite(`variables with ${engine}`, [engine], () => {
    test('the planned values stand, whatever apply is given', async () => {
      const box = new Sandbox({ engine }).stack(TYPED, {
        'stack/a.auto.tfvars': 'size = "automatic"',
        'other.tfvars': 'size = "file"',
      });
      const ref = await box.plan(
        '--var',
        'size=planned',
        '--var',
        'rules={web={ports=[443,12345678901234567890],note=null}}',
      );
      box.remove('stack');
      const env = { TF_VAR_size: 'environment', TF_VAR_untouched: '["environment"]' };
      await box.ok(['apply', ref, '--var', 'size=flag', '--var-file', 'other.tfvars'], { env });
      const [size, untouched] = JSON.parse(box.read('state/terraform.tfstate')).resources[0].instances[0].attributes
        .input.value;
      expect([size, untouched]).toEqual(['planned', ['default']]);
    });

    test('variables that are declared in .tf.json are pinned, or kept out of the store if ephemeral', async () => {
      const box = new Sandbox({ engine }).stack('resource "terraform_data" "a" { input = var.size }', {
        'stack/variables.tf.json': JSON.stringify({ variable: [{ size: {} }, { token: { ephemeral: true } }] }),
        'stack/secret.auto.tfvars': 'token = "EPHEMERAL-1"',
      });
      const ref = await box.plan('--var', 'size=planned');
      expect(everythingStored(box)).not.toContain('EPHEMERAL');
      box.remove('stack');
      expect(await box.fails(['apply', ref], 77, 'ephemeral-missing')).toContain('needs token again');
      await box.ok(['apply', ref, '--var', 'token=again', '--var', 'size=other']);
      const [{ instances }] = JSON.parse(box.read('state/terraform.tfstate')).resources;
      expect(instances[0].attributes.input.value).toBe('planned');
    });

    test('ephemeral values never reach the store, and missing ones are named before the claim', async () => {
      const box = new Sandbox({ engine }).stack(EPHEMERAL, {
        'stack/secret.auto.tfvars': 'token = "EPHEMERAL-1"',
        'stack/unused/prod.tfvars.json': '{"token": "EPHEMERAL-2"}',
        'stack/given.txt': 'token = "EPHEMERAL-3"',
      });
      const ref = await box.plan('--var-file', 'given.txt', '--var', 'token=EPHEMERAL-4');
      box.remove('stack');
      expect(await box.fails(['apply', ref], 77, 'ephemeral-missing')).toContain('needs token again');
      expect(await box.status(ref)).toBe('ready');

      await box.ok(['apply', ref, '--hook', 'pre-apply=echo TF_VAR_token=EPHEMERAL-5 >> "$TFBATON_ENV"']);
      expect(box.read('token-at-apply')).toBe('EPHEMERAL-5\n');
      expect(everythingStored(box)).not.toContain('EPHEMERAL');
    });
  });
}

suite('secrets in settings', ['tofu'], () => {
  test('an ephemeral value in the config, which would travel, is refused', async () => {
    const box = new Sandbox().stack(EPHEMERAL, { 'stack/tfbaton.yaml': 'var: {token: EPHEMERAL}' });
    expect(await box.fails(['plan', 'stack'], 64, 'ephemeral-in-config')).toContain('TF_VAR_token');
    expect(everythingStored(box)).not.toContain('EPHEMERAL');
  });

  test('no value reaches our debug log or the manifest, and a backend password is warned of', async () => {
    const box = new Sandbox().stack('variable "password" { sensitive = true }');
    const flags = ['--var', 'password=HUNTER2', '--hook', 'pre-plan=true HUNTER2', '--log-level', 'debug'];
    const { stderr, exitCode } = await box.run(['plan', 'stack', ...flags, '--', '-var', 'password=HUNTER2']);
    expect([exitCode, stderr.includes('-var=...'), stderr.includes('HUNTER2')]).toEqual([0, true, false]);
    for (const record of box.files('store/plans')) expect(box.read(`store/plans/${record}`)).not.toContain('HUNTER2');

    box.remove('stack/.terraform');
    const warned = await box.run([
      'plan',
      'stack',
      ...flags,
      '--backend-config',
      'workspace_dir=https://me:HUNTER2@db',
    ]);
    expect(warned.stderr).toMatch(/workspace_dir look like credentials.*environment variables/);
    expect(warned.stderr).not.toContain('HUNTER2');
  });
});
