import { randomUUID } from 'node:crypto';
import { symlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, inject, onTestFailed, onTestFinished } from 'vitest';
import { MINIO } from '../../scripts/minio.js';
import { fromYaml, toYaml } from '../integrations/kubernetes/render/input.ts';
import { kubectlOf } from '../support/control-plane.ts';
import { Sandbox } from '../support/sandbox.ts';
import { StateBackend } from '../support/state-backend.ts';
import { tools } from '../support/tools.ts';
import { basic, serveGit } from '../workspace/source/git-server.ts';
import { fromManual } from './manual.ts';

export const IMAGE = 'localhost/tfbaton:test';
export const cluster = inject('cluster');
export const kubectl = kubectlOf(tools, cluster.kubeconfig);

/** Rewrites addresses on loopback to those by which a pod reaches them. */
export const forPods = (text) => text.replaceAll('127.0.0.1', '10.0.2.2');

/** Runs a script as root, with the node's /srv. */
export const onNode = async (script) => (await kubectl(['exec', 'shell', '--', 'sh', '-ec', script])).stdout;

/** Returns the first answer that is truthy. It asks seldom, since each question takes time from the node. */
export async function eventually(ask) {
  for (const end = Date.now() + 1_800_000; Date.now() < end; await sleep(4000)) {
    const answer = await ask();
    if (answer) return answer;
  }
  throw new Error(`Gave up waiting for ${ask}`);
}

/** How a pod's runner ended: `exitCode`, `reason` and `message`. */
export const endOf = (pod) => pod.status.containerStatuses?.[0].state.terminated;

/**
 * One test's namespace, which enforces the restricted level, with a private git repository and a state backend.
 * `box` is the user's machine: it has the clone, tfbaton and kubectl, and no engine.
 */
export class Namespace {
  name = `infra-${randomUUID().slice(0, 8)}`;
  box = new Sandbox({ engine: null, store: 's3' });

  /** The files are the repository's. The stack in `network` gets the backend. */
  static async create(files) {
    const made = new Namespace();
    const { box, name } = made;
    symlinkSync(tools.kubectl, box.path('bin/kubectl'));
    box.env.KUBECONFIG = cluster.kubeconfig;
    made.backend = await StateBackend.start();
    made.git = await serveGit(box.root, { authorization: basic('ada', 'pa55word') });
    made.publish({ 'network/backend.tf': forPods(made.backend.configuration), ...files });

    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await made.add({ kind: 'Namespace', metadata: { name, labels } });
    const keys = { AWS_ACCESS_KEY_ID: MINIO.accessKeyId, AWS_SECRET_ACCESS_KEY: MINIO.secretAccessKey };
    await made.add(
      { kind: 'Secret', metadata: { name: 'platform-git' }, stringData: { username: 'ada', password: 'pa55word' } },
      { kind: 'Secret', metadata: { name: 'plan-store' }, stringData: keys },
    );
    await eventually(async () => (await made.list('serviceaccounts')).length > 0);
    let story = '';
    onTestFinished(async ({ task }) => {
      if (task.result.state === 'fail') story = await made.story();
      await kubectl(['delete', 'namespace', name, '--wait=false']);
    });
    onTestFailed(() => console.error(story));
    return made;
  }

  publish(files) {
    this.box.write(Object.fromEntries(Object.entries(files).map(([path, text]) => [`platform/${path}`, text])));
    this.box.commit('platform');
  }

  /** Gives the user's machine the engine that the image has. */
  installEngine() {
    symlinkSync(tools.tofu, this.box.path('bin/tofu'));
  }

  /** The `planConfig` of the store that commands in `box` use too. */
  get s3() {
    return { storage: { s3: { url: forPods(this.box.env.TFBATON_STORE), secretRef: { name: 'plan-store' } } } };
  }

  async kubectl(args, options) {
    return (await kubectl(['--namespace', this.name, ...args], options)).stdout;
  }

  add(...objects) {
    const input = toYaml(...objects.map((object) => ({ apiVersion: 'v1', ...object })));
    return this.kubectl(['apply', '-f', '-'], { input });
  }

  async list(kind, ...flags) {
    return JSON.parse(await this.kubectl(['get', kind, '-o=json', '--sort-by=.metadata.creationTimestamp', ...flags]))
      .items;
  }

  /** Writes the manual's network.yaml, with this test's addresses and any further fields. */
  describe(spec = {}, pod = {}, file = 'network.yaml') {
    const [repository, resource] = fromYaml(fromManual('kubernetes.md', '# network.yaml'));
    for (const { metadata } of [repository, resource]) metadata.namespace = this.name;
    repository.spec.url = forPods(`${this.git.url}/platform`);
    Object.assign(resource.spec, spec, { runnerPodTemplate: { spec: { image: IMAGE, ...pod } } });
    this.box.write({ [`platform/${file}`]: toYaml(repository, resource) });
  }

  /** Runs commands in the clone, with this namespace in place of the manual's. */
  async shell(script, env) {
    const args = ['-euo', 'pipefail', '-c', script.replaceAll('-n infra ', `-n ${this.name} `)];
    return (await this.box.exec('bash', args, { cwd: 'platform', env, reject: true })).stdout;
  }

  /** Renders network.yaml and applies the result. Returns the workload, as `job.batch/NAME`. */
  start(flags = '') {
    return this.shell(`tfbaton k8s render network.yaml ${flags} | kubectl apply -o name -f - | tail -n 1`);
  }

  pods(job) {
    return this.list('pods', `--selector=job-name=${job.split('/')[1]}`);
  }

  logs(pod) {
    return this.kubectl(['logs', pod.metadata.name], { reject: false });
  }

  /** Waits for words in the log of a Job's first pod, and returns that pod. */
  untilLogged(job, words) {
    return eventually(async () => {
      const [pod] = await this.pods(job);
      if (pod && (await this.logs(pod)).includes(words)) return pod;
      if (pod && endOf(pod)) throw new Error(`${job} ended without saying "${words}".`);
    });
  }

  /** Waits for the Job controller's verdict: `Complete`, or the reason for failing. `ends` are those of its pods. */
  async finished(job) {
    const { type, reason } = await eventually(async () => {
      const { conditions = [] } = JSON.parse(await this.kubectl(['get', job, '-o=json'])).status;
      return conditions.find(({ type }) => type === 'Complete' || type === 'Failed');
    });
    const pods = await this.pods(job);
    return { verdict: type === 'Failed' ? reason : type, pods, ends: pods.map(endOf) };
  }

  /** Expects a Job to succeed with its first pod, and returns that pod's termination message and log. */
  async succeeded(job) {
    const { verdict, pods, ends } = await this.finished(job);
    expect({ verdict, ends }).toMatchObject({ verdict: 'Complete', ends: [{ exitCode: 0 }] });
    return { message: ends[0].message, log: await this.logs(pods[0]) };
  }

  /** What a reader needs to see why a test failed. */
  async story() {
    const parts = [await this.kubectl(['get', 'events', '--field-selector=reason!=MissingClusterDNS'])];
    for (const pod of await this.list('pods')) parts.push(pod.metadata.name, (await this.logs(pod)).slice(-3000));
    return parts.join('\n\n');
  }
}
