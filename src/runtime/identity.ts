import { hostname, userInfo } from 'node:os';

/** Who is acting, as far as this process can tell. It is a label for people, and proves nothing. */
export function actor(): { user: string; host: string } {
  const { GITHUB_ACTOR, GITLAB_USER_LOGIN, USER } = process.env;
  return { user: GITHUB_ACTOR || GITLAB_USER_LOGIN || USER || account()?.username || uid(), host: hostname() };
}

export function homeFolder(): string | undefined {
  return process.env.HOME || account()?.homedir;
}

export function uid(): string {
  return `uid-${process.getuid?.() ?? 0}`;
}

/** A pod's uid often has no passwd entry. */
function account(): { username: string; homedir: string } | undefined {
  try {
    return userInfo();
  } catch {
    return undefined;
  }
}
