import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { onPath } from '../../scripts/tools.js';
import { PROJECT, Sandbox } from '../support/sandbox.ts';
import { suite } from '../support/tools.ts';

const npm = (box, args, cwd = '.') => box.exec(onPath('npm'), [...args, '--offline'], { cwd, reject: true });

async function runsItsMainJob(box, program) {
  box.stack();
  for (const leftover of ['bin/tfbaton', 'source', 'node_modules']) box.remove(leftover);
  const { stdout: ref } = await box.exec(box.path(program), ['plan', 'stack']);
  box.remove('stack');
  const { exitCode, stderr } = await box.exec(box.path(program), ['apply', ref]);
  expect([exitCode, box.resources()], stderr).toEqual([0, ['terraform_data.a']]);
}

/** Runs the manual's example, and type-checks some calls, in the project `app`. */
async function offersItsLibrary(box) {
  box.stack().copy('examples/library/deploy.mjs', 'app/deploy.mjs');
  for (const leftover of ['state', 'store']) if (box.exists(leftover)) box.remove(leftover);
  const deploy = () => box.exec('node', ['app/deploy.mjs', 'stack', 'nowhere']);
  expect(await deploy()).toMatchObject({
    exitCode: 64,
    stdout: 'stack: created 1, updated 0\nnowhere: no-configuration',
  });
  expect((await deploy()).stdout).toContain('stack: no changes');

  box.write({ 'app/typed.mts': TYPED_CALLS });
  const flags = [
    '--strict',
    '--noEmit',
    '--module',
    'nodenext',
    '--types',
    'node',
    '--typeRoots',
    join(PROJECT, 'node_modules/@types'),
  ];
  const checked = await box.exec(join(PROJECT, 'node_modules/.bin/tsc'), [...flags, 'typed.mts'], { cwd: 'app' });
  expect(checked.stdout).toBe('');
  expect(checked.exitCode).toBe(0);
}

const TYPED_CALLS = `
import { apply, BatonError, get, plan } from 'tfbaton';
const { ref, changes } = await plan({ dir: '.', var: { a: [1] }, lockTimeout: '1m', protect: ['a.b'], maxDeletes: 1 });
const created: number = changes.create;
if (ref) (await get({ ref, part: 'json' })).destroy();
// @ts-expect-error: a duration has a unit
await plan({ lockTimeout: 60 });
// @ts-expect-error: an option of plan
await apply({ destroy: true });
// @ts-expect-error: no such code
new BatonError('usage', '').code === 'no-such-code';
`;

/**
 * The project's files as a fresh clone has them, in a repository of their own. No test may reach a registry, so the copy
 * lists no libraries, and its build finds ours in a parent folder.
 */
async function freshCopy(box) {
  const { stdout } = await execa('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    cwd: PROJECT,
  });
  for (const file of stdout.split('\0')) if (file && existsSync(join(PROJECT, file))) box.copy(file, `source/${file}`);
  box.write({
    'source/package.json': JSON.stringify({ ...JSON.parse(box.read('source/package.json')), devDependencies: {} }),
  });
  box.remove('source/package-lock.json');
  symlinkSync(join(PROJECT, 'node_modules'), box.path('node_modules'));
  box.commit('source');
}

suite('installed outside the checkout', ['tofu'], () => {
  test('from npm pack', async () => {
    const box = new Sandbox();
    await freshCopy(box);
    const { stdout } = await npm(box, ['pack', '--silent'], 'source');
    await npm(box, ['install', '--global', '--prefix', box.path('global'), box.path('source', stdout)]);
    box.write({ 'app/package.json': '{}' });
    await npm(box, ['install', box.path('source', stdout)], 'app');
    await runsItsMainJob(box, 'global/bin/tfbaton');
    await offersItsLibrary(box);
  });

  test('from a git URL, into a project', async () => {
    const box = new Sandbox().write({ 'app/package.json': '{}' });
    await freshCopy(box);
    await npm(box, ['install', `git+file://${box.path('source')}`], 'app');
    await runsItsMainJob(box, 'app/node_modules/.bin/tfbaton');
    await offersItsLibrary(box);
  });

  test('from a git URL, globally', async () => {
    const box = new Sandbox();
    await freshCopy(box);
    await npm(box, ['install', '--global', '--prefix', box.path('global'), `git+file://${box.path('source')}`]);
    await runsItsMainJob(box, 'global/bin/tfbaton');
  });

  test('the demo deploys its page', async () => {
    const box = new Sandbox();
    const { exitCode, stdout, stderr } = await box.exec('node', [join(PROJECT, 'scripts/demo.js')]);
    expect(exitCode, stderr).toBe(0);
    expect(stdout).toMatch(/ applied .*Deployed: <h1>Planned in one place/s);
  });
});
