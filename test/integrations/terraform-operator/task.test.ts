import { once } from 'node:events';
import { lstatSync, statSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { rerunNumber } from '../../../src/integrations/terraform-operator/log-file.ts';
import { API_SERVER_TOOLS, useApiServer } from '../../support/api-server.ts';
import { Sandbox, until } from '../../support/sandbox.ts';
import { ENGINES, suite, tools } from '../../support/tools.ts';
import { Resource } from './resource.ts';

const ONE = 'resource "terraform_data" "a" {}';
const TWO = `${ONE}\nresource "terraform_data" "b" {}`;

test.each([
  ['init', [], 0],
  ['plan', ['setup.0.u.out', 'init.0.u.out'], 0],
  ['plan', ['init.0.u.out', 'plan.0.u.out'], 1],
  ['plan', ['init.3.u.out', 'plan.0.u.out', 'apply.0.u.out'], 3],
  ['init', ['init.0.u.out', 'plan.9.u.out', 'plan.10.u.out'], 11],
  ['plan', ['plan.out', 'plan-delete.10.u.out', 'plan.sh'], 1],
  ['apply-delete', ['apply-delete.10.u.out'], 10],
])('%s after the logs %j is rerun %i', (task, files, rerun) => {
  expect(rerunNumber(task, files)).toBe(rerun);
});

test('outside a task pod, the missing variable is named', async () => {
  expect(await new Sandbox({ engine: null }).fails(['task'], 64, 'not-a-task-pod')).toContain('TFO_TASK');
});

suite('the outputs Secret', [...ENGINES, ...API_SERVER_TOOLS, 'other-uids', 'age'], () => {
  const cluster = useApiServer();
  const kubectl = async (line) => (await cluster.kubectl(line.split(' '))).stdout;
  const dataOf = async (name) => {
    const { data = {} } = JSON.parse(await kubectl(`get secret ${name} -o json`));
    return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value)]));
  };
  /** Gives the resource a service account and an empty Secret of that name. Returns what lets the one patch the other. */
  const connect = async (resource, name) => {
    await kubectl(`create serviceaccount ${name}`);
    await kubectl(`create secret generic ${name}`);
    const [token, ca] = [await kubectl(`create token ${name}`), resource.read(cluster.caFile)];
    resource.write({ 'mounts/account/token': token, 'mounts/account/ca.crt': ca });
    resource.podEnv = {
      KUBERNETES_SERVICE_HOST: '127.0.0.1',
      KUBERNETES_SERVICE_PORT: new URL(cluster.url).port,
      TFBATON_SERVICE_ACCOUNT_DIR: resource.path('mounts/account'),
      TFO_SAVE_OUTPUTS: 'true',
      TFO_OUTPUTS_SECRET_NAME: name,
    };
    return async () => {
      await kubectl(`create role ${name} --verb=patch --resource=secrets --resource-name=${name}`);
      await kubectl(`create rolebinding ${name} --role=${name} --serviceaccount=default:${name}`);
    };
  };

  test.each(ENGINES)('%s: a resource is created, updated and deleted', async (engine) => {
    const resource = new Resource(engine);
    await (await connect(resource, engine))();
    const configuration = `${ONE}
      variable "name" {}
      output "name" { value = "\${var.name}\\n" }
      output "big" { value = 9007199254740993 }
      output "map" { value = { list = ["<a>", true], none = [] } }
      output "password" {
        value     = upper("hunter2")
        sensitive = true
      }`;
    const variables = { 'tfvars/0_a.tfvars': 'name = "first"', 'tfvars/1_b.tfvars.json': '{"name": "last"}' };
    await resource.setUp(configuration, variables);
    const printed = [];
    for (const task of ['init', 'plan', 'apply']) printed.push(await resource.task(task));

    expect(await dataOf(engine)).toEqual({
      name: 'last\n',
      big: '9007199254740993',
      map: '{\n  "list": [\n    "<a>",\n    true\n  ],\n  "none": []\n}',
      password: 'HUNTER2',
    });
    expect(printed.join()).not.toContain('HUNTER2');
    const logs = resource.logs();
    expect(logs.map((name) => name.replace(/[\w-]{36}/, 'UID'))).toEqual(
      ['apply', 'init', 'plan'].map((task) => `${task}.0.UID.out`),
    );
    expect(resource.read(resource.at(logs[0]))).toBe(`${printed[2]}\n`);
    expect(statSync(resource.path(resource.at('main/tfplan'))).uid).toBe(2000);
    const json = await resource.ok(['show', 'default/network/latest', '--format', 'json']);
    expect(JSON.parse(json).resource_changes[0].address).toBe('terraform_data.a');

    // The second generation changes nothing but which outputs are wanted.
    await resource.setUp(configuration, variables);
    await resource.task('plan', { TFBATON_SKIP_EMPTY: 'true' });
    await resource.task('apply', { TFO_OUTPUTS_TO_INCLUDE: 'name,big', TFO_OUTPUTS_TO_OMIT: 'big,map' });
    expect(await dataOf(engine)).toEqual({ name: 'last\n' });

    await resource.setUp(configuration, variables);
    for (const task of ['init-delete', 'plan-delete', 'apply-delete']) await resource.task(task);
    expect(resource.resources()).toEqual([]);
    expect(resource.logs().map((name) => name.split('.')[1])).toEqual(['10', '10', '10']);
    expect(await dataOf(engine)).toEqual({ name: 'last\n' });
    expect(await resource.statuses()).toEqual(['applied', 'applied', 'applied']);
  });

  test('a rerun mends a Secret that was refused, applies nothing again, and works on an encrypted store', async () => {
    const resource = new Resource();
    const allow = await connect(resource, 'mended');
    await resource.exec(`${tools.age}-keygen`, ['-o', 'key']);
    const [recipient] = /age1\w+/.exec(resource.read('key'));
    await resource.setUp(`resource "terraform_data" "a" {
        provisioner "local-exec" { command = "echo ran >> ${resource.path('runs')}" }
      }
      output "word" { value = "hello" }`);
    await resource.task('plan', { TFBATON_ENCRYPT_TO: recipient });
    const key = { TFBATON_IDENTITY: resource.path('key') };
    expect(await resource.task('apply', key, 69)).toMatch(/403.*policyRules.*itself is applied/);
    await allow();
    expect(await resource.task('apply', key)).toContain('already applied');
    expect([resource.read('runs'), await dataOf('mended')]).toEqual(['ran\n', { word: 'hello' }]);
  });
});

