import { symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { GatedSandbox } from '../support/gated-sandbox.ts';
import { putChanges } from '../support/plan-json.ts';
import { Sandbox, until } from '../support/sandbox.ts';
import { ENGINES, suite, tools } from '../support/tools.ts';

const fails = (box, ...args) => box.run(args).then(({ exitCode }) => exitCode);

suite('exec', ENGINES, () => {
  test.for(ENGINES)('has the backend, variables and workspace, and passes on input and status: %s', async (engine) => {
    const box = new Sandbox({ engine }).write({
      'stack/main.tf': `terraform {\n backend "local" {}\n}\nvariable "word" {}\nresource "terraform_data" "a" { input = var.word }`,
      'stack/tfbaton.yaml': `workspace: prod\nvar: { word: hello }\nbackendConfig: { workspace_dir: states }\n`,
    });
    expect(await box.fails(['exec', 'stack', '--', 'state', 'list'], 66, 'workspace-not-found')).toContain('prod');
    await box.ok(['run', 'stack', '--auto-approve']);
    await box.ok(['exec', 'stack', '--', 'state', 'mv', '-backup=backup', 'terraform_data.a', 'terraform_data.b']);
    expect(box.resources('stack/states/prod/terraform.tfstate')).toEqual(['terraform_data.b']);
    expect(await box.ok(['exec', 'stack', '--', 'console'], { input: 'var.word' })).toBe('"hello"');
    expect(await fails(box, 'exec', 'stack', '--', 'plan', '-detailed-exitcode')).toBe(2);
    await box.fails(['exec', 'stack'], 64, 'usage');
  });

  test('passes a signal on, and waits for the engine', async () => {
    const box = await GatedSandbox.create();
    const child = box.run(['exec', 'stack', '--', 'apply', '-auto-approve']);
    await box.atGate();
    child.kill('SIGTERM');
    expect(await child).toMatchObject({ exitCode: 1, stdout: expect.stringContaining('Interrupt received') });
    expect(box.backend.lock).toBe('');
  });
});

suite('exec on a terminal', ['tofu', 'terminal'], () => {
  test('the engine asks its own question', async () => {
    const box = new Sandbox().stack();
    const child = box.exec('script', ['-qec', 'tfbaton exec stack -- apply', '/dev/null'], { stdio: 'pipe' });
    let seen = '';
    child.stdout.on('data', (piece) => {
      seen += piece;
    });
    await until(() => seen.includes('Enter a value'));
    child.stdin.write('yes\n');
    expect((await child).exitCode).toBe(0);
    expect(box.resources()).toEqual(['terraform_data.a']);
  });
});

suite('resolve and history', ['tofu'], () => {
  test('a lost state stops blocking once it is resolved, and its story outlives prune', async () => {
    const box = (await GatedSandbox.create()).open();
    const ref = await box.plan();
    await box.fails(['resolve', ref, '--reason', 'None'], 77, 'plan-not-stuck');
    await box.ok(['approve', ref, '--by', 'approver']);
    box.backend.refusesWrites = true;
    await box.fails(['apply', ref], 74, 'state-lost');
    box.backend.refusesWrites = false;
    await box.fails(['run', 'stack', '--auto-approve'], 77, 'state-stale');

    await box.fails(['resolve', ref], 64, 'missing-option');
    expect(await box.json(['resolve', ref, '--reason', 'Nothing was real', '--by', 'operator'])).toMatchObject({
      status: 'resolved',
      by: 'operator',
    });
    await box.fails(['apply', ref, '--retry'], 77, 'plan-resolved');
    await box.ok(['run', 'stack', '--auto-approve']);

    const before = await box.json(['history']);
    expect((await box.json(['prune', '--keep', '1'])).removed).toContain(ref);
    const after = await box.json(['history']);
    expect(after).toEqual(before.map((plan, index) => ({ ...plan, pruned: index > 0 })));
    expect(after.at(-1).events.map(({ event }) => event)).toEqual([
      'planned',
      'approved',
      'claimed',
      'state-lost',
      'resolved',
    ]);
    expect(await box.ok(['history', '--since', '1h'])).toMatch(/resolved +operator .*Nothing was real/);
    expect(await box.json(['history', '--since', '2999-01-01'])).toEqual([]);
    await box.fails(['history', '--since', 'lately'], 64, 'invalid-option');
  });

  test('a damaged plan is pruned once it is resolved', async () => {
    const box = new Sandbox({ engine: null });
    const ref = await putChanges(box, []);
    box.write({ [`store/${box.files('store').find((name) => name.endsWith('.manifest.json'))}`]: '{' });
    expect((await box.json(['prune', '--keep', '0'])).removed).toEqual([]);
    await box.ok(['resolve', ref, '--reason', 'No backup']);
    expect((await box.json(['prune', '--keep', '0'])).removed).toEqual([ref]);
    expect(await box.json(['history'])).toMatchObject([{ ref, status: 'damaged', pruned: true }]);
  });
});

suite('--store-engine', ['tofu', 'old-tofu'], () => {
  test('a plan survives an upgrade, the program is checked, and prune evicts it', async () => {
    const box = new Sandbox({ engine: 'old-tofu' }).stack();
    const [spare, ref] = [await box.plan('--store-engine'), await box.plan('--store-engine', '--isolate')];
    const descriptors = box.files('store/engines').filter((name) => name.endsWith('package.json'));
    expect(descriptors).toHaveLength(1);
    box.remove('bin/tofu');

    // Its chunks are sound and its descriptor agrees with them, so only the manifest can tell.
    const path = `store/engines/${descriptors[0]}`;
    const sound = box.read(path);
    const altered = JSON.parse(sound);
    altered.part.chunks.pop();
    box.write({ [path]: JSON.stringify(altered) });
    expect(await box.fails(['apply', spare], 65, 'damaged')).toContain('not the one that made the plan');
    box.write({ [path]: sound });

    symlinkSync(tools.tofu, box.path('bin/tofu'));
    await box.ok(['apply', ref]);
    expect(box.resources()).toEqual(['terraform_data.a']);
    expect((await box.json(['prune', '--keep', '1'])).providers).toEqual([]);
    await box.ok(['run', 'stack', '--auto-approve']);
    expect((await box.json(['prune', '--keep', '1'])).providers).toEqual([expect.stringMatching(/^engines\//)]);
    expect(box.files('store/engines')).toEqual([]);
  });

  test('a shim is refused', async () => {
    const box = new Sandbox({ engine: null }).stack().write({ 'bin/tofu': `#!/bin/sh\nexec ${tools.tofu} "$@"\n` });
    expect(await box.fails(['plan', 'stack', '--store-engine'], 64, 'engine-not-storable')).toContain('--engine');
  });
});

suite('--upgrade', ['tofu', 'providers'], () => {
  test('moves a lock file that no longer fits the configuration', async () => {
    const box = new Sandbox().stack(
      'terraform {\n required_providers {\n random = { version = ">= 3.1" }\n }\n}\nresource "random_pet" "a" {}',
      {
        'stack/.terraform.lock.hcl': 'provider "registry.opentofu.org/hashicorp/random" {\n  version = "3.0.0"\n}\n',
      },
    );
    box.commit('stack');
    const refused = await box.run(['plan', 'stack', '--json']);
    expect(JSON.parse(refused.stdout).error).toMatchObject({ cause: 'dependency-unavailable' });
    await box.ok(['apply', await box.plan('--upgrade')]);
    expect(box.read('stack/.terraform.lock.hcl')).not.toContain('3.0.0');
  });
});
