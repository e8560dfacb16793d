import { expect, test } from 'vitest';
import { useGitea } from '../../support/gitea.ts';
import { change, putChanges } from '../../support/plan-json.ts';
import { Sandbox } from '../../support/sandbox.ts';
import { suite } from '../../support/tools.ts';

suite('comment, on a real Gitea', ['gitea', 'tofu'], () => {
  const gitea = useGitea();

  async function pullRequestOf(box) {
    const repository = await gitea.addRepository();
    box.commit('stack');
    box.git('stack', 'push', '--quiet', repository.remote, 'main');
    box.commit('stack');
    box.git('stack', 'push', '--quiet', repository.remote, 'main:topic');
    return repository.openPullRequest('topic');
  }

  test('one comment follows a stack through a failed plan, planned, approved, a failed apply and applied', async () => {
    const good =
      'resource "terraform_data" "a" {\n provisioner "local-exec" { command = "test -z \\"$FAIL$TFBATON_FORGE_TOKEN\\"" }\n}';
    const box = new Sandbox().stack('resource "broken', {
      'stack/tfbaton.yaml': 'stack: app\nhooks:\n  post-plan: test -z "$TFBATON_FORGE_TOKEN"\n',
    });
    const pull = await pullRequestOf(box);
    Object.assign(box.env, pull.env, { TFBATON_FORGE_TOKEN: await gitea.addUser('robot'), USER: 'planner' });
    const commentOn = async (ref) => {
      const result = await box.json(['comment', ref]);
      const ours = (await pull.comments()).filter(({ user }) => user.login === 'robot');
      expect(ours.map(({ html_url: url }) => url)).toEqual([result.url]);
      return { ...result, body: ours[0].body };
    };

    expect((await box.run(['plan', 'stack'])).exitCode).toBe(1);
    const first = await commentOn('app/latest');
    expect(first).toMatchObject({ action: 'created', ref: null, body: expect.stringContaining('Planning failed') });

    box.write({ 'stack/main.tf': good });
    let ref = await box.plan();
    const planned = await commentOn(ref);
    expect(planned).toMatchObject({ id: first.id, action: 'updated', status: 'ready' });
    expect(planned.body).toMatch(/### 1 to create.* in `app`.*UTC by planner`.*terraform_data\.a/s);
    expect((await commentOn(ref)).action).toBe('unchanged');

    await box.ok(['approve', ref, '--by', 'reviewer']);
    expect((await commentOn(ref)).body).toMatch(/\*\*Approved\*\*.*Approved by `reviewer`/s);
    await box.fails(['apply', ref], 1, 'engine-failed', { env: { FAIL: '1' } });
    expect((await commentOn(ref)).body).toContain('The apply failed');

    ref = await box.plan();
    await box.ok(['apply', ref], { env: { USER: 'applier' } });
    expect(await commentOn(ref)).toMatchObject({ id: first.id, body: expect.stringContaining('Applied by `applier`') });
  });

  test("a plan's text stays text, another's comment is left alone, and a token that cannot write is explained", async () => {
    const box = new Sandbox().stack();
    const pull = await pullRequestOf(box);
    const text = 'x`\n/close\n@owner #1 <img src=x> [a](b) </details>';
    const ref = await putChanges(box, [
      change(text, ['create'], { change: { after: { [text]: `${text}\n\`\`\`\n` } } }),
    ]);
    const args = ['comment', ref, '--pull-request', pull.url, '--values'];
    const withToken = (token) => ({ env: { TFBATON_FORGE_TOKEN: token } });

    expect(await box.fails(args, 64, 'forge-token-missing')).toContain(ref);
    expect(await box.fails(args, 77, 'forge-refused', withToken('0'.repeat(40)))).toContain('expired');
    const reader = await gitea.addUser('reader', ['read:issue', 'read:user']);
    expect(await box.fails(args, 77, 'forge-refused', withToken(reader))).toContain('write:issue');
    expect(await box.status(ref)).toBe('ready');

    await box.ok(args, withToken(await gitea.addUser('other')));
    await box.ok(args, withToken(gitea.token));
    const comments = await pull.comments();
    expect(comments.map(({ user }) => user.login)).toEqual(['other', 'owner']);
    const html = await gitea.api('POST', '/markdown', {
      Text: comments[1].body,
      Mode: 'comment',
      Context: pull.env.GITHUB_REPOSITORY,
    });
    expect(html).toContain('@owner');
    expect(html).not.toMatch(/<a [^>]*href="[^#]|<img|<\/details/);
  });
});
