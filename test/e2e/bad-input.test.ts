import { expect, inject, test } from 'vitest';
import { change, planJson, putChanges } from '../support/plan-json.ts';
import { Sandbox, until } from '../support/sandbox.ts';
import { suite } from '../support/tools.ts';

const NEVER = ['--hook', 'pre-init=touch ../started'];

/** An engine that leaves the file `started` if it is run at all. */
const TELLTALE = '#!/bin/sh\ntouch "$HOME/../started"\nexit 1';

suite('bad input', ['tofu', 'minio'], () => {
  test.for([
    [['plan', 'home'], 64, 'no-configuration', 'no .tf or .tofu files'],
    [['plan', 'nowhere'], 64, 'no-configuration', 'is not a folder'],
    [['plan', 'stack', '--engine', './missing'], 69, 'engine-not-found', 'not an executable file'],
    [['plan', 'stack', '--config', 'typo.yaml'], 64, 'invalid-config', 'Did you mean "stack"'],
    [['plan', 'stack', '--config', 'missing.yaml'], 64, 'invalid-config', 'missing.yaml'],
    [['plan', 'stack', '--stack', '../up'], 64, 'invalid-stack', 'cannot name a stack'],
    [['plan', 'stack', '--hook', 'preplan=HUNTER2'], 64, 'invalid-option', 'pre-plan'],
    [['plan', 'stack', '--hooks-dir', 'missing'], 64, 'invalid-hooks-dir', 'missing'],
    [['plan', 'stack', '--var', 'HUNTER2'], 64, 'invalid-option', 'NAME=VALUE'],
    [['plan', 'stack', '--vra=token=HUNTER2'], 64, 'usage', "'--vra'"],
    [['plan', 'stack', '--encrypt-to', 'AGE-SECRET-KEY-HUNTER2'], 64, 'invalid-recipient', 'age-keygen'],
    [['plan', 'stack', '--', '-out=mine'], 64, 'invalid-engine-argument', 'tfbaton get'],
    [['plan', 'stack', '--store', 's3://'], 64, 'invalid-store', 'no bucket'],
    [['plan', 'stack', '--store', 's3:/bucket'], 64, 'invalid-store', 's3://bucket/prefix'],
    [['plan', 'stack', '--store', 'ftp://bucket'], 64, 'invalid-store', 'neither s3://'],
    [['plan', 'stack', '--store', 's3://me:HUNTER2@bucket'], 64, 'invalid-store', 'TFBATON_S3_ACCESS_KEY_ID'],
    [['plan', 'stack', '--store', 's3://bucket?endpont=x'], 64, 'invalid-store', '"endpont"'],
    [['plan', 'stack', '--store', 'typo.yaml'], 69, 'store-unavailable', 'is a file'],
    [['run', 'stack'], 64, 'confirmation-required', '--auto-approve'],
    [['apply', ''], 64, 'invalid-ref', 'names no plan'],
    [['apply', 'app/latest'], 66, 'plan-not-found', 'tfbaton list'],
    [['show', 'network'], 66, 'plan-not-found', 'STACK/latest'],
    [['show', 'app/2026'], 66, 'plan-not-found', 'app/2026'],
    [['get', 'app/latest', 'jsn'], 64, 'unknown-part', 'json, text'],
    [['put', '--stack', 'app', '--plan', 'typo.yaml'], 64, 'missing-option', '--plan-json'],
    [['frobnicate'], 64, 'usage', 'frobnicate'],
  ])('%j is exit %i, starts no engine and stores nothing', async ([args, status, code, words]) => {
    const box = new Sandbox({ engine: null }).stack().write({ 'typo.yaml': 'stakc: app', 'bin/tofu': TELLTALE });
    const message = await box.fails(args, status, code);
    expect(message).toContain(words);
    expect(message).not.toContain('HUNTER2');
    expect(box.files('store')).toEqual([]);
    expect(box.exists('started')).toBe(false);
  });

  test('good input does start that engine', async () => {
    const box = new Sandbox({ engine: null }).stack().write({ 'bin/tofu': TELLTALE });
    await box.fails(['plan', 'stack'], 69, 'engine-unusable');
    expect(box.exists('started')).toBe(true);
  });

  test('a plan whose post-plan hook is still running is pending, and is refused until it is ready', async () => {
    const box = new Sandbox().stack();
    const hook =
      'post-plan=echo "$TFBATON_REF" > ../ref.tmp; mv ../ref.tmp ../ref; until [ -e ../go ]; do sleep 0.05; done';
    const planning = box.plan('--hook', hook);
    await until(() => box.exists('ref'));
    const ref = box.read('ref').trim();
    expect(await box.status(ref)).toBe('pending');
    expect(await box.fails(['apply', ref], 77, 'plan-pending')).toContain('post-plan');
    expect(box.resources()).toEqual([]);

    box.write({ go: '' });
    await planning;
    await box.ok(['apply', ref]);
    expect(box.resources()).toEqual(['terraform_data.a']);
  });

  test('no engine', async () => {
    const box = new Sandbox({ engine: null }).stack();
    const env = { PATH: box.path('bin') };
    expect(await box.fails(['plan', 'stack'], 69, 'engine-not-found', { env })).toContain('Neither tofu nor terraform');
    expect(await box.fails(['init', 'stack', '--engine', '/bin/true'], 69, 'engine-unusable')).toContain(
      'neither OpenTofu',
    );
  });

  test('a missing bucket and wrong credentials are found before init', async () => {
    const box = new Sandbox({ store: 's3' }).stack();
    const missing = ['--store', `s3://missing?endpoint=${inject('s3Endpoint')}`];
    expect(await box.fails(['plan', 'stack', ...missing, ...NEVER], 69, 'store-unavailable')).toContain(
      'Create the bucket',
    );
    const env = { TFBATON_S3_SECRET_ACCESS_KEY: 'HUNTER2' };
    expect(await box.fails(['plan', 'stack', ...NEVER], 69, 'store-unavailable', { env })).toMatch(
      /^(?!.*HUNTER2).*SignatureDoesNotMatch/,
    );
    expect(box.exists('started')).toBe(false);
  });

  test.for([
    [planJson([change('a.b', ['create'])]).slice(0, -20), 'truncated'],
    ['{"version": 4, "resources": []}', 'not that of a plan'],
    ['Plan: HUNTER2 to add', 'not valid JSON at byte 0'],
    [planJson([{ address: 'a.b' }]), 'no actions'],
  ])('put refuses %j and leaves no plan and no chunk', async ([json, words]) => {
    const box = new Sandbox().write({ plan: 'bytes', json });
    const message = await box.fails(
      ['put', '--stack', 'app', '--plan', 'plan', '--plan-json', 'json'],
      64,
      'invalid-plan-json',
    );
    expect(message).toContain(words);
    expect([await box.json(['list']), box.files('store/data')]).toEqual([[], []]);
  });
});

