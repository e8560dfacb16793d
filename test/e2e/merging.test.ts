import { symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { useGitea } from '../support/gitea.ts';
import { Monorepo } from '../support/monorepo.ts';
import { suite, tools } from '../support/tools.ts';

const resource = (name, input) => `resource "terraform_data" "${name}" { input = ${input} }\n`;
const MAIN = `data "local_file" "outside" { filename = "OUTSIDE" }\n${resource('base', 1)}`;

suite('from pull request to merge', ['tofu', 'providers', 'gitea', 'ssh-keygen'], () => {
  const gitea = useGitea();

  test('two competing pull requests, squashed; a stale plan that is the same, and one that is not', async () => {
    const box = new Monorepo().write({ outside: 'one' });
    symlinkSync(tools['ssh-keygen'], box.path('bin/ssh-keygen'));
    await box.exec('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', 'key']);
    box.write({ signers: `approver ${box.read('key.pub')}` });
    box.addStack('app', MAIN.replace('OUTSIDE', box.path('outside')));
    box.change({ 'app/tfbaton.yaml': 'stack: app\nisolate: true\nallowChanged: ["*outside"]\n' });
    const forge = await gitea.addRepository();
    box.git('repo', 'push', '--quiet', forge.remote, 'main');
    await box.ok(['run', 'repo/app', '--auto-approve']);
    box.env.TFBATON_FORGE_TOKEN = gitea.token;

    const propose = async (branch, files) => {
      box.git('repo', 'checkout', '--quiet', '-b', branch, 'main');
      box.change(files).git('repo', 'push', '--quiet', forge.remote, branch);
      return forge.openPullRequest(branch);
    };
    const review = async ({ env }) => {
      const { stdout: ref, stderr } = await box.run(['plan', 'repo/app'], { env: { ...env, GITHUB_ACTOR: 'planner' } });
      await box.ok(['comment', ref], { env });
      return { ref, stderr };
    };
    const approve = (ref) => box.ok(['approve', ref, '--by', 'approver', '--sign', 'key']);
    /** Squashes, and gives the job on main a new clone. */
    const merge = async (pull) => {
      await pull.merge('squash');
      await box.exec('rm', ['-rf', 'merged']);
      box.git('.', 'clone', '--quiet', '--single-branch', forge.remote, 'merged');
      box.git('repo', 'fetch', '--quiet', forge.remote, 'main:main');
    };
    const reviewed = ['apply', '--reviewed', 'merged/app', '--allowed-signers', 'signers', '--approvals', '1'];
    const moveStateOn = () => {
      const state = JSON.parse(box.read('state/app.tfstate'));
      box.write({ 'state/app.tfstate': JSON.stringify({ ...state, serial: state.serial + 1 }) });
    };
    const managed = () =>
      box
        .resources('state/app.tfstate')
        .filter((name) => name.startsWith('terraform_data'))
        .map((name) => name.slice(15));

    const first = await propose('first', { 'app/first.tf': resource('first', 1) });
    const { ref: firstRef } = await review(first);
    const second = await propose('second', { 'app/second.tf': resource('second', 1) });
    expect((await review(second)).stderr).toContain(`${firstRef} (pull request ${first.number}, by planner)`);
    expect(await second.comments()).toMatchObject([{ body: expect.stringContaining('1 competing plan') }]);

    await merge(first);
    await box.fails(reviewed, 77, 'approval-required');
    await approve(firstRef);
    expect(await box.json(reviewed)).toMatchObject({ ref: firstRef, alreadyApplied: false });
    expect(await box.json(reviewed)).toMatchObject({ ref: firstRef, alreadyApplied: true });
    await box.ok(['comment', firstRef], { env: { ...first.env, GITHUB_REF: 'refs/heads/main', GITHUB_HEAD_REF: '' } });
    expect(await first.comments()).toMatchObject([{ body: expect.stringContaining('**Applied.**') }]);

    // The second branch would now undo the first, and nobody has seen a plan of the two together.
    const behind = await review(second);
    expect(behind.stderr).toContain(`lacks the commit that was last applied, with ${firstRef}`);
    expect(await second.comments()).toMatchObject([{ body: expect.stringContaining('lacks the last applied commit') }]);
    await approve(behind.ref);
    box.git('repo', 'merge', '--quiet', '--no-edit', 'main');
    box.git('repo', 'push', '--quiet', forge.remote, 'second');
    await merge(second);
    await box.fails(reviewed, 77, 'no-reviewed-plan');
    const updated = await review(second);
    expect(updated.stderr).not.toMatch(/lacks the commit|are waiting/);
    await approve(updated.ref);

    moveStateOn();
    const same = await box.json(reviewed);
    expect(same.ref).not.toBe(updated.ref);
    expect(await box.json(['show', same.ref])).toMatchObject({
      status: 'applied',
      pullRequest: { number: second.number },
      reviewed: {
        commit: box.git('merged', 'rev-parse', 'HEAD'),
        carriedOver: { ref: updated.ref, approvers: ['approver'] },
      },
    });
    expect(await box.ok(['show', same.ref])).toMatch(/carried over.*approver/i);
    expect(managed()).toEqual(['base', 'first', 'second']);

    const third = await propose('third', { 'app/third.tf': resource('third', 'data.local_file.outside.content') });
    await approve((await review(third)).ref);
    await merge(third);
    moveStateOn();
    box.write({ outside: 'two' });
    expect(await box.fails(reviewed, 77, 'plan-differs')).toMatch(/terraform_data\.third.*differs in input/);
    const { error } = JSON.parse((await box.run([...reviewed, '--json'])).stdout);
    expect(error.code).toBe('plan-differs');
    expect(managed()).not.toContain('third');
    await approve(error.ref);
    expect(await box.json(reviewed)).toMatchObject({ ref: error.ref, alreadyApplied: false });
    expect(managed()).toContain('third');
  }, 600_000);
});
