import { expect, test } from 'vitest';
import { Monorepo } from '../../support/monorepo.ts';
import { suite } from '../../support/tools.ts';

suite('provenance', ['tofu'], () => {
  test('list and show say who planned what, and only inputs count as uncommitted', async () => {
    const box = new Monorepo().addStack('a').addStack('a/nested').change({ 'a/notes.txt': 'one' });
    box.write({ 'repo/README.md': 'two', 'repo/a/nested/new.tf': '', 'repo/a/ignored.out': '' });
    const env = { GITHUB_ACTOR: 'planner', GITHUB_REF: 'refs/pull/7/merge', GITHUB_HEAD_REF: 'fix' };
    const ref = await box.ok(['plan', 'repo/a', '--label', 'ticket=a=1', '--', '-destroy'], { env });
    const facts = {
      author: 'planner',
      branch: 'fix',
      pullRequest: { number: 7 },
      labels: { ticket: 'a=1' },
      uncommitted: false,
      mode: ['destroy'],
    };
    expect(await box.json(['show', ref])).toMatchObject(facts);
    expect(await box.json(['list'])).toMatchObject([facts]);

    box.remove('repo/a/notes.txt');
    expect(await box.json(['show', await box.ok(['plan', 'repo/a', '--isolate'])])).toMatchObject({
      branch: 'main',
      uncommitted: true,
    });
    box.change().write({ 'repo/a/new.tf': '' });
    expect(await box.json(['show', await box.ok(['plan', 'repo/a'])])).toMatchObject({ uncommitted: true });
  });

  test.each(['pre-init', 'post-init'])(
    'what a %s hook does to the checkout is no uncommitted change',
    async (phase) => {
      const box = new Monorepo().addStack('a').change({ 'a/notes.txt': 'one' });
      const hook = `${phase}=echo two > "$TFBATON_CHECKOUT_STACK/notes.txt"`;
      const ref = await box.ok(['plan', 'repo/a', '--isolate', '--hook', hook]);
      expect(box.read('repo/a/notes.txt')).toBe('two\n');
      expect(await box.json(['show', ref])).toMatchObject({ uncommitted: false });
    },
  );
});
