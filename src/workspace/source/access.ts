import { writeFileSync } from 'node:fs';
import { BatonError } from '../../base/errors.ts';
import type { Run } from '../../runtime/run.ts';
import type { GitSettings } from '../run-git.ts';
import type { Credentials } from './credentials.ts';
import type { Remote } from './remote.ts';

/** How git gets at a remote. */
export interface Access extends GitSettings {
  /** Private copies of credentials, to be removed once git is done. */
  files: string[];
}

const HELPER = `!f() { [ "$1" != get ] || printf 'username=%s\\npassword=%s\\n' "$TFBATON_GIT_USER" "$TFBATON_GIT_PASSWORD"; }; f`;
const ASKPASS = `#!/bin/sh\nprintf '%s\\n' "$TFBATON_GIT_PASSWORD"\n`;
const STALL_SECONDS = 60;

export function accessTo(run: Run, remote: Remote, credentials: Credentials): Access {
  const access: Access = { config: [], env: {}, files: [] };
  if (remote.transport === 'http') overHttp(run, access, remote, credentials);
  if (remote.transport === 'ssh') overSsh(run, access, credentials);
  return access;
}

function overHttp(run: Run, access: Access, remote: Remote, credentials: Credentials): void {
  const { config, env } = access;
  const { origin, protocol, hostname } = new URL(remote.url);
  const { token, bearerToken, certificates } = credentials;
  const username = credentials.username ?? remote.username;
  const password = token ?? credentials.password ?? remote.password;
  if ([username, password, bearerToken].some((value) => /\p{Cc}/u.test(value ?? '')))
    throw new BatonError(
      'invalid-source',
      'The git user name, password or token is more than one line. Give the value alone.',
    );
  if ((password ?? bearerToken) && protocol === 'http:' && !/^(localhost|127\.[\d.]+|\[::1\])$/.test(hostname))
    run.log.warn(`${origin} is not encrypted, so the network can read its credentials`);

  config.push(['http.lowSpeedLimit', '1'], ['http.lowSpeedTime', String(STALL_SECONDS)]);
  if (certificates) env.GIT_SSL_CAINFO = privateCopy(run, access, 'ca.crt', certificates);
  if (bearerToken && !token) {
    // After a redirect, git would send the header to the new host too.
    config.push(['http.followRedirects', 'false']);
    config.push([`http.${origin}/.extraHeader`, `Authorization: Bearer ${bearerToken}`]);
  } else if (username ?? password) {
    // The empty value drops the user's own helpers, which would save the password.
    if (password) config.push(['credential.helper', '']);
    config.push([`credential.${origin}.helper`, HELPER]);
    env.TFBATON_GIT_USER = username ?? 'x-access-token';
    env.TFBATON_GIT_PASSWORD = password ?? '';
  }
}

function overSsh(run: Run, access: Access, { sshKey, knownHosts, password }: Credentials): void {
  // With neither, the user's own agent, keys and ssh command are in charge.
  if (!sshKey && !knownHosts) return;
  const options = [
    'StrictHostKeyChecking=yes',
    'UpdateHostKeys=no',
    'PreferredAuthentications=publickey',
    `ConnectTimeout=${STALL_SECONDS}`,
    `ServerAliveInterval=${STALL_SECONDS / 3}`,
  ];
  // ssh refuses a key that others can read, as they can in a mounted Secret.
  if (sshKey) options.push('IdentitiesOnly=yes', `IdentityFile="${privateCopy(run, access, 'identity', sshKey)}"`);
  if (knownHosts) options.push(`UserKnownHostsFile="${privateCopy(run, access, 'known_hosts', knownHosts)}"`);
  if (sshKey && password) {
    options.push('NumberOfPasswordPrompts=1');
    access.env.SSH_ASKPASS = privateCopy(run, access, 'askpass', ASKPASS, 0o700);
    access.env.SSH_ASKPASS_REQUIRE = 'force';
    access.env.TFBATON_GIT_PASSWORD = password;
  } else {
    options.push('BatchMode=yes');
  }
  const quoted = options.map((option) => `-o '${option.replaceAll("'", "'\\''")}'`);
  access.env.GIT_SSH_COMMAND = [run.env.GIT_SSH_COMMAND || 'ssh', ...quoted].join(' ');
}

function privateCopy(run: Run, access: Access, name: string, content: string, mode = 0o600): string {
  const file = run.scratch.file(name);
  access.files.push(file);
  writeFileSync(file, `${content}\n`, { mode });
  return file;
}
