import { expect, test } from 'vitest';
import { useClouds } from '../../../support/clouds.ts';
import { S3_CREDENTIALS, s3Url, until } from '../../../support/sandbox.ts';
import { suite, tools } from '../../../support/tools.ts';
import { fromYaml, repository, STORAGE, terraform, toYaml } from './input.ts';
import { BACKEND, GIT_TOKEN, NODE_NEEDS, Node } from './node.ts';

const STACK = `${BACKEND}
resource "terraform_data" "a" {}
output "revision" { value = "first" }
`;

const WITH_HOOKS = {
  spec: {
    env: [{ name: 'TFBATON_HOOKS_DIR', value: '/hooks' }],
    volumes: [
      { name: 'hooks', configMap: { name: 'hooks' } },
      { name: 'policies', secret: { secretName: 'policies' } },
    ],
    volumeMounts: [
      { name: 'hooks', mountPath: '/hooks' },
      { name: 'policies', mountPath: '/policies' },
    ],
  },
};

/** A node with the stack in a private repository, and a function that renders a resource and runs its pod there. */
async function setUp(files = { 'network/main.tf': STACK }) {
  const node = new Node();
  const { url } = await node.publish(files);
  const hook = 'echo "$TFBATON_PHASE $(id -u) $(cat /policies/rule)$TFBATON_S3_SECRET_ACCESS_KEY" >> /world/hooks.log';
  node.claims.add('efs-claim');
  Object.assign(node.data, {
    'configMap/hooks': { 'post-plan.sh': hook, 'pre-apply.sh': hook },
    'secret/policies': { rule: 'no-public-buckets' },
    'secret/plan-store': {
      AWS_ACCESS_KEY_ID: S3_CREDENTIALS.TFBATON_S3_ACCESS_KEY_ID,
      AWS_SECRET_ACCESS_KEY: S3_CREDENTIALS.TFBATON_S3_SECRET_ACCESS_KEY,
    },
  });
  const start = async (spec, ...flags) => {
    const input = toYaml(repository({ url, secretRef: { name: 'platform-git' } }), terraform(spec));
    return node.apply(fromYaml(await node.box.ok(['k8s', 'render', '-', ...flags], { input })));
  };
  const succeed = async (...args) => {
    const { exitCode, stderr, message } = await start(...args);
    expect(exitCode, stderr).toBe(0);
    expect(stderr).not.toContain(GIT_TOKEN);
    return message;
  };
  return { node, url, start, succeed };
}

const cloudStore = useClouds();

const HOOKS_RAN = 'post-plan 65532 no-public-buckets\npre-apply 65532 no-public-buckets\n';

