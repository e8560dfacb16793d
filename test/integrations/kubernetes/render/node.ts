import { randomUUID } from 'node:crypto';
import { chmodSync, chownSync, mkdirSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { OFFLINE } from '../../../../scripts/tools.js';
import { PROJECT, Sandbox } from '../../../support/sandbox.ts';
import { tools } from '../../../support/tools.ts';
import { basic, serveGit } from '../../../workspace/source/git-server.ts';
import { podOf } from './input.ts';

export const NODE_NEEDS = ['tofu', 'namespaces', 'other-uids'];
export const GIT_TOKEN = 'git-5ecret-token';
/** `/world` stands for the cloud: all pods see it, and the state is there. */
export const BACKEND =
  'terraform {\n backend "local" {\n path = "/world/default.tfstate"\n workspace_dir = "/world"\n }\n}\n';

const quoted = (word) => `'${String(word).replaceAll("'", `'\\''`)}'`;

/**
 * Does a kubelet's part, since none can run in a test: it starts a pod's container from the pod's spec alone, as its
 * user, in a read-only root that has only the system's programs and the pod's own mounts.
 */
export class Node {
  box = new Sandbox();
  /** The data of Secrets and ConfigMaps, by `secret/NAME` and `configMap/NAME`. */
  data = { 'secret/platform-git': { username: 'git', password: GIT_TOKEN } };
  claims = new Set();
  /** The files of each service account, by its name, and what the kubelet and the image add to the environment. */
  accounts = {};
  env = {};
  /** More folders of the image, as `[from, to]`. */
  folders = [];
  engine = 'tofu';

  /** Commits the files to a private repository, and serves it. */
  async publish(files) {
    this.box.write(Object.fromEntries(Object.entries(files).map(([name, text]) => [`platform/${name}`, text])));
    const commit = this.box.commit('platform');
    this.git ??= await serveGit(this.box.root, { authorization: basic('git', GIT_TOKEN) });
    return { commit, url: `${this.git.url}/platform` };
  }

  /** Takes note of the claims and ConfigMaps among the manifests, and runs the last workload. */
  apply(manifests) {
    for (const { kind, metadata, data } of manifests) {
      if (kind === 'PersistentVolumeClaim') this.claims.add(metadata.name);
      if (kind === 'ConfigMap') this.data[`configMap/${metadata.name}`] = data;
    }
    return this.run(manifests.findLast(({ kind }) => kind.endsWith('Job')));
  }

  outputs(state = 'default.tfstate') {
    const { outputs } = JSON.parse(this.box.read(`world/${state}`));
    return Object.fromEntries(Object.entries(outputs).map(([name, { value }]) => [name, value]));
  }

  async run(workload) {
    const pod = podOf(workload);
    const [container] = pod.containers;
    const { runAsUser, runAsGroup, fsGroup } = { ...pod.securityContext, ...container.securityContext };
    const home = this.box.path('pods', randomUUID());
    const root = join(home, 'root');
    const shared = (folder) => {
      mkdirSync(folder, { recursive: true });
      chownSync(folder, 0, fsGroup);
      chmodSync(folder, 0o2770);
      return folder;
    };
    const mounts = container.volumeMounts.map(({ name, mountPath }) => {
      const volume = pod.volumes.find((candidate) => candidate.name === name);
      return [this.folderOf(volume, join(home, name), shared), mountPath];
    });
    const message = join(home, 'message');
    this.box.write({
      [message]: '',
      [join(root, 'dev/termination-log')]: '',
      [join(root, 'opt/bin', this.engine)]: '',
    });
    chmodSync(message, 0o666);
    const devices = ['/dev/null', '/dev/urandom'];
    for (const device of devices) this.box.write({ [join(root, device)]: '' });
    const account = this.accounts[pod.serviceAccountName ?? 'default'];
    const binds = [
      ...['/usr', '/bin', '/lib', '/etc', '/proc'].map((folder) => [folder, folder]),
      ...(this.box.exists('/lib64') ? [['/lib64', '/lib64']] : []),
      [dirname(dirname(realpathSync(process.execPath))), '/opt/node'],
      ...['bin', 'dist'].map((folder) => [join(PROJECT, folder), `/opt/tfbaton/${folder}`]),
      [shared(this.box.path('world')), '/world'],
      ...this.folders,
      ...(account ? [[account, '/var/run/secrets/kubernetes.io/serviceaccount']] : []),
      ...mounts,
    ];
    for (const [, target] of binds) mkdirSync(join(root, target), { recursive: true });
    binds.push(
      [tools[this.engine], `/opt/bin/${this.engine}`],
      [message, '/dev/termination-log'],
      ...devices.map((at) => [at, at]),
    );

    const script = [
      `mount --bind ${quoted(root)} ${quoted(root)}`,
      ...binds.map(([from, to]) => `mount --rbind ${quoted(from)} ${quoted(join(root, to))}`),
      container.securityContext.readOnlyRootFilesystem ? `mount -o remount,bind,ro ${quoted(root)}` : '',
      `exec chroot --userspec=${runAsUser}:${runAsGroup} --groups=${fsGroup} ${quoted(root)} env -i "$@"`,
    ];
    const env = this.environment(container, workload.metadata.namespace);
    const image = { ...OFFLINE, ...this.env, PATH: '/opt/node/bin:/opt/bin:/usr/bin:/bin' };
    const command = [
      ...Object.entries({ ...image, ...env }).map(([name, value]) => `${name}=${value}`),
      ...(container.command ?? ['node', '/opt/tfbaton/bin/tfbaton.js']),
      ...container.args.map((arg) => expand(arg, env)),
    ];
    const result = await this.box.exec('unshare', ['--mount', 'sh', '-ec', script.join('\n'), 'pod', ...command], {
      env: { PATH: process.env.PATH },
    });
    return { ...result, message: this.box.read(message) };
  }

  folderOf({ name, emptyDir, persistentVolumeClaim, ...projected }, fresh, shared) {
    if (emptyDir) return shared(fresh);
    if (persistentVolumeClaim) {
      const { claimName } = persistentVolumeClaim;
      if (!this.claims.has(claimName)) throw new Error(`The pod would wait for the claim ${claimName}`);
      return shared(this.box.path('claims', claimName));
    }
    const [[kind, source]] = Object.entries(projected);
    for (const [key, value] of Object.entries(this.lookUp(kind, { name: source.secretName ?? source.name }))) {
      this.box.write({ [join(fresh, key)]: value });
      chmodSync(join(fresh, key), source.defaultMode ?? 0o644);
    }
    return fresh;
  }

  lookUp(kind, { name, optional }) {
    const data = this.data[`${kind}/${name}`];
    if (!data && !optional) throw new Error(`The pod would wait for ${kind}/${name}`);
    return data ?? {};
  }

  environment({ envFrom = [], env }, namespace) {
    const values = {};
    for (const { prefix = '', ...source } of envFrom) {
      const [[field, reference]] = Object.entries(source);
      for (const [key, value] of Object.entries(this.lookUp(field.replace('Ref', ''), reference)))
        values[prefix + key] = value;
    }
    for (const { name, value, valueFrom } of env) {
      const [[field, reference] = []] = Object.entries(valueFrom ?? {});
      const found = !field
        ? expand(value, values)
        : field === 'fieldRef'
          ? { 'metadata.namespace': namespace }[reference.fieldPath]
          : this.lookUp(field.replace('KeyRef', ''), reference)[reference.key];
      if (found !== undefined) values[name] = found;
      else if (!reference.optional) throw new Error(`The pod would wait for the value of ${name}`);
    }
    return values;
  }
}

function expand(text, env) {
  return text.replace(/\$\$|\$\(([^)]*)\)/g, (whole, name) => (name === undefined ? '$' : (env[name] ?? whole)));
}
