import { symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Sandbox } from '../../support/sandbox.ts';
import { suite, tools } from '../../support/tools.ts';

/** Makes a key for each name, and a file that allows all but the stranger's. `second` has two keys. */
async function withKeys(box) {
  const names = ['first', 'second', 'second.spare', 'planner', 'stranger'];
  symlinkSync(tools['ssh-keygen'], box.path('bin/ssh-keygen'));
  for (const name of names) await box.exec('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', name]);
  const lines = names.slice(0, -1).map((name) => `${name.split('.')[0]} ${box.read(`${name}.pub`)}`);
  return box.write({ signers: lines.join('').replaceAll('\n', '\r\n') });
}

suite('signed approvals', ['tofu', 'ssh-keygen'], () => {
  test('only allowed keys count, each person once, and nothing of the plan runs before they have passed', async () => {
    const box = await withKeys(new Sandbox({ engine: null }));
    const note = `echo $TFBATON_PHASE >> ${box.path('ran')}`;
    box.stack(undefined, {
      'stack/tfbaton.yaml': `hooks:\n  on-error: ${note}\n  always: ${note}\n`,
      engine: `#!/bin/sh\necho engine >> ${box.path('ran')}\nexec ${tools.tofu} "$@"\n`,
    });
    const ref = await box.ok(['plan', 'stack', '--isolate', '--engine', './engine'], { env: { USER: 'planner' } });
    box.remove('ran');
    const apply = ['apply', ref, '--allowed-signers', 'signers', '--approvals', '2'];
    await box.ok(['approve', ref, '--by', 'unsigned']);
    await box.ok(['approve', ref, '--by', 'first', '--sign', 'stranger']);
    await box.ok(['approve', ref, '--by', 'disguised', '--sign', 'planner']);
    await box.ok(['approve', ref, '--by', 'second', '--sign', 'second']);
    await box.ok(['approve', ref, '--by', 'third', '--sign', 'second.spare']);
    const refusal = await box.fails(apply, 77, 'approval-required');
    expect(refusal).toMatch(
      /1 of the 2 signed.*unsigned: it is not signed.*first: its key is not.*disguised: that is the planner/s,
    );
    await box.fails(['apply', ref, '--allowed-signers', 'absent'], 64, 'file-not-found');
    await box.fails(['apply', ref, '--allowed-signers', 'first.pub'], 64, 'invalid-option');
    await box.fails(['approve', ref, '--sign', 'signers'], 1, 'signing-failed');
    expect(box.exists('ran')).toBe(false);

    await box.ok(['approve', ref, '--by', 'first', '--sign', 'first']);
    await box.ok(apply);
    expect(box.resources()).toEqual(['terraform_data.a']);
    expect(box.read('ran')).toMatch(/engine.*always/s);
    expect((await box.json(['show', ref])).approvals.map(({ signed }) => signed)).toEqual([
      false,
      true,
      true,
      true,
      true,
      true,
    ]);
  });

  test('a signature is worth nothing on another plan, and a discarded plan runs no hook', async () => {
    const box = await withKeys(new Sandbox());
    box.stack(undefined, { 'stack/tfbaton.yaml': `hooks:\n  on-error: touch ${box.path('ran')}\n` });
    const [signed, ref] = [await box.plan(), await box.plan()];
    await box.ok(['approve', signed, '--sign', 'first']);
    const find = (ending) => `store/plans/${box.files('store/plans').find((name) => name.endsWith(ending))}`;
    const copy = find(`${ref.slice(-32)}.manifest.json`).replace(/[^/]+$/, 'approved.json');
    box.write({ [copy]: box.read(find('approved.json')).replace(signed, ref) });
    const apply = ['apply', ref, '--allowed-signers', 'signers'];
    expect(await box.fails(apply, 77, 'approval-required')).toContain('not for this plan');
    await box.ok(['discard', ref]);
    await box.fails(apply, 77, 'plan-discarded');
    expect(box.exists('ran')).toBe(false);
  });
});
