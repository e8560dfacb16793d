import { copyFileSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { PROJECT, Sandbox, until } from '../support/sandbox.ts';
import { suite, tools } from '../support/tools.ts';

const BUILD = join(PROJECT, 'scripts/build-binary.js');
const STRANGER = ['--reuid=48213', '--regid=48213', '--clear-groups'];
const AS_PID_1 = ['--pid', '--fork', '--kill-child', '--mount-proc'];

suite('building the binary', ['node24'], () => {
  test('a Node that is a shared library is refused', async () => {
    const box = new Sandbox();
    const { exitCode, stderr } = await box.exec(tools.node24, [BUILD, 'tfbaton']);
    expect([exitCode, box.exists('tfbaton')]).toEqual([69, false]);
    expect(stderr).toContain('shared library');
  });
});

describe.skipIf(process.config.variables.node_shared && !process.env.CI)('the single binary', () => {
  let folder = '';
  const sandbox = (...args) => {
    const box = new Sandbox(...args);
    for (const name of ['node', 'tfbaton']) box.remove(`bin/${name}`);
    copyFileSync(join(folder, 'tfbaton'), box.path('bin/tfbaton'));
    return box;
  };
  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'baton-binary-'));
    await execa(process.execPath, [BUILD, join(folder, 'tfbaton')]);
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  suite('alone', ['tofu', 'minio', 'other-uids'], () => {
    test('plans and applies with no Node, shell, HOME or passwd entry', async () => {
      const box = sandbox({ engine: null, store: 's3' }).stack(undefined, { 'stack/tfbaton.yaml': 'stack: alone' });
      copyFileSync(tools.tofu, box.path('bin/tofu'));
      await box.exec('chown', ['-R', '48213', box.root]);
      expect((await box.exec('getent', ['passwd', '48213'])).exitCode).toBe(2);
      const bare = [...STRANGER, 'env', '-u', 'HOME', `PATH=${box.path('bin')}`, 'tfbaton'];

      const planned = await box.exec('setpriv', [...bare, 'plan', 'stack', '--log-format', 'json']);
      expect(planned.stdout, planned.stderr).toMatch(/^alone\//);
      // A warning of Node's or of a library would not be JSON.
      for (const line of planned.stderr.split('\n')) expect(JSON.parse(line)).toHaveProperty('level', 30);
      box.remove('stack');
      const applied = await box.exec('setpriv', [...bare, 'apply', planned.stdout]);
      expect(applied.exitCode, applied.stderr).toBe(0);
      expect(box.resources()).toEqual(['terraform_data.a']);
    });
  });

  suite('as PID 1, under tini', ['tofu', 'tini', 'namespaces'], () => {
    test('no zombie is left, as one would be without tini', async () => {
      const box = sandbox().stack();
      // The orphan closes the pipe only as it ends, and the engine's init then gives PID 1 time to reap it.
      const hooks = [
        '--hook=pre-init=(true &) | cat',
        `--hook=post-init=cat /proc/[0-9]*/stat > ${box.path('processes')}`,
      ];
      const zombies = async (...init) => {
        const { exitCode, stderr } = await box.exec('unshare', [
          ...AS_PID_1,
          ...init,
          'tfbaton',
          'init',
          'stack',
          ...hooks,
        ]);
        expect(exitCode, stderr).toBe(0);
        return box.read('processes').match(/\) Z /g) ?? [];
      };
      expect(await zombies()).toHaveLength(1);
      expect(await zombies(tools.tini, '--')).toHaveLength(0);
    });

    test('SIGTERM during an apply saves the state, frees the lock and records the stop', async () => {
      const box = sandbox();
      box.stack(`resource "terraform_data" "a" {}
        resource "terraform_data" "slow" {
          depends_on = [terraform_data.a]
          provisioner "local-exec" { command = "touch ${box.path('started')}; exec sleep 600" }
        }`);
      const ref = await box.plan();
      const pod = box.exec('unshare', [...AS_PID_1, tools.tini, '--', 'tfbaton', 'apply', ref]);
      await until(() => box.exists('started'));
      process.kill(Number(readFileSync(`/proc/${pod.pid}/task/${pod.pid}/children`, 'utf8')), 'SIGTERM');
      const { exitCode, stderr } = await pod;
      expect(exitCode, stderr).toBe(143);
      expect(box.resources()).toContain('terraform_data.a');
      expect(box.files('state').filter((name) => name.includes('lock'))).toEqual([]);
      expect(await box.status(ref)).toBe('interrupted');
    });
  });
});