suite('rendered pods', [...NODE_NEEDS, 'minio', 'azurite', 'kustomize'], () => {
  test.for(['azure', 'gcs'])("plan and apply are separate pods with %s and a Secret's credentials", async (form) => {
    const { node, succeed } = await setUp();
    const { url, env } = await cloudStore(form);
    if (form === 'azure') node.data['secret/plan-store'] = { AZURE_STORAGE_KEY: env.TFBATON_AZURE_ACCOUNT_KEY };
    else {
      const credentials = JSON.parse(env.TFBATON_GCS_CREDENTIALS);
      node.box.write({ 'world/token': node.box.read(credentials.credential_source.file) });
      node.data['secret/plan-store'] = {
        'credentials.json': JSON.stringify({ ...credentials, credential_source: { file: '/world/token' } }),
      };
    }
    const spec = { planConfig: { storage: { [form]: { url, secretRef: { name: 'plan-store' } } } } };
    await succeed(spec, '--phase', 'apply', '--plan', await succeed(spec));
    expect(node.outputs()).toEqual({ revision: 'first' });
  });

  test.for(['claimName', 'volumeClaimTemplates', 's3'])('plan and apply are separate pods with %s', async (form) => {
    const { node, succeed } = await setUp();
    const s3 = { storage: { s3: { ...STORAGE.s3.storage.s3, url: s3Url() } } };
    const spec = { planConfig: form === 's3' ? s3 : STORAGE[form], runnerPodTemplate: WITH_HOOKS };
    const ref = await succeed(spec);
    expect(ref).toMatch(/^infra\/network\/\d{8}T/);
    expect(node.box.exists('world/default.tfstate')).toBe(false);

    await node.publish({ 'network/main.tf': STACK.replace('first', 'second') });
    node.git.close();
    delete node.data['secret/platform-git'];
    expect(await succeed(spec, '--phase', 'apply', '--plan', ref)).toBe(ref);
    expect(node.outputs()).toEqual({ revision: 'first' });

    // A Job that is created again, here through approvePlan, finds the work done.
    expect(await succeed({ ...spec, approvePlan: ref }, '--phase', 'apply')).toBe(ref);
    expect(node.box.read('world/hooks.log')).toBe(HOOKS_RAN);
  });

  test('one pod plans and applies with emptyDir, another finds drift, and a third destroys', async () => {
    const { node, start, succeed } = await setUp();
    const spec = { planConfig: STORAGE.emptyDir, approvePlan: 'auto', runnerPodTemplate: WITH_HOOKS };
    expect(await succeed(spec, '--phase', 'run')).toMatch(/^infra\/network\//);
    expect(node.box.resources('world/default.tfstate')).toEqual(['terraform_data.a']);
    expect(node.box.read('world/hooks.log')).toBe(HOOKS_RAN);

    await node.publish({ 'network/more.tf': 'resource "terraform_data" "b" {}' });
    const drift = await start(spec, '--phase', 'drift', '--schedule', '@daily');
    expect(drift.exitCode, drift.stderr).toBe(2);
    expect(drift.message).toContain('terraform_data.b');

    await succeed({ ...spec, destroy: true }, '--phase', 'run');
    expect(node.box.resources('world/default.tfstate')).toEqual([]);
  });

  test('variables, the workspace and targets reach the engine as they were written', async () => {
    const types = { tags: 'map(any)', size: 'number', values: 'any' };
    const names = ['script', 'tags', 'size', 'values', 'region', 'password', 'renamed', 'pointed', 'filed'];
    const declared = names.map((name) => `variable "${name}" { type = ${types[name] ?? 'string'} }`);
    const { node, succeed } = await setUp({
      'network/main.tf': `${BACKEND}${declared.join('\n')}
        variable "token" { ephemeral = true }
        resource "terraform_data" "a" { input = { ${names.map((name) => `${name} = var.${name}`)} } }
        resource "terraform_data" "untargeted" {}
        output "all" { value = terraform_data.a.input }`,
      'network/terraform.tfvars': 'size = 1',
      'environments/staging.tfvars': 'filed = "from a file"',
    });
    Object.assign(node.data, {
      'configMap/settings': { region: 'north', old: 'from a key' },
      'secret/credentials': { password: 'pa$$ $(HOME)', token: 'short-lived' },
    });
    const [script, tags] = ['echo $(HOME) $$ ${x}\n"two" lines', { 'a.b/c': '${literal} %{too}', n: 'no' }];
    const spec = {
      planConfig: STORAGE.claimName,
      workspace: 'staging',
      targets: ['terraform_data.a'],
      parallelism: 2,
      tfVarsFiles: ['environments/staging.tfvars'],
      values: { list: [1, true, null] },
      vars: [
        { name: 'script', value: script },
        { name: 'tags', value: tags },
        { name: 'size', value: 3 },
        { name: 'renamed', value: 'overridden' },
        { name: 'pointed', valueFrom: { configMapKeyRef: { name: 'settings', key: 'region' } } },
      ],
      varsFrom: [
        { kind: 'ConfigMap', name: 'settings', varsKeys: ['region', 'old:renamed'] },
        { kind: 'Secret', name: 'credentials' },
        { kind: 'Secret', name: 'absent', optional: true },
      ],
    };
    const ref = await succeed(spec);
    expect(ref).toMatch(/^infra\/network\/staging\//);
    await succeed(spec, '--phase', 'apply', '--plan', ref);
    expect(node.box.resources('world/staging/terraform.tfstate')).toEqual(['terraform_data.a']);
    expect(node.outputs('staging/terraform.tfstate').all).toEqual({
      script,
      tags,
      size: 3,
      values: { list: [1, true, null] },
      region: 'north',
      password: 'pa$$ $(HOME)',
      renamed: 'from a key',
      pointed: 'north',
      filed: 'from a file',
    });
  });

  test('a run is refused when the state would end with the pod', async () => {
    const { start } = await setUp({ 'network/main.tf': 'resource "terraform_data" "a" {}' });
    const { exitCode, message } = await start({ approvePlan: 'auto' }, '--phase', 'run');
    expect([exitCode, message]).toEqual([77, expect.stringMatching(/^local-state: /)]);
  });

  test('a run that waits applies once its plan is approved', async () => {
    const { node, succeed } = await setUp();
    const running = succeed({ planConfig: STORAGE.claimName }, '--phase', 'run', '--wait', '10m');
    await until(() => node.box.files('claims').some((file) => file.endsWith('/ready.json')));
    expect(node.box.exists('world/default.tfstate')).toBe(false);
    await node.box.ok(['approve', 'infra/network/latest', '--store', 'claims/efs-claim/tfbaton']);
    await running;
    expect(node.outputs()).toEqual({ revision: 'first' });
  });

  test('"latest" is not applied without an approval, and the termination message says so', async () => {
    const { node, start, succeed } = await setUp();
    const spec = { planConfig: STORAGE.claimName };
    await succeed(spec);
    const { exitCode, message } = await start(spec, '--phase', 'apply', '--plan', 'latest');
    expect([exitCode, message]).toEqual([77, expect.stringMatching(/^approval-required: /)]);
    expect(node.box.exists('world/default.tfstate')).toBe(false);
  });

  test("the Kustomize example is up to date, and its Job's hook judges the plan", async () => {
    const stack = (cidr) => ({
      'network/main.tf': `${BACKEND}variable "zones" { type = list(string) }\noutput "cidr" { value = "${cidr}" }`,
    });
    const { node, url } = await setUp(stack('10.0.0.0/16'));
    const { box } = node;
    box.copy('examples/kustomize', 'example');
    const fresh = await box.ok(['k8s', 'render', 'example/terraform.yaml']);
    expect(fromYaml(box.read('example/rendered.yaml'))).toEqual(fromYaml(fresh));
    const { stdout } = await box.exec(tools.kustomize, ['build', 'example'], { reject: true });
    const manifests = fromYaml(stdout.replace('https://git.example.com/platform.git', url));

    box.git('platform', 'tag', 'v1.4.0');
    const passed = await node.apply(manifests);
    expect(passed.message, passed.stderr).toMatch(/^infra\/network\//);
    expect(passed.stderr).toContain('passed the network policy');

    await node.publish(stack('0.0.0.0/0'));
    box.git('platform', 'tag', '--force', 'v1.4.0');
    const rejected = await node.apply(manifests);
    expect(rejected.exitCode).toBe(1);
    expect(rejected.stderr).toContain('whole internet');
  });
});
