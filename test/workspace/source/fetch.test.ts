import { mkdirSync, symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Sandbox, until } from '../../support/sandbox.ts';
import { suite } from '../../support/tools.ts';
import { basic, serveGit } from './git-server.ts';
import { serveSsh } from './ssh-server.ts';

const TOKEN = 'tok-5ecret-value';

/** A sandbox whose `repo` is a repository with a stack in `stack/`. */
function withRepository() {
  const box = new Sandbox().stack();
  box.write({ 'repo/stack/backend.tf': box.read('stack/backend.tf'), 'repo/stack/main.tf': box.read('stack/main.tf') });
  const commit = box.commit('repo');
  const init = (url, ...args) => ['init', 'stack', '--git-url', url, '--checkout-dir', 'checkout', ...args];
  return { box, commit, init, head: () => box.git('checkout', 'rev-parse', 'HEAD') };
}

suite('fetching the source', ['tofu'], () => {
  test('a plan from a private repository is applied with no git, and the token is nowhere', async () => {
    const { box, commit } = withRepository();
    const server = await serveGit(box.root, { authorization: basic('x-access-token', TOKEN) });
    box.write({
      'bin/git': `#!/bin/sh\necho "$@" >> ${box.path('arguments')}\nPATH=/usr/bin:/bin exec git "$@"\n`,
      'home/.gitconfig': '[credential]\nhelper = store\n',
    });
    const hook = `post-init=env > ${box.path('hook-env')}`;
    const args = ['plan', 'stack', '--git-url', `${server.url}/repo`, '--log-level', 'debug', '--hook', hook];
    const planned = await box.run(args, { env: { TFBATON_GIT_TOKEN: TOKEN, GIT_TRACE_CURL: '1' } });
    expect(planned.exitCode, planned.stderr).toBe(0);
    expect(planned.stdout).toMatch(/^repo-stack-/);
    expect(box.read('arguments')).toContain('--depth=1');

    const workspace = await box.ok(['get', planned.stdout, 'workspace']);
    expect(workspace).toContain('terraform_data');
    const everything = [planned.stderr, workspace, ...box.files('.').map((file) => box.read(file))].join();
    expect(everything).not.toContain(TOKEN);
    expect(everything).not.toContain(basic('x-access-token', TOKEN).slice(6));

    const [, checkout] = / into (.*)/.exec(planned.stderr);
    box.remove(checkout);
    box.remove('bin/git');
    await box.ok(['apply', planned.stdout, '--expect-commit', commit], { env: { PATH: box.path('bin') } });
    expect(box.resources()).toEqual(['terraform_data.a']);

    // What apply restored is known as ours, and the folder does not depend on the ref.
    const again = await box.run([...args, '--git-ref', 'main'], { env: { TFBATON_GIT_TOKEN: TOKEN } });
    expect(again.exitCode, again.stderr).toBe(0);
    expect(again.stderr).toContain(`into ${checkout}\n`);
  });

  test('a ref is a branch, a tag, a full name or a commit, and only its commit is fetched', async () => {
    const { box, commit: first, init, head } = withRepository();
    const tagged = box.commit('repo');
    box.git('repo', 'tag', '--annotate', '--message', 'One', 'v1');
    const branched = box.commit('repo');
    box.git('repo', 'branch', 'feature/x');
    box.git('repo', 'update-ref', 'refs/pull/7/head', tagged);
    const newest = box.commit('repo');
    const url = `${(await serveGit(box.root)).url}/repo`;
    const refs = { HEAD: newest, 'feature/x': branched, v1: tagged, 'refs/pull/7/head': tagged, [tagged]: tagged };
    for (const [ref, commit] of Object.entries(refs)) {
      await box.ok(init(url, '--git-ref', ref));
      expect(box.git('checkout', 'rev-list', 'HEAD'), ref).toBe(commit);
    }
    await box.ok(init(url, '--git-ref', first.slice(0, 8)));
    expect(head()).toBe(first);
    // The older protocol hands out no commit by its hash.
    box.write({ 'home/.gitconfig': '[protocol]\nversion = 0\n' });
    await box.ok(init('repo', '--git-ref', first));
    expect(head()).toBe(first);
    for (const ref of ['mian', 'f'.repeat(40)]) await box.fails(init(url, '--git-ref', ref), 64, 'no-such-git-ref');
  });

  test.each([
    ['a Secret', basic('ada', TOKEN), { 'secret/username': 'ada\n', 'secret/password': `${TOKEN}\r\n` }],
    ['a bearer token', `Bearer ${TOKEN}`, { 'secret/bearerToken': TOKEN }],
    ['a token file', basic('x-access-token', TOKEN), { token: `\ufeff${TOKEN}\n` }],
    ['the URL', basic('ada', `${TOKEN}/@`), {}, `ada:${TOKEN}%2F%40@`],
    ["the URL's user alone", basic(TOKEN, ''), {}, `${TOKEN}@`],
  ])('credentials come from %s', async (_, authorization, files, userInfo = '') => {
    const { box, commit, init, head } = withRepository();
    const url = `${(await serveGit(box.root, { authorization })).url}/repo`;
    box.write(files);
    const flags = files.token ? ['--git-token-file=token'] : userInfo ? [] : ['--git-secret-dir=secret'];
    const { exitCode, stderr } = await box.run(init(url.replace('//', `//${userInfo}`), ...flags));
    expect(exitCode, stderr).toBe(0);
    expect(head()).toBe(commit);
    expect(box.git('checkout', 'config', 'remote.origin.url')).toBe(url);
    expect(stderr + box.files('checkout').map((file) => box.read(`checkout/${file}`))).not.toContain(TOKEN);
  });

  test("HTTPS trusts the Secret's CA, and no unknown one", async () => {
    const { box, commit, init, head } = withRepository();
    mkdirSync(box.path('secret'));
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1 -keyout key';
    await box.exec('openssl', `${request} -addext subjectAltName=IP:127.0.0.1 -out secret/ca.crt`.split(' '));
    const { url } = await serveGit(box.root, { tls: { key: box.read('key'), cert: box.read('secret/ca.crt') } });
    await box.fails(init(`${url}/repo`), 69, 'git-failed');
    await box.ok(init(`${url}/repo`, '--git-secret-dir', 'secret'));
    expect(head()).toBe(commit);
  });

  test.each(['password', 'bearerToken'])('a %s does not follow a redirect to another server', async (key) => {
    const { box, init } = withRepository();
    const other = await serveGit(box.root, { authorization: 'never' });
    const intercept = (request, response) => response.writeHead(302, { Location: other.url + request.url }).end();
    const { url, seen } = await serveGit(box.root, { intercept });
    box.write({ [`secret/${key}`]: TOKEN });
    await box.fails(init(`${url}/repo`, '--git-secret-dir', 'secret'), 69, 'git-failed');
    expect(seen).toHaveLength(1);
    expect(other.seen.filter(Boolean)).toEqual([]);
  });

  test('submodules come with the same credentials, when asked for', async () => {
    const { box, init } = withRepository();
    box.write({ 'shared/note': 'shared' }).commit('shared');
    box.git('repo', '-c', 'protocol.file.allow=always', 'submodule', '--quiet', 'add', '../shared', 'shared');
    box.commit('repo');
    const { url } = await serveGit(box.root, { authorization: basic('x-access-token', TOKEN) });
    await box.ok(init(`${url}/repo`, '--git-submodules'), { env: { TFBATON_GIT_TOKEN: TOKEN } });
    expect(box.read('checkout/shared/note')).toBe('shared');
  });

  test('an earlier checkout is replaced but for its state, and any other folder is left alone', async () => {
    const { box, init } = withRepository();
    box.write({ 'checkout/notes': 'mine' });
    await box.fails(init('repo'), 64, 'checkout-not-ours');
    await box.fails(['init', 'stack', '--git-url', 'repo', '--checkout-dir', 'repo'], 64, 'checkout-not-ours');
    expect(box.files('checkout')).toEqual(['notes']);

    box.remove('checkout/notes');
    mkdirSync(box.path('checkout/lost+found'));
    await box.ok(init('repo'));
    box.write({ 'checkout/stack/stale.tf': 'broken {', 'checkout/stack/errored.tfstate': '{}', 'outside/kept': '' });
    symlinkSync(box.path('outside'), box.path('checkout/link'));
    await box.ok(init('repo'));
    expect(box.git('checkout', 'status', '--short')).toBe('?? stack/.terraform/\n?? stack/errored.tfstate');
    expect(box.exists('outside/kept')).toBe(true);
    expect(await box.fails(init('repo', '--store', 'checkout/plans'), 64, 'invalid-source')).toContain('the store');
    box.write({ 'repo/stack/tfbaton.yaml': 'store: plans' }).commit('repo');
    await box.fails(init('repo'), 64, 'invalid-source', { env: { TFBATON_STORE: '' } });
  });

  test('run refuses to leave local state in a checkout', async () => {
    const { box } = withRepository();
    box.remove('repo/stack/backend.tf');
    box.commit('repo');
    await box.fails(['run', 'stack', '--git-url', 'repo', '--auto-approve'], 77, 'local-state');
  });

  test('a checkout has one user at a time, and SIGTERM ends a fetch that hangs', async () => {
    const { box, init } = withRepository();
    const { url, seen } = await serveGit(box.root, { intercept: () => true });
    const hanging = box.run(init(`${url}/repo`));
    await until(() => seen.length > 0);
    await box.fails(init('repo'), 69, 'checkout-busy');
    hanging.kill('SIGTERM');
    expect((await hanging).exitCode).toBe(143);
    await box.ok(init('repo'));
  });

  test('bad input is named, and never repeated where it may be a secret', async () => {
    const { box, init } = withRepository();
    symlinkSync(box.path('stack'), box.path('repo/link'));
    box.commit('repo');
    const { url } = await serveGit(box.root, { authorization: 'another' });
    const cases = [
      [init(`${url.replace('//', `//ada:${TOKEN}@`)}/repo`), 69, 'git-failed', 'credentials'],
      [init(`${url.replace('//', `//ada:${TOKEN}/x@`)}/repo`), 64, 'invalid-source', 'percent-encoded'],
      [init('ext::helper'), 64, 'invalid-source', '--git-url'],
      [init('repo', '--git-ref=--all'), 64, 'invalid-option', '--git-ref'],
      [init('repo', '--git-token-file', TOKEN), 64, 'invalid-source', '--git-token-file'],
      [init('repo', '--git-secret-dir', 'absent'), 64, 'invalid-source', '--git-secret-dir'],
      [['init', 'stack', '--git-ref', 'main'], 64, 'invalid-source', '--git-ref needs --git-url'],
      [['init', '../stack', '--git-url', 'repo'], 64, 'invalid-source', 'inside the repository'],
      [['init', 'link', '--git-url', 'repo'], 64, 'invalid-source', 'inside the repository'],
      [['init', 'stak', '--git-url', 'repo'], 64, 'no-configuration', 'no folder stak'],
    ];
    for (const [args, status, code, words] of cases) {
      const message = await box.fails(args, status, code);
      expect(message).toContain(words);
      expect(message).not.toContain(TOKEN);
    }
    await box.fails(init('repo'), 69, 'git-not-found', { env: { PATH: box.path('bin') } });
  });
});

suite('fetching over SSH', ['tofu', 'sshd', 'namespaces'], () => {
  const env = { GIT_SSH_COMMAND: 'ssh -F /dev/null' };

  test("a Secret's key is used, is gone before hooks run, and needs the right host key", async () => {
    const { box, commit, init, head } = withRepository();
    const url = `${await serveSsh(box)}/repo`;
    const hook = '--hook=pre-init=! grep -r "PRIVATE KEY" "$TMPDIR"';
    await box.ok(init(url, '--git-secret-dir=secret', hook), { env });
    expect(head()).toBe(commit);
    expect(box.git('checkout', 'config', 'remote.origin.url')).toBe(url.replace('git@', ''));

    box.write({ other_hosts: `${box.read('secret/known_hosts').split(' ')[0]} ${box.read('ssh/user.pub')}` });
    const flags = ['--git-ssh-key=secret/identity', '--git-known-hosts=other_hosts'];
    expect(await box.fails(init(url, ...flags), 69, 'git-failed', { env })).toContain('host key');
  });

  test("the Secret's password is the key's passphrase", async () => {
    const { box, commit, init, head } = withRepository();
    const args = init(`${await serveSsh(box, TOKEN)}/repo`, '--git-secret-dir=secret');
    await box.fails(args, 69, 'git-failed', { env });
    box.write({ 'secret/password': TOKEN });
    await box.ok(args, { env });
    expect(head()).toBe(commit);
  });
});
