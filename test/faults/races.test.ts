import { randomBytes } from 'node:crypto';
import { lstatSync, readdirSync, watch } from 'node:fs';
import { hostname } from 'node:os';
import { expect, onTestFinished, test } from 'vitest';
import { useClouds } from '../support/clouds.ts';
import { FaultProxy, pass } from '../support/fault-proxy.ts';
import { GatedSandbox } from '../support/gated-sandbox.ts';
import { Sandbox, STORES, until } from '../support/sandbox.ts';
import { suite } from '../support/tools.ts';

/** A hook that reports in and then waits for the file `go`. */
function barrier(box, phase) {
  const wait = `while [ -d ${box.root} -a ! -e ${box.path('go')} ]; do sleep 0.1; done`;
  return ['--hook', `${phase}=mkdir -p ${box.path('arrived')}; touch ${box.path('arrived')}/$$; ${wait}`];
}

const storeIn = useClouds();

suite('racing applies', ['tofu', 'minio', 'azurite', 'providers'], () => {
  test.for([...STORES, 'azure', 'gcs'])('of 16 on a %s store and one path, one starts the engine', async (store) => {
    const box = await GatedSandbox.create({ store });
    if (!STORES.includes(store))
      await storeIn(store).then(({ url, env }) => Object.assign(box.env, env, { TFBATON_STORE: url }));
    const ref = await box.plan();
    box.remove('stack');
    const ended = [];
    const runners = Array.from({ length: 16 }, () =>
      box.run(['apply', ref, ...barrier(box, 'pre-apply')]).then((result) => ended.push(result)),
    );
    await until(() => ended.length > 0 || box.files('arrived').length === 16);
    box.write({ go: '' });
    await until(() => ended.length >= 15);
    for (const { exitCode, stderr } of ended) {
      expect([exitCode, stderr]).toEqual([75, expect.stringMatching(`claimed \\(by .* on ${hostname()}, \\w+ ago`)]);
    }
    box.open();
    await Promise.all(runners);
    expect(ended[15].exitCode).toBe(0);
    expect(await box.json(['apply', ref])).toMatchObject({ alreadyApplied: true });
    expect([box.applies.length, box.backend.resources]).toEqual([1, ['first', 'second']]);
  });

  test("a loser that is still restoring touches none of the winner's files", async () => {
    const proxy = await FaultProxy.start();
    const box = (await GatedSandbox.create({ store: 's3' })).behind(proxy);
    box.write({ 'stack/more.tf': 'resource "random_id" "a" { byte_length = 1 }', 'stack/notes': 'planned' });
    const ref = await box.plan();
    box.remove('stack');
    const held = proxy.inject(
      /^GET .*\/workspace\./,
      (call) => until(() => box.exists('go')).then(() => pass(call)),
      1,
    );
    const loser = box.fails(['apply', ref], 75, 'plan-claimed');
    await until(() => held.fired);
    const winner = box.ok(['apply', ref]);
    await box.atGate();
    await until(() => box.exists('stack/.terraform/providers'));
    box.write({ 'stack/notes': 'changed by the apply' }).remove('stack/more.tf');

    const snapshot = () =>
      readdirSync(box.path('stack'), { recursive: true }).map((name) => {
        const found = lstatSync(box.path('stack', name));
        return [name, found.ino, found.isFile() && found.ctimeMs];
      });
    const before = snapshot();
    box.write({ go: '' });
    await loser;
    expect(snapshot()).toEqual(before);
    box.open();
    await winner;
  });

  test.for([
    ['discard', (ref) => ['discard', ref], 77, 'plan-discarded'],
    ['prune', () => ['prune', '--keep', '0'], 66, 'plan-not-found'],
  ])('a %s just before the claim stops the apply', async ([, command, status, code]) => {
    const box = await GatedSandbox.create();
    const ref = await box.plan();
    await box.fails(['apply', ref, '--hook', `pre-apply=tfbaton ${command(ref).join(' ')}`], status, code);
    expect(box.applies).toEqual([]);
  });

  test('a discard or a prune just after it does not', async () => {
    const box = await GatedSandbox.create();
    const ref = await box.plan();
    const applying = box.ok(['apply', ref]);
    await box.atGate();
    await box.fails(['discard', ref], 77, 'plan-applying');
    expect((await box.json(['prune', '--keep', '0'])).spared).toEqual([{ ref, reason: 'it is being applied' }]);
    box.open();
    await applying;
    expect(await box.json(['verify'])).toMatchObject({ ok: true, checked: 1 });
  });
});

/** Calls `act` when the store sees the nth write from now. */
async function watchWrites(box, store) {
  let countdown = 0;
  let act;
  const tick = () => --countdown === 0 && act();
  if (store === 's3') {
    const proxy = await FaultProxy.start();
    box.env.TFBATON_STORE = proxy.url;
    proxy.inject(/^PUT/, async (call) => {
      const reply = pass(call);
      await tick();
      await reply;
    });
  } else {
    box.write({ 'store/tmp/.keep': '' });
    const seen = new Set();
    const watcher = watch(box.path('store/tmp'), (_, name) => !seen.has(name) && seen.add(name) && tick());
    onTestFinished(() => watcher.close());
  }
  return (nth, action) => {
    [countdown, act] = [nth, action];
  };
}

suite('an upload', ['tofu', 'minio'], () => {
  const json = JSON.stringify({ format_version: '1.2', terraform_version: '1.11.0', resource_changes: [] });
  const PUT = ['put', '--stack', 'app', '--plan', 'plan', '--plan-json', 'plan.json'];
  const uploader = (store) => new Sandbox({ store }).write({ plan: randomBytes(10 << 20), 'plan.json': json });

  test.for(STORES)('to a %s store that is killed at each write in turn is whole or absent', async (store) => {
    const box = uploader(store);
    const onWrite = await watchWrites(box, store);
    const older = await box.ok(PUT);
    let kills = 0;
    for (let finished = false; !finished; kills++) {
      const child = box.run(PUT);
      onWrite(kills + 1, () => child.kill('SIGKILL'));
      finished = (await child).exitCode === 0;
      // The first write may or may not have landed. From the second on, the attempt is on record.
      if (kills === 2) expect((await box.run(['show', 'app/latest', '--json'])).stdout).not.toContain(older);
    }
    expect(kills).toBeGreaterThan(5);
    onWrite(0);
    const { checked } = await box.json(['verify']);
    expect((await box.json(['prune'])).swept).toEqual([]);
    expect((await box.json(['prune', '--abandoned-after', '0'])).swept.length).toBeGreaterThan(2);
    expect(await box.json(['verify'])).toMatchObject({ ok: true, checked });
  });

  test.for(STORES)('to a %s store is not harmed by a prune of everything', async (store) => {
    const box = uploader(store);
    const onWrite = await watchWrites(box, store);
    const older = await box.ok(PUT);
    const child = box.run([...PUT, ...barrier(box, 'post-plan')]);
    await new Promise((resolve) => onWrite(3, () => resolve(child.kill('SIGSTOP'))));
    const report = await box.json(['prune', '--keep', '0']).finally(() => child.kill('SIGCONT'));
    expect(report).toMatchObject({ removed: [older], swept: [] });
    await until(() => box.exists('arrived'));
    expect(await box.json(['prune', '--keep', '0'])).toMatchObject({ removed: [], swept: [] });
    box.write({ go: '' });

    const { exitCode, stdout: ref } = await child;
    expect([exitCode, await box.status(ref)]).toEqual([0, 'ready']);
    expect(await box.json(['verify'])).toMatchObject({ ok: true, checked: 1 });
  });
});
