import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { freePort } from '../../scripts/server.js';

/** Returns the function that runs kubectl as the administrator. It rejects on failure unless `reject` is false. */
export function kubectlOf(tools, kubeconfig) {
  const flags = ['--kubeconfig', kubeconfig, '--cache-dir', join(dirname(kubeconfig), 'cache')];
  return (args, options) => execa(tools.kubectl, [...flags, ...args], options);
}

/** Servers that keep their files and logs in one temporary folder, and end together. */
class Servers {
  folder = mkdtempSync(join(tmpdir(), 'api-server-'));
  running = [];

  file(name, content) {
    writeFileSync(join(this.folder, name), content);
    return join(this.folder, name);
  }

  /** The flags are a list of arguments, or values by name. */
  start(program, flags) {
    const args = Array.isArray(flags) ? flags : Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    const log = { file: this.file(`${this.running.length}.log`, ''), append: true };
    this.running.push(execa(program, args, { reject: false, buffer: false, stdio: ['ignore', log, log] }));
  }

  /** Waits for a command to succeed. Fails with a server's log if that server ends, or the newest's after `seconds`. */
  async untilSuccess(command, seconds) {
    for (const end = Date.now() + seconds * 1000; (await command({ reject: false })).failed; await sleep(seconds * 2)) {
      const dead = this.running.findIndex((server) => server.exitCode !== null);
      if (dead === -1 && Date.now() < end) continue;
      const log = join(this.folder, `${dead === -1 ? this.running.length - 1 : dead}.log`);
      throw new Error(`A server did not come up:\n${readFileSync(log, 'utf8').slice(-4000)}`);
    }
  }

  stop = async () => {
    for (const server of this.running) server.kill('SIGKILL');
    await Promise.all(this.running);
    rmSync(this.folder, { recursive: true, force: true });
  };
}

/** Starts etcd and kube-apiserver on loopback. `stop` also ends whatever is added to `servers` later. */
export async function startApiServer(tools, flags = {}) {
  const servers = new Servers();
  const [etcd, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  servers.start(tools.etcd, {
    'data-dir': join(servers.folder, 'etcd'),
    'listen-client-urls': etcd,
    'advertise-client-urls': etcd,
    'listen-peer-urls': peer,
    'initial-advertise-peer-urls': peer,
    'initial-cluster': `default=${peer}`,
  });
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const accountKey = servers.file('accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }));
  const [port, token] = [await freePort(), randomUUID()];
  servers.start(tools['kube-apiserver'], {
    'etcd-servers': etcd,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'secure-port': port,
    'endpoint-reconciler-type': 'none',
    'cert-dir': servers.folder,
    'token-auth-file': servers.file('tokens.csv', `${token},admin,admin,system:masters\n`),
    'authorization-mode': 'RBAC',
    'service-account-issuer': 'https://127.0.0.1',
    'service-account-key-file': accountKey,
    'service-account-signing-key-file': accountKey,
    'service-cluster-ip-range': '10.0.0.0/24',
    ...flags,
  });
  const url = `https://127.0.0.1:${port}`;
  const caFile = join(servers.folder, 'apiserver.crt');
  const kubeconfig = servers.file(
    'kubeconfig',
    JSON.stringify({
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'test', cluster: { server: url, 'certificate-authority': caFile } }],
      users: [{ name: 'admin', user: { token } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'admin' } }],
      'current-context': 'test',
    }),
  );
  try {
    await servers.untilSuccess((options) => kubectlOf(tools, kubeconfig)(['get', '--raw', '/readyz'], options), 150);
  } catch (error) {
    await servers.stop();
    throw error;
  }
  return { access: { url, token, caFile, kubeconfig, etcd }, servers, stop: servers.stop };
}
