import { hostname, userInfo } from 'node:os';
import type { Environment } from '../base/variables.ts';
import type { Run } from './run.ts';

/** Who is acting, as far as the run can tell. It is a label for people, and proves nothing. */
export function actorOf({ env, host }: Run): { user: string; host: string } {
  const user = env.GITHUB_ACTOR || env.GITLAB_USER_LOGIN || env.USER || account()?.username || `uid-${host.uid}`;
  return { user, host: hostname() };
}

export function homeFolder(env: Readonly<Environment>): string | undefined {
  return env.HOME || account()?.homedir;
}

/** A pod's uid often has no passwd entry. */
function account(): { username: string; homedir: string } | undefined {
  try {
    return userInfo();
  } catch {
    return undefined;
  }
}