suite('a read-only store', ['tofu', 'namespaces'], () => {
  test('is found before init', async () => {
    const box = new Sandbox().stack().write({ 'store/keep': '' });
    const script = 'mount --bind -o ro store store && exec tfbaton plan stack "$@"';
    const { exitCode, stderr } = await box.exec('unshare', ['--mount', 'sh', '-c', script, '-', ...NEVER]);
    expect([exitCode, box.exists('started')]).toEqual([69, false]);
    expect(stderr).toContain('Mount it read-write');
  });
});

suite('refs', [], () => {
  test('latest, unique prefixes and digests resolve, and an ambiguous prefix lists its matches', async () => {
    const box = new Sandbox({ engine: null });
    const older = await putChanges(box, []);
    const newer = await putChanges(box, []);
    const resolved = async (ref) => (await box.json(['show', ref, '--stack', 'made'])).ref;
    expect(await resolved('made/latest')).toBe(newer);
    expect(await resolved(older.slice(0, -28))).toBe(older);
    expect(await resolved(older.slice(-32, -22))).toBe(older);
    expect(await box.fails(['show', 'made/2'], 64, 'ambiguous-ref')).toContain(older);
    await box.fails(['show', `${older.slice(0, -32)}${'0'.repeat(32)}`], 66, 'plan-not-found');
  });

  test('list pages from the newest, across stacks', async () => {
    const box = new Sandbox({ engine: null });
    const refs = [];
    for (const stack of ['b', 'a/x', 'a', 'b']) refs.unshift(await putChanges(box, [], '--stack', stack));
    const listed = async (...args) => (await box.json(['list', ...args])).map(({ ref }) => ref);
    expect(await listed()).toEqual(refs);
    expect(await listed('a')).toEqual([refs[1]]);
    expect(await listed('--limit', '2', '--before', refs[0])).toEqual(refs.slice(1, 3));
    expect(await box.ok(['list', 'a'])).toMatch(/^REF +STATUS +AGE +CHANGES\na\/\S+ +ready +\d+s +No changes$/);
  });
});
