import { randomBytes } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { API_SERVER_TOOLS } from '../../../support/api-server.ts';
import { until } from '../../../support/sandbox.ts';
import { ENGINES, suite, tools } from '../../../support/tools.ts';
import { useRestrictedCluster } from './admission.ts';
import { fromYaml, repository, STORAGE, terraform, toYaml } from './input.ts';
import { NODE_NEEDS, Node } from './node.ts';

const base64 = (data) => Object.fromEntries(Object.entries(data).map(([key, text]) => [key, btoa(text)]));
const secret = (name, data, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace: 'infra', ...metadata },
  data: base64(data),
});

suite("taking over tofu-controller's resources", [...NODE_NEEDS, ...API_SERVER_TOOLS, 'terraform'], () => {
  const { cluster, admit } = useRestrictedCluster();
  const create = (...objects) => cluster.kubectl(['apply', '-f', '-'], { input: toYaml(...objects) });
  const get = async (...args) =>
    JSON.parse((await cluster.kubectl(['get', '-n', 'infra', '-o', 'json', ...args])).stdout);
  const stateOf = async (name) =>
    JSON.parse(gunzipSync(Buffer.from((await get('secret', name)).data.tfstate, 'base64')).toString());

  /** A node whose pods reach the API server as `account`, which has no rights but those that are rendered. */
  async function setUp(files, account = 'tf-runner') {
    const node = new Node();
    const { url } = await node.publish(files);
    await create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: account, namespace: 'infra' } });
    const { stdout: token } = await cluster.kubectl(['create', 'token', '-n', 'infra', account]);
    node.box.write({ 'account/token': token, 'account/ca.crt': node.box.read(cluster.caFile) });
    node.accounts[account] = node.box.path('account');
    node.env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: new URL(cluster.url).port };
    node.claims.add('efs-claim');
    const render = (resource, ...flags) =>
      node.box.ok(['k8s', 'render', '-', ...flags], {
        input: toYaml(repository({ url, secretRef: { name: 'platform-git' } }), resource),
      });
    const start = async (...args) => {
      const manifests = fromYaml(await render(...args));
      await create(...manifests.filter(({ kind }) => kind.startsWith('Role')));
      return node.apply(manifests);
    };
    const succeed = async (...args) => {
      const result = await start(...args);
      expect(result.exitCode, result.stderr).toBe(0);
      return result;
    };
    return { node, render, start, succeed };
  }

  test.for(ENGINES)('the first plan is empty, with %s', async (engine) => {
    const name = `moved-${engine}`;
    const names = ['password', 'size', 'region', 'tier', 'late', 'tags', 'values'];
    const stack = (folder) => `${names.map((variable) => `variable "${variable}" {}`).join('\n')}
      resource "terraform_data" "a" { input = { ${names.map((each) => `${each} = var.${each}`)}, folder = ${folder} } }
      output "id" { value = terraform_data.a.id }
      output "tags" { value = var.tags }`;
    const { node, render, succeed } = await setUp({
      'network/main.tf': stack('abspath(path.module)'),
      'network/terraform.tfvars': 'password = "changeme"\nsize = 1',
      'network/z.auto.tfvars': 'late = "from z.auto.tfvars"',
      'environments/prod.tfvars': 'tier = "from tfVarsFiles"',
    });
    node.engine = engine;
    const { box } = node;

    // The bare engine makes the state, from the values that the controller's order of precedence gives.
    const winners = {
      password: 'from-a-5ecret',
      size: 3,
      region: 'north',
      tier: 'from tfVarsFiles',
      late: 'from z.auto.tfvars',
      tags: { a: [1, true] },
      values: { zone: 'z-7', port: '443' },
    };
    box.write({
      'before/main.tf': stack(`"/tmp/infra-${name}/network"`),
      'before/terraform.tfvars.json': JSON.stringify(winners),
      'before/backend.tf': `terraform {\n backend "kubernetes" {\n secret_suffix = "${name}"\n namespace = "infra"\n config_path = "${cluster.kubeconfig}"\n }\n}`,
    });
    for (const args of [['init'], ['apply', '-auto-approve']])
      await box.exec(tools[engine], ['-chdir=before', ...args], { reject: true });
    const before = await stateOf(`tfstate-default-${name}`);
    const ownerReferences = [{ apiVersion: 'infra.contrib.fluxcd.io/v1alpha2', kind: 'Terraform', name, uid: '1' }];
    await create(
      secret('credentials', { password: 'from-a-5ecret', tier: 'from varsFrom', undeclared: 'other-5ecret' }),
      {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: 'settings', namespace: 'infra' },
        data: { area: 'north' },
      },
      secret('dns-outputs', { zone: 'z-7', listener: '{"port":443}', listener__type: '["object",{"port":"number"}]' }),
      secret(`${name}-outputs`, { stale: 'x' }, { ownerReferences }),
    );

    const resource = terraform(
      {
        planConfig: STORAGE.claimName,
        vars: Object.entries({ password: 'from vars', size: 3, late: 'from vars', tags: winners.tags }).map(
          ([name, value]) => ({ name, value }),
        ),
        varsFrom: [
          { kind: 'Secret', name: 'credentials' },
          { kind: 'ConfigMap', name: 'settings', varsKeys: ['area:region'] },
          { kind: 'Secret', name: 'absent', optional: true },
        ],
        tfVarsFiles: ['environments/prod.tfvars'],
        readInputsFromSecrets: [{ name: 'dns-outputs', as: 'dns' }],
        values: { zone: '${{ .dns.zone }}', port: '${{ .dns.listener.port }}' },
        writeOutputsToSecret: { name: `${name}-outputs`, outputs: ['id:network.id', 'tags'], labels: { team: 'net' } },
      },
      { name },
    );
    await admit(await render(resource, '--from-controller'));
    const { message: ref, stderr } = await succeed(resource, '--from-controller');
    const store = ['--store', 'claims/efs-claim/tfbaton'];
    expect(await box.json(['show', ref, ...store]), stderr).toMatchObject({ hasChanges: false });
    await box.ok(['get', ref, 'workspace', '-o', 'workspace.tar', ...store]);
    expect(box.read('workspace.tar')).toContain('changeme');
    expect(box.read('workspace.tar') + stderr).not.toContain('5ecret');

    await succeed(resource, '--from-controller', '--phase', 'apply', '--plan', ref);
    expect((await stateOf(`tfstate-default-${name}`)).resources).toEqual(before.resources);
    const { data, metadata } = await get('secret', `${name}-outputs`);
    expect(Object.keys(data)).toEqual(['network.id', 'tags', 'tags__type']);
    expect(atob(data['network.id'])).toBe(before.outputs.id.value);
    expect(JSON.parse(atob(data.tags))).toEqual(winners.tags);
    expect(metadata.labels).toEqual({ team: 'net' });
    expect(metadata.ownerReferences).toBeUndefined();
  });

  test("a new workspace gets its state and its outputs Secret, with the printed Role's rights alone", async () => {
    const { succeed } = await setUp({ 'network/main.tf': 'output "a" { value = "b" }' }, 'fresh');
    const spec = {
      approvePlan: 'auto',
      serviceAccountName: 'fresh',
      workspace: 'staging',
      writeOutputsToSecret: { name: 'fresh-outputs' },
    };
    await succeed(terraform(spec, { name: 'fresh' }), '--from-controller', '--phase', 'run');
    expect((await stateOf('tfstate-staging-fresh')).outputs.a.value).toBe('b');
    expect((await get('secret', 'fresh-outputs')).data).toEqual(base64({ a: 'b' }));
    const can = (...args) =>
      cluster.kubectl(['auth', 'can-i', '-n', 'infra', '--as=system:serviceaccount:infra:fresh', ...args], {
        reject: false,
      });
    expect((await can('update', 'secret/credentials')).stdout).toBe('no');
    expect((await can('delete', 'secret/tfstate-staging-fresh')).stdout).toBe('no');
  });

  test('the Role lets Terraform spread a large state over several Secrets, and shrink it again', async () => {
    const { node, succeed } = await setUp(
      {
        'network/main.tf': 'output "a" {\n value = file("large")\n sensitive = true\n}',
        'network/large': randomBytes(1_200_000).toString('base64'),
      },
      'large',
    );
    node.engine = 'terraform';
    const resource = terraform({ approvePlan: 'auto', serviceAccountName: 'large' }, { name: 'large' });
    const parts = async () =>
      (
        await cluster.kubectl(['get', 'secrets', '-n', 'infra', '-o', 'name', '-l', 'tfstateSecretSuffix=large'])
      ).stdout.split('\n');
    await succeed(resource, '--from-controller', '--phase', 'run');
    expect(await parts()).toContain('secret/tfstate-default-large-part-1');
    await node.publish({ 'network/large': 'small' });
    await succeed(resource, '--from-controller', '--phase', 'run');
    expect(await parts()).toEqual(['secret/tfstate-default-large']);
  });

  test.for([false, true])('Secrets reach the plan and the apply, and are not stored; isolated: %s', async (isolate) => {
    const { node, succeed } = await setUp(
      {
        'network/main.tf': `terraform {\n backend "http" {}\n}
          variable "token" { ephemeral = true }
          resource "terraform_data" "a" {
            input = sha1(file("keys/api.txt"))
            provisioner "local-exec" { command = "cat keys/api.txt /home/runner/.ssh/id $TF_CLI_CONFIG_FILE > /world/seen; echo \${var.token} >> /world/seen" }
          }`,
      },
      'files',
    );
    await create(
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shared' } },
      secret('cli', { 'terraform.tfrc': '# cli-5ecret\n' }, { namespace: 'shared' }),
      secret('files', {
        api: 'api-5ecret\n',
        ssh: 'ssh-5ecret\n',
        token: 'token-5ecret',
        path: '/world/moved.tfstate',
      }),
    );
    const resource = terraform({
      serviceAccountName: 'files',
      planConfig: STORAGE.claimName,
      backendConfig: { customConfiguration: 'backend "local" {}' },
      backendConfigsFrom: [{ kind: 'Secret', name: 'files', keys: ['path'] }],
      cliConfigSecretRef: { name: 'cli', namespace: 'shared' },
      varsFrom: [{ kind: 'Secret', name: 'files', varsKeys: ['token'] }],
      fileMappings: [
        { secretRef: { name: 'files', key: 'api' }, location: 'workspace', path: 'keys/api.txt' },
        { secretRef: { name: 'files', key: 'ssh' }, location: 'home', path: '.ssh/id' },
      ],
      runnerPodTemplate: { spec: { env: [{ name: 'TFBATON_ISOLATE', value: String(isolate) }] } },
    });
    const planned = await succeed(resource, '--from-controller');
    await node.box.ok([
      'get',
      planned.message,
      'workspace',
      '-o',
      'workspace.tar',
      '--store',
      'claims/efs-claim/tfbaton',
    ]);
    expect(node.box.read('workspace.tar') + planned.stderr).not.toContain('5ecret');
    await succeed(resource, '--from-controller', '--phase', 'apply', '--plan', planned.message);
    expect(node.box.read('world/seen')).toBe('api-5ecret\nssh-5ecret\n# cli-5ecret\ntoken-5ecret\n');
    expect(node.box.resources('world/moved.tfstate')).toEqual(['terraform_data.a']);
  });

  test("a pod waits for its dependency's Job, and then reads what that wrote", async () => {
    const { node, render, start, succeed } = await setUp(
      { 'network/main.tf': 'variable "values" {}\noutput "zone" { value = var.values.zone }' },
      'waiter',
    );
    const resource = terraform(
      {
        approvePlan: 'auto',
        serviceAccountName: 'waiter',
        backendConfig: { customConfiguration: 'backend "local" { path = "/world/default.tfstate" }' },
        dependsOn: [{ name: 'dns' }],
        readInputsFromSecrets: [{ name: 'late-outputs', as: 'dns' }],
        values: { zone: '${{ .dns.zone }}' },
      },
      { name: 'waiter' },
    );
    expect(await start(resource, '--phase', 'run')).toMatchObject({
      exitCode: 69,
      message: expect.stringMatching(/^dependency-not-applied: /),
    });
    expect(await start(resource)).toMatchObject({
      exitCode: 66,
      message: expect.stringContaining('infra/late-outputs'),
    });

    const [job] = fromYaml(await render(terraform({ approvePlan: 'auto' }, { name: 'dns' }), '--phase', 'run'));
    await create(job);
    const listings = async () => {
      const { stdout } = await cluster.kubectl(['get', '--raw', '/metrics']);
      return Number(
        /^apiserver_request_total\{.*resource="jobs",scope="namespace".*verb="LIST".* (\d+)$/m.exec(stdout)[1],
      );
    };
    const before = await listings();
    const running = succeed(resource, '--phase', 'run');
    await until(async () => (await listings()) > before);
    await create(secret('late-outputs', { zone: 'a "quoted" zone' }));
    // No Job controller runs here, so the test does its part.
    const now = new Date().toISOString();
    const status = {
      startTime: now,
      completionTime: now,
      succeeded: 1,
      conditions: ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' })),
    };
    await cluster.kubectl([
      'patch',
      'job',
      '-n',
      'infra',
      job.metadata.name,
      '--subresource=status',
      '--type=merge',
      '-p',
      JSON.stringify({ status }),
    ]);
    expect((await running).stderr).toContain(`Waiting for the Job ${job.metadata.name}`);
    expect(node.outputs()).toEqual({ zone: 'a "quoted" zone' });
  });

  test('a pod without its Role, or with a Go template, says what to do', async () => {
    const { node, render, start } = await setUp({ 'network/main.tf': '', 'templated/main.tf.tpl': '' }, 'bare');
    const resource = terraform({ serviceAccountName: 'bare', cliConfigSecretRef: { name: 'cli' } }, { name: 'bare' });
    const { message } = await node.apply(fromYaml(await render(resource)));
    expect(message).toMatch(/^cluster-unavailable: .* 403\. Apply the Role/);
    const templated = await start(
      terraform({ serviceAccountName: 'bare', path: 'templated' }, { name: 'bare' }),
      '--from-controller',
    );
    expect(templated.message).toMatch(/^invalid-resource: The stack has a main.tf.tpl/);
  });
});
