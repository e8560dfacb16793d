/**
 * What a git URL points to, without its scheme, user, port and `.git`, so that a repository's HTTPS and SSH addresses
 * agree. A local path is given to `locate`. Default stack names are made from this, so it must never change.
 */
export function repositoryIdentity(url: string, locate = (path: string): string => path): string {
  const place = url.replace(/^file:\/\//, '');
  const trimmed = (text: string): string => text.replace(/\/*(\.git)?\/*$/, '');
  const [, host, path] =
    /^[a-z+]+:\/\/(?:.*@)?([^/:]+)(?::\d+)?\/(.*)$/i.exec(place) ?? /^(?:[^/]*@)?([^/:]+):\/?(.*)$/.exec(place) ?? [];
  return host ? trimmed(`${host}/${path}`).toLowerCase() : trimmed(locate(place));
}

export function isSameRepository(first: string, second: string): boolean {
  return repositoryIdentity(first) === repositoryIdentity(second);
}
