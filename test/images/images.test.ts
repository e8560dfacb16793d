import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { podVariables } from '../integrations/terraform-operator/resource.ts';
import { useApiServer } from '../support/api-server.ts';
import { PROJECT, Sandbox, until } from '../support/sandbox.ts';
import { basic, serveGit } from '../workspace/source/git-server.ts';
import { serveSsh } from '../workspace/source/ssh-server.ts';
import { images, runContainer } from './container.ts';

const STACK = `terraform {
    backend "local" { path = "/store/state/terraform.tfstate" }
  }
  resource "terraform_data" "a" {}
  output "word" { value = "hello" }`;
const STATE = 'volume/state/terraform.tfstate';

/** A repository, and a volume as Kubernetes prepares it for `fsGroup: 65532`. */
async function cluster(configuration = '') {
  const box = new Sandbox();
  box.write({ 'repo/stack/main.tf': `${STACK}\n${configuration}` }).commit('repo');
  await box.exec('install', ['-d', '-m', '2770', '-g', '65532', 'volume', 'volume/state']);
  return box;
}

async function succeeds(container) {
  const { exitCode, stdout, stderr } = await container;
  expect(exitCode, stdout + stderr).toBe(0);
  return stdout;
}

const planFrom = (url, ...flags) => ['plan', 'stack', '--git-url', url, '--store=/store/plans', ...flags];
const ON_VOLUME = { volumes: { '/store': 'volume' } };
const WITH_SECRET = { volumes: { '/store': 'volume', '/secret': 'secret' } };

test.each([
  ['opentofu', '65532', ['tofu']],
  ['base', '65532', []],
  ['terraform', '65532', ['terraform']],
  ['terraform-operator', '2000', ['terraform']],
])('tfbaton:%s has a numeric user that exists, one engine at most, and no Node', (tag, uid, engines) => {
  const { root, config } = images[tag];
  const has = (program) => ['usr/bin', 'usr/local/bin'].some((folder) => existsSync(join(root, folder, program)));
  expect(config.User).toBe(`${uid}:${uid}`);
  expect(readFileSync(join(root, 'etc/passwd'), 'utf8')).toContain(`:x:${uid}:${uid}:`);
  expect(config.Entrypoint).toEqual(['/usr/bin/tini', '--', '/usr/local/bin/tfbaton']);
  expect(['tofu', 'terraform', 'node'].filter(has)).toEqual(engines);
  expect(readFileSync(join(root, 'etc/ssl/certs/ca-certificates.crt'), 'utf8')).toContain('BEGIN CERTIFICATE');
});

test("the main image adds few layers, and its Node is one that package.json's engines allow", () => {
  expect(images.opentofu.layers).toBeLessThanOrEqual(4);
  const [, major] = /NODE_VERSION=(\d+)/.exec(readFileSync(join(PROJECT, 'Dockerfile'), 'utf8'));
  const [, least] = /^>=(\d+)/.exec(JSON.parse(readFileSync(join(PROJECT, 'package.json'), 'utf8')).engines.node);
  expect(Number(major)).toBeGreaterThanOrEqual(Number(least));
});

test.each(['opentofu', 'terraform'])(
  'tfbaton:%s plans and applies in containers that share only a volume',
  async (tag) => {
    const box = await cluster();
    const server = await serveGit(box.root, { authorization: basic('ada', 'pa55word') });
    box.write({ 'secret/username': 'ada', 'secret/password': 'pa55word' });
    const hook = '--hook=pre-plan=git log --oneline && ! touch "$HOME/file"';
    const flags = ['--git-secret-dir=/secret', '--checkout-dir=/workspace', hook];
    const ref = await succeeds(runContainer(box, tag, planFrom(`${server.url}/repo`, ...flags), WITH_SECRET));
    server.close();
    await succeeds(
      runContainer(box, tag, ['apply', ref, '--store=/store/plans'], { ...ON_VOLUME, user: '48213:65532' }),
    );
    expect(box.resources(STATE)).toEqual(['terraform_data.a']);
  },
);

test('a uid with no passwd entry fetches over SSH', async () => {
  const box = await cluster();
  const args = planFrom(`${await serveSsh(box)}/repo`, '--git-secret-dir=/secret');
  await box.exec('chmod', ['0440', 'secret/identity']);
  await box.exec('chgrp', ['65532', 'secret/identity']);
  const ref = await succeeds(runContainer(box, 'opentofu', args, { ...WITH_SECRET, user: '48213:65532' }));
  expect(ref).toMatch(/^repo-stack-/);
});

test('PID 1 reaps orphans, and SIGTERM stops an apply with its state saved', async () => {
  const box = await cluster(`resource "terraform_data" "slow" {
    depends_on = [terraform_data.a]
    provisioner "local-exec" { command = "cat /proc/[0-9]*/stat > /store/p; mv /store/p /store/processes; exec sleep 600" }
  }`);
  const { url } = await serveGit(box.root);
  const ref = await succeeds(runContainer(box, 'opentofu', planFrom(`${url}/repo`), ON_VOLUME));
  const args = ['apply', ref, '--store=/store/plans', '--hook=pre-apply=(true &) | cat'];
  const container = runContainer(box, 'opentofu', args, ON_VOLUME);
  await until(() => box.exists('volume/processes'));
  container.terminate();
  const { exitCode, stderr } = await container;
  expect(exitCode, stderr).toBe(143);
  expect(box.read('volume/processes')).toMatch(/^1 \(tini\) /);
  expect(box.read('volume/processes')).not.toContain(') Z ');
  expect(box.resources(STATE)).toContain('terraform_data.a');
});

describe('tfbaton:terraform-operator', () => {
  const api = useApiServer();

  test('with no arguments, it does the tasks, fills the Secret, and has the tools that scripts expect', async () => {
    const box = new Sandbox();
    const home = '/home/tfo-runner';
    await api.kubectl(['create', 'secret', 'generic', 'outputs']);
    box.write({
      'volume/generations/1/main/main.tf': STACK.replace('/store', home),
      'volume/scripts/main-module-addons/tools.sh':
        'whoami; kubectl version --client -o json | jq -r .clientVersion.major',
      'account/token': api.token,
      'account/ca.crt': box.read(api.caFile),
    });
    mkdirSync(box.path('volume/generations/1/tfvars'));
    await box.exec('chown', ['-R', '2000:2000', 'volume']);
    const volumes = { [home]: 'volume', '/run/secrets/kubernetes.io/serviceaccount': 'account' };
    const task = (name, more) => {
      const env = {
        ...podVariables(name, 1, home, `${home}/scripts`),
        KUBERNETES_SERVICE_HOST: '127.0.0.1',
        KUBERNETES_SERVICE_PORT: new URL(api.url).port,
        TFO_SAVE_OUTPUTS: 'true',
        TFO_OUTPUTS_SECRET_NAME: 'outputs',
        ...more,
      };
      return succeeds(runContainer(box, 'terraform-operator', undefined, { env, volumes }));
    };
    for (const name of ['init', 'plan', 'apply']) await task(name);
    expect(box.resources(STATE)).toEqual(['terraform_data.a']);
    expect(atob((await api.kubectl(['get', 'secret', 'outputs', '-o=jsonpath={.data.word}'])).stdout)).toBe('hello');
    expect(await task('postapply', { TFO_TASK_EXEC_INLINE_SOURCE_FILE: 'tools.sh' })).toMatch(/\ntfo-runner\n1$/);
  });
});
