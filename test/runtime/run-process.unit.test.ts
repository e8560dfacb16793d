import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { runProcess } from '../../src/runtime/run-process.ts';
import { testRun } from '../support/run.ts';
import { Sandbox, until } from '../support/sandbox.ts';

const LIKE_AN_ENGINE = { signals: ['SIGINT', 'SIGINT', 'SIGKILL'], group: false };

function start(script, options = {}) {
  const box = new Sandbox({ engine: null });
  const run = testRun({ env: { TMPDIR: box.path('tmp') } });
  const settings = { cwd: box.root, env: { PATH: '/usr/bin:/bin' }, stopping: LIKE_AN_ENGINE, ...options };
  return { box, run, ending: runProcess(run, '/bin/sh', ['-c', script], settings) };
}

test('gives the exit status and both outputs, and only the environment that was named', async () => {
  const { code, output, errors } = await start('echo "out $HOME"; echo err >&2; exit 3').ending;
  expect(code).toBe(3);
  expect(readFileSync(output, 'utf8')).toBe('out \n');
  expect(readFileSync(errors, 'utf8')).toBe('err\n');
});

test('a stop is one signal, and each forced stop the next', async () => {
  const { box, run, ending } = start('trap "echo >> interrupts" INT; touch up; while :; do sleep 0.02; done');
  await until(() => box.exists('up'));
  run.cancellation.requestStop(new Error('stop'));
  await until(() => box.exists('interrupts'));
  run.cancellation.requestStop(new Error('again'));
  run.cancellation.requestForce();
  await until(() => box.read('interrupts').length === 2);
  run.cancellation.requestForce();
  expect(await ending).toMatchObject({ signal: 'SIGKILL', stopRequests: 3, timedOut: false });
});

test('nothing starts after a stop, unless the run is finishing', async () => {
  const { box, run, ending } = start('touch ran');
  run.cancellation.requestStop(new Error('stop'));
  await expect(ending).rejects.toThrow('stop');
  expect(box.exists('ran')).toBe(false);
  const options = { cwd: box.root, env: {}, stopping: LIKE_AN_ENGINE };
  expect(await runProcess(run.finishing(), '/bin/sh', ['-c', ':'], options)).toMatchObject({ code: 0 });
});

test('a script that ignores its timeout is killed, and may write to /dev/stderr', async () => {
  const stopping = { signals: ['SIGTERM'], group: true, killAfterMs: 10 };
  const script = 'trap "" TERM; echo one; echo two > /dev/stderr; sleep 60';
  const ending = await start(script, { stopping, timeoutMs: 1000, output: 'piped' }).ending;
  expect(ending.timedOut).toBe(true);
  expect(readFileSync(ending.output, 'utf8')).toBe('one\ntwo\n');
});

test("a program that cannot start throws the system's error", async () => {
  const starting = runProcess(testRun(), '/no/such/program', [], { cwd: '/', env: {}, stopping: LIKE_AN_ENGINE });
  await expect(starting).rejects.toMatchObject({ code: 'ENOENT' });
});