suite('task pods', ['tofu', 'other-uids'], () => {
  test('apply takes the plan of its own generation and workflow, and no other', async () => {
    const resource = new Resource();
    await resource.setUp(ONE);
    await resource.task('plan');
    expect(await resource.task('apply-delete', {}, 77)).toContain('made for apply');
    await resource.setUp(TWO);
    expect(await resource.task('apply', {}, 66)).toContain('no plan');

    await resource.task('plan');
    await resource.task('postplan', { script: 'tofu plan -target=terraform_data.a -out=tfplan' });
    expect(await resource.task('apply', {}, 77)).toContain('no longer the plan');

    await resource.task('plan');
    await resource.task('plan', { TFBATON_HOOK: 'post-plan=false' }, 1);
    await resource.task('apply', {}, 66);
    expect(resource.resources()).toEqual([]);
  });

  test('cleanupDisk bounds the store, and a module beside the main one travels', async () => {
    const resource = new Resource();
    resource.podEnv = { TFO_CLEANUP_DISK: 'true' };
    const calling = 'module "beside" { source = "../beside" }';
    for (const module of ['', TWO, ONE]) {
      if (resource.generation > 0) resource.remove('volume/generations');
      await resource.setUp(calling, { 'beside/main.tf': module });
      await resource.task('plan');
    }
    await resource.task('apply');
    expect(resource.resources()).toEqual(['terraform_data.a']);
    expect(await resource.statuses()).toEqual(['applied']);
    expect(resource.read(resource.at(resource.logs()[1]))).toContain('Stored default/network/');
  });

  test("custom scripts and built-in tasks can be mixed, and a script's plan is applied once too", async () => {
    const resource = new Resource();
    await resource.setUp(ONE, { 'main/backend_override.tf': 'terraform {\n backend "local" {}\n}' });
    await resource.task('init', {
      script: `tofu init -backend-config=path=${resource.path('state/terraform.tfstate')}`,
    });
    await resource.task('plan', { script: 'export TF_CLI_ARGS_plan=-compact-warnings; tfbaton task' });
    expect(resource.logs()).toHaveLength(2);
    expect(await resource.task('postplan', { script: 'tfbaton show latest' })).toContain('terraform_data.a');
    await resource.task('apply', { script: 'tofu apply tfplan' });
    expect(resource.resources()).toEqual(['terraform_data.a']);

    await resource.setUp(TWO);
    await resource.task('init');
    await resource.task('plan', { script: 'tofu plan -out tfplan' });
    await resource.task('apply');
    expect(await resource.task('apply')).toContain('already applied');
    expect(resource.resources()).toEqual(['terraform_data.a', 'terraform_data.b']);
  });

  test('a script comes from the add-ons, a ConfigMap or a URL, in that order, and runs in bash', async () => {
    const resource = new Resource();
    await resource.setUp(ONE);
    const server = createServer(({ url, headers }, response) =>
      response.writeHead(url.startsWith('/task.sh') ? 200 : 404).end(`echo from the URL: ${headers.authorization}`),
    ).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => void server.close());
    const origin = `http://a:b%40@127.0.0.1:${server.address().port}`;
    resource.write({ 'mounts/config-map-source/key': 'echo from the ConfigMap' });
    const url = { TFO_TASK_EXEC_INLINE_SOURCE_FILE: '', TFO_TASK_EXEC_URL_SOURCE: `${origin}/task.sh` };
    const configMap = { ...url, TFO_TASK_EXEC_CONFIGMAP_SOURCE_KEY: 'key' };
    const script = 'echo one; echo two > /dev/stderr; [[ -f main.tf ]] && exit 3';

    const inline = { ...configMap, script, TFO_TASK_EXEC_INLINE_SOURCE_FILE: 'inline-init.sh' };
    expect(await resource.task('init', inline, 3)).toContain('one\ntwo\n');
    expect(resource.read(resource.at(resource.logs()[0]))).toMatch(/one\ntwo\n.*status 3/);
    expect(await resource.task('init', configMap)).toContain('from the ConfigMap');
    expect(await resource.task('init', url)).toContain(`from the URL: Basic ${btoa('a:b@')}`);
    const absent = await resource.task('init', { ...url, TFO_TASK_EXEC_URL_SOURCE: `${origin}/gone?token=t0ken` }, 69);
    expect(absent).toContain('404');
    expect(absent).not.toMatch(/t0ken|a:b/);
    await resource.task('init', { TFO_TASK_EXEC_INLINE_SOURCE_FILE: 'absent.sh' }, 64);
    await resource.task('preplan', {}, 64);
  });

  test('SSH keys become private files that are not on the volume', async () => {
    const resource = new Resource();
    resource.write({ 'mounts/ssh/..data/config': 'Host git', 'mounts/ssh/..data/git': 'key' });
    for (const name of ['config', 'git']) symlinkSync(`..data/${name}`, resource.path('mounts/ssh', name));
    await resource.setUp(ONE);
    const script = 'cd ~/.ssh; stat -c "%n %a" . *; cat git';
    expect(await resource.task('init', { script })).toContain('. 700\nconfig 600\ngit 600\nkey');
    expect(lstatSync(resource.path('volume/.ssh')).isSymbolicLink()).toBe(true);
    // The next pod finds the link, but has a new /tmp.
    resource.remove('tmp/.ssh');
    expect(await resource.task('init', { script })).toContain('git 600');
  });

  test.each([
    ['the built-in apply', undefined],
    ["a script's apply", 'tofu apply tfplan'],
  ])('SIGTERM stops %s with its state saved', async (_, script) => {
    const resource = new Resource();
    await resource.setUp(`${ONE}
      resource "terraform_data" "slow" {
        depends_on = [terraform_data.a]
        provisioner "local-exec" { command = "touch ${resource.path('started')}; exec sleep 600" }
      }`);
    await resource.task('plan');
    const pod = resource.pod('apply', { script });
    await until(() => resource.exists('started'));
    pod.kill('SIGTERM');
    const { exitCode, stdout } = await pod;
    expect(exitCode, stdout).toBe(143);
    expect(stdout).toContain('Gracefully shutting down');
    expect(resource.resources()).toContain('terraform_data.a');
    expect(resource.files('state').filter((name) => name.includes('lock'))).toEqual([]);
  });
});
