import { expect, test } from 'vitest';
import { FaultProxy, refuse } from '../support/fault-proxy.ts';
import { Sandbox, STORES } from '../support/sandbox.ts';
import { suite } from '../support/tools.ts';

async function failures(box, ...args) {
  const { exitCode, stdout } = await box.run(['doctor', '--json', ...args]);
  const failed = JSON.parse(stdout).checks.filter(({ ok }) => !ok);
  return { exitCode, ...Object.fromEntries(failed.map(({ name, detail }) => [name, detail])) };
}

const saying = (text) => expect.stringContaining(text);

suite('doctor', ['tofu', 'minio'], () => {
  test.for(STORES)('passes a sound set-up with a %s store', async (store) => {
    const report = await new Sandbox({ store }).stack().ok(['doctor', 'stack']);
    expect(report).toMatch(/^ok +engine +OpenTofu /);
    for (const call of ['put', 'list', 'get', 'create-if-absent', 'delete'])
      expect(report).toMatch(new RegExp(`^ok +store: ${call} `, 'm'));
  });

  test('reports every fault at once, each with its mend', async () => {
    const box = new Sandbox({ engine: null }).write({ store: 'a file' });
    expect(await failures(box, '--encrypt-to', 'age1wrong')).toEqual({
      exitCode: 69,
      engine: saying('--engine'),
      keys: saying('age'),
      'store: put': saying('Point --store at a folder'),
      'store: list': saying('Point --store at a folder'),
    });
  });

  test('still reports the other checks when the store cannot even be opened', async () => {
    expect(await failures(new Sandbox(), '--store', 's3://')).toEqual({ exitCode: 64, store: saying('--store takes') });
  });

  test.for([
    ['put', /^PUT/],
    ['list', /^LIST/],
    ['get', /^GET/],
    ['delete', /^DELETE/],
  ])('names the permission when only %s is denied', async ([operation, call]) => {
    const proxy = await FaultProxy.start();
    proxy.inject(call, refuse(403, 'AccessDenied'));
    expect(await failures(new Sandbox({ store: 's3' }), '--store', proxy.url)).toEqual({
      exitCode: 69,
      [`store: ${operation}`]: saying('s3:'),
    });
  });

  test('notices a store that acknowledges writes and drops them', async () => {
    const proxy = await FaultProxy.start();
    proxy.inject(/^PUT .*doctor/, ({ response }) => response.end());
    expect(await failures(new Sandbox({ store: 's3' }), '--store', proxy.url)).toMatchObject({
      'store: list': saying('does not list a new object'),
      'store: get': saying('does not return what was written'),
    });
  });
});
