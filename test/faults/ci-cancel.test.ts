import { expect, test } from 'vitest';
import { GatedSandbox, logged } from '../support/gated-sandbox.ts';
import { until } from '../support/sandbox.ts';
import { suite } from '../support/tools.ts';

suite("a CI runner's SIGINT and then SIGTERM", ['tofu'], () => {
  /** An engine that is slow to stop: it hears no signal, and ends when the gate opens. */
  async function cancelledApply(ending) {
    const box = await GatedSandbox.create();
    const ref = await box.wrapEngine('tofu', `trap '' INT; ${box.gate}; ${ending}`).plan();
    const child = box.run(['apply', ref]);
    await box.atGate();
    child.kill('SIGINT');
    await logged(child, 'Received SIGINT');
    await until(async () => child.kill('SIGTERM') && (await box.status(ref)) === 'interrupted');
    return { box, ref, child };
  }

  test('leave an unsure result before the kill', async () => {
    const { box, ref, child } = await cancelledApply('exit 1');
    child.kill('SIGKILL');
    box.open();
    await box.fails(['apply', ref, '--retry'], 77, 'state-unsure');
  });

  test('do not hide an apply that then succeeds', async () => {
    const { box, ref, child } = await cancelledApply(':');
    box.open();
    expect((await child).exitCode).toBe(0);
    expect(await box.status(ref)).toBe('applied');
  });
});
