import { freePort } from '../../../scripts/server.js';
import { until } from '../../support/sandbox.ts';
import { tools } from '../../support/tools.ts';

/**
 * Starts a real sshd on loopback, where the user `git` logs in with the key `secret/identity`. Its host key is in
 * `secret/known_hosts`. Returns the URL of the sandbox's folder.
 */
export async function serveSsh(box, passphrase = '') {
  const port = await freePort();
  box.write({
    'ssh/passwd': `git:x:0:0::${box.path('home')}:/bin/sh\nsshd:x:65534:65534::/:/bin/false\n`,
    'ssh/config': `ListenAddress 127.0.0.1:${port}
      HostKey ${box.path('ssh/host')}
      AuthorizedKeysFile ${box.path('ssh/user.pub')}
      StrictModes no
      PidFile none\n`,
  });
  await box.exec('ssh-keygen', ['-t', 'ed25519', '-N', '', '-f', 'ssh/host']);
  await box.exec('ssh-keygen', ['-t', 'ed25519', '-N', passphrase, '-f', 'ssh/user']);
  // As in a mounted Secret, others can read the key, and it has lost its last newline.
  box.write({
    'secret/identity': box.read('ssh/user').trim(),
    'secret/known_hosts': `[127.0.0.1]:${port} ${box.read('ssh/host.pub')}`,
  });
  // The machine has neither user, nor the empty folder that sshd confines itself to, so it gets its own.
  const prepare = 'mount --bind ssh/passwd /etc/passwd && mount -t tmpfs none /var && mkdir -m 755 /var/empty';
  const start = `${prepare} && exec "$0" -D -e -f ssh/config 2> ssh/log`;
  const server = box.exec('unshare', ['--mount', 'sh', '-c', start, tools.sshd]);
  await until(() => {
    const log = box.exists('ssh/log') ? box.read('ssh/log') : '';
    if (server.exitCode !== null) throw new Error(`sshd did not start: ${log}`);
    return log.includes('Server listening');
  });
  return `ssh://git@127.0.0.1:${port}${box.root}`;
}
