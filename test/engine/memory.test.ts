import { expect, test } from 'vitest';
import { Sandbox } from '../support/sandbox.ts';
import { suite, tools } from '../support/tools.ts';

/** Plans and applies through a wrapper that notes each command's GOGC. */
async function collectorSettings(env) {
  const box = new Sandbox().stack();
  box.write({ engine: `#!/bin/sh\necho "$1 \${GOGC-unset}" >> ${box.path('seen')}\nexec ${tools.tofu} "$@"\n` });
  const flags = ['--engine', box.path('engine')];
  await box.ok(['apply', await box.ok(['plan', 'stack', ...flags], { env }), ...flags], { env });
  expect(box.resources()).toEqual(['terraform_data.a']);
  return box.read('seen').match(/^(init|plan|show|apply) .*/gm);
}

suite("the engine's garbage collector", ['tofu'], () => {
  test.runIf(process.availableMemory() > 8 * 2 ** 30)('is relaxed for the init and show of a plan alone', async () => {
    expect(await collectorSettings({})).toEqual(['init 400', 'plan unset', 'show 400', 'apply unset']);
  });

  test("keeps the user's own setting", async () => {
    expect(await collectorSettings({ GOGC: '90' })).toEqual(['init 90', 'plan 90', 'show 90', 'apply 90']);
  });
});
