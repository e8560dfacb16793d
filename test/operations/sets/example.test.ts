import { expect, test } from 'vitest';
import { ProjectSandbox } from '../../support/project.ts';
import { suite } from '../../support/tools.ts';

suite('the example monorepo', ['tofu', 'terraform', 'providers', 'minio'], () => {
  test.each([
    ['tofu', 's3'],
    ['terraform', 'directory'],
  ])(
    'goes from nothing to applied, through a change, to destroyed: %s, %s',
    { timeout: 600_000 },
    async (engine, store) => {
      const box = new ProjectSandbox({ engine, store }).copy('examples/monorepo', 'repo');
      box.write({
        'repo/tfbaton.yaml': box.read('repo/tfbaton.yaml').replace('/tmp/tfbaton-example', box.path('states')),
      });
      box.commit('repo');

      const first = await box.set(['plan', '--all']);
      expect(first.statuses).toEqual({
        'dev/network': 'ready',
        'prod/network': 'ready',
        'prod/iam': 'ready',
        'dev/cluster': 'deferred',
        'prod/cluster': 'deferred',
        'dev/api': 'deferred',
        'prod/api': 'deferred',
      });
      expect(first.deferred[0].reason).toContain('dev/network.id');
      expect(first.stderr).toMatch(/^\[prod\/iam\] +Plan: 1 to add/m);
      const unapproved = await box.set(['apply', first.ref], 77);
      expect(unapproved.statuses).toMatchObject({ 'dev/network': 'applied', 'prod/network': 'failed' });
      expect(unapproved.error.code).toBe('approval-required');
      await box.ok(['approve', first.ref]);
      await box.set(['apply', first.ref], 3);

      const rest = await box.set([
        'run',
        '--changed',
        '--auto-approve',
        '--no-require-approval',
        '--log-level',
        'debug',
      ]);
      expect(rest.statuses).toEqual({
        'dev/cluster': 'applied',
        'prod/cluster': 'applied',
        'dev/api': 'applied',
        'prod/api': 'applied',
      });
      expect(await box.listed('--changed')).toEqual([]);
      const token = await box.ok(['output', '--stack', 'dev/cluster', '--name', 'token', '--show-sensitive']);
      expect(rest.stderr).not.toContain(token);

      box.write({ 'repo/stacks/network/dev.tfvars': 'cidr = "10.1.0.0/16"\nzones = 2\n' });
      const change = await box.set(['plan', '--changed', '--base', 'main', '--environment', 'dev']);
      expect(change.statuses).toEqual({ 'dev/network': 'ready', 'dev/cluster': 'ready', 'dev/api': 'ready' });
      expect(await box.fails(['apply', change.refs['dev/cluster']], 77, 'upstream-not-applied')).toContain(
        'dev/network.subnets',
      );
      expect(await box.ok(['show', change.ref])).toContain('terraform_data.pool["10.1.1.0/24"]');
      await box.set(['apply', change.ref], 0, { cwd: '.' });
      expect(await box.ok(['output', '--stack', 'dev/api', '--name', 'deployed'])).toMatch(/^2 x /);
      expect(box.git('repo', 'status', '--porcelain', '--ignored')).toBe(' M stacks/network/dev.tfvars');

      expect(
        await box.fails(['plan', 'stacks/network', '--environment', 'dev', '--destroy'], 77, 'stack-in-use'),
      ).toContain('dev/cluster');
      const destroy = await box.set(['plan', '--all', '--destroy']);
      expect(destroy.members.at(-1)).toMatchObject({ stack: 'dev/network', needs: ['dev/cluster'] });
      await box.fails(['apply', destroy.refs['dev/network']], 77, 'stack-in-use');
      await box.ok(['approve', destroy.ref]);
      await box.set(['apply', destroy.ref]);
      for (const stack of Object.keys(first.statuses)) expect(box.resources(`states/${stack}.tfstate`)).toEqual([]);
      await box.ok(['verify']);
    },
  );
});
