import { expect, test } from 'vitest';
import { GatedSandbox } from '../support/gated-sandbox.ts';
import { BY_ENVIRONMENT, Monorepo } from '../support/monorepo.ts';
import { Sandbox } from '../support/sandbox.ts';
import { StateBackend } from '../support/state-backend.ts';
import { ENGINES, suite } from '../support/tools.ts';

for (const engine of ENGINES) {
  suite(`several states under one stack name, with ${engine}`, [engine], () => {
    test('latest must be told which, and each has its own last applied plan', async () => {
      const box = new Monorepo({ engine }).addStack('s', BY_ENVIRONMENT, null).change();
      const here = { cwd: 'repo/s' };
      const pick = (name) => box.environment(name).slice(2);
      const [dev, prod] = [
        await box.ok(['plan', ...box.environment('dev')], here),
        await box.ok(['plan', ...box.environment('prod')], here),
      ];
      const refusal = await box.fails(['apply', '--var', 'env=dev'], 77, 'ambiguous-state', here);
      for (const ref of [dev, prod]) expect(refusal).toContain(`${ref} (local state `);
      await box.fails(['apply', prod, ...pick('dev')], 77, 'state-mismatch');
      await box.fails(['apply', ...pick('staging')], 77, 'state-mismatch', here);

      // A failed attempt for one state blocks that one's latest, and no other's.
      await box.fails(['plan', ...pick('prod')], 1, 'engine-failed', here);
      await box.fails(['apply', ...pick('prod')], 77, 'latest-unusable', here);
      await box.ok(['apply', prod]);
      expect((await box.json(['apply', ...pick('dev')], here)).ref).toBe(dev);

      await box.ok(['prune', '--keep', '0']);
      expect(await box.ok(['output', '--name', 'env'], here)).toBe('dev');
      for (const name of ['dev', 'prod']) {
        expect(await box.ok(['output', '--name', 'env', ...pick(name)], here)).toBe(name);
        expect(JSON.parse(box.read(`state/${name}.tfstate`)).outputs.env.value).toBe(name);
      }
    });

    test('--workspace picks for list, show and output, and drift creates none', async () => {
      const box = new Monorepo({ engine }).addStack('s', 'output "where" { value = terraform.workspace }').change();
      box.env.TFBATON_STACK = 'dns';
      const dev = await box.ok(['run', 'repo/s', '--auto-approve', '--workspace', 'dev']);
      await box.ok(['run', 'repo/s', '--auto-approve', '--workspace', 'prod']);
      expect(await box.json(['list', '--workspace', 'dev'])).toMatchObject([{ ref: dev, workspace: 'dev' }]);
      expect(await box.ok(['show', '--workspace', 'dev'])).toMatch(
        new RegExp(`^${dev}\n.*local state \\w{8}, workspace dev`),
      );
      expect(await box.ok(['output', '--workspace', 'dev', '--name', 'where'])).toBe('dev');

      await box.ok(['drift', 'repo/s', '--workspace', 'prod']);
      expect(await box.fails(['drift', 'repo/s', '--workspace', 'prdo'], 66, 'workspace-not-found')).toContain(
        '- prod',
      );
      expect(box.exists('state/prdo')).toBe(false);
    });

    test('a changed backend block is taken up, and no state is moved', async () => {
      const box = new Monorepo({ engine }).addStack('s').change();
      await box.ok(['run', 'repo/s', '--auto-approve']);
      const { changes } = await box.addStack('s', undefined, 'second').json(['plan', 'repo/s']);
      expect(changes.create).toBe(1);
      expect(box.resources('state/second.tfstate')).toEqual([]);
    });

    test('a variable that leads the backend elsewhere is refused before the claim', async () => {
      const [dev, prod] = [await StateBackend.start(), await StateBackend.start()];
      const at = (backend) => ({ env: { TF_HTTP_ADDRESS: /"(http:.*?)"/.exec(backend.configuration)[1] } });
      const box = new Sandbox({ engine }).write({
        'stack/main.tf': 'terraform {\n backend "http" {}\n}\nresource "terraform_data" "a" {}',
      });
      const ref = await box.ok(['plan', 'stack'], at(dev));
      expect(await box.fails(['apply', ref], 77, 'state-mismatch', at(prod))).toContain('TF_HTTP_ADDRESS');
      await box.ok(['apply', ref], at(dev));
      expect(dev.resources).toEqual(['a']);
      expect(prod.resources).toEqual([]);
    });

    test('after a lost state, an unattended run is refused until that state is pushed', async () => {
      const box = (await GatedSandbox.create({ engine })).open();
      const run = ['run', 'stack', '--auto-approve'];
      await box.ok([...run, '--target', 'terraform_data.first']);
      box.backend.refusesWrites = true;
      await box.fails(run, 74, 'state-lost');
      box.backend.refusesWrites = false;
      expect(await box.fails(run, 77, 'state-stale')).toContain('state push');
      expect(box.applies).toHaveLength(2);

      await box.exec(engine, ['state', 'push', 'errored.tfstate'], { cwd: 'stack', reject: true });
      expect(await box.json(run)).toMatchObject({ status: 'applied', changes: { create: 0 } });
    });
  });
}

suite('retention', ['tofu'], () => {
  test("in a stack's own config file binds that stack alone", async () => {
    const box = new Monorepo().addStack('a').addStack('b').change({ 'a/tfbaton.yaml': 'keep: 1' });
    const refs = [];
    for (const name of ['a', 'a', 'b', 'b']) refs.push(await box.ok(['plan', `repo/${name}`]));
    expect((await box.json(['prune'], { cwd: 'repo/a' })).removed).toEqual([refs[0]]);
  });
});

// The first release made this store. Under one name it holds two applied plans for dev, the older of them applied last,
// one for prod, and then a waiting plan for each.
suite('plans of format 1, which do not name their state', [], () => {
  const frozen = () => new Sandbox({ engine: null }).copy('test/fixtures/store-v1-states', 'store');
  const pick = (name) => ['--stack', 'shared', '--backend-config', `address=http://127.0.0.1:8099/${name}`];

  test('are told apart by the backend that they carry, and ordered by the time of their apply', async () => {
    const box = frozen();
    await box.fails(['apply', 'shared/latest'], 77, 'ambiguous-state');
    expect((await box.json(['prune', '--keep', '0'])).removed).toHaveLength(3);
    expect(await box.ok(['output', '--name', 'value', ...pick('dev')])).toBe('dev, applied last');
    expect(await box.ok(['output', '--name', 'value', ...pick('prod')])).toBe('prod');
  });
});
