import { expect, test } from 'vitest';
import { API_SERVER_TOOLS } from '../../../support/api-server.ts';
import { suite } from '../../../support/tools.ts';
import { useRestrictedCluster } from './admission.ts';
import { fromYaml, STORAGE, terraform, toYaml } from './input.ts';
import { NODE_NEEDS, Node } from './node.ts';

const stack = (name, more = '') => `terraform {\n backend "local" { path = "/world/${name}.tfstate" }\n}
  resource "terraform_data" "a" {
    provisioner "local-exec" { command = "echo ${name} >> /world/applied" }
  }
  output "id" { value = terraform_data.a.id }
  ${more}`;

suite('a Job whose pods share a set', [...NODE_NEEDS, ...API_SERVER_TOOLS], () => {
  const { admit } = useRestrictedCluster();

  test('is admitted, applies each member once, and succeeds though a stack is deferred', async () => {
    const node = new Node();
    const { url } = await node.publish({
      'tfbaton.yaml': 'stacks:\n  a: {dir: a}\n  b: {dir: b}\n  c: {dir: c, varFrom: {id: a.id}}\n',
      'a/main.tf': stack('a'),
      'b/main.tf': stack('b'),
      'c/main.tf': stack('c', 'variable "id" {}'),
    });
    node.claims.add('efs-claim');
    const input = toYaml(
      terraform(
        { planConfig: STORAGE.claimName, workspace: 'unused', vars: [{ name: 'unused', value: 1 }] },
        { name: 'x'.repeat(63) },
      ),
    );
    const render = (ref) =>
      node.box.ok(['k8s', 'render', '-', '--phase', 'apply', '--plan', ref, '--pods', '12'], { input });

    // A pod of the same shape plans, so that the plans' paths and owner are a pod's.
    const [planner] = fromYaml(await render('set:abcd'));
    const [container] = planner.spec.template.spec.containers;
    container.args = [
      'plan',
      '--all',
      `--git-url=${url}`,
      '--checkout-dir=/workspace/source',
      '--termination-log=/dev/termination-log',
    ];
    container.env = [
      ...container.env.filter(({ name }) => name !== 'TFBATON_STACK'),
      { name: 'TFBATON_GIT_SECRET_DIR', value: '/tfbaton/git' },
    ];
    container.volumeMounts.push({ name: 'git', mountPath: '/tfbaton/git' });
    planner.spec.template.spec.volumes.push({ name: 'git', secret: { secretName: 'platform-git' } });
    const { message: ref, stderr } = await node.run(planner);
    expect(ref, stderr).toMatch(/^set:/);

    const yaml = await render(ref);
    const [job] = fromYaml(yaml);
    expect(job.spec).toMatchObject({ completions: 12, parallelism: 12 });
    expect(job.spec.podFailurePolicy.rules.map(({ action }) => action)).toEqual(['Count', 'FailIndex']);
    await admit(yaml);
    for (const pod of await Promise.all([node.run(job), node.run(job)])) {
      expect(pod, pod.stderr).toMatchObject({ exitCode: 0, message: `${ref}\ndeferred` });
    }
    expect(node.box.read('world/applied').trim().split('\n').sort()).toEqual(['a', 'b']);
  });
});
