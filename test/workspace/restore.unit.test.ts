import { existsSync, readlinkSync, statSync, symlinkSync } from 'node:fs';
import fc from 'fast-check';
import { pack } from 'tar-stream';
import { expect, test } from 'vitest';
import { collect } from '../../src/base/files.ts';
import { packTree } from '../../src/workspace/pack.ts';
import { Restoration } from '../../src/workspace/restore.ts';
import { scanTree } from '../../src/workspace/scan.ts';
import { cut, cutPoints, SEEDED } from '../support/properties.ts';
import { Sandbox } from '../support/sandbox.ts';

const sandbox = () => new Sandbox({ engine: null });
const snapshot = (root, generated = false) =>
  collect(packTree(scanTree(root, { leavesOut: () => false, isGenerated: () => generated })));

async function restore(root, archive, points = [], options = {}) {
  const restoration = new Restoration({ root, ...options });
  async function* pieces() {
    yield* cut(archive, points);
  }
  try {
    await restoration.stage(pieces());
    return restoration.publish(`${root}-aside`);
  } finally {
    restoration.discard();
  }
}

function archiveOf(...headers) {
  const packer = pack();
  for (const header of headers) packer.entry(header, header.type ? undefined : 'payload');
  packer.finalize();
  return collect(packer);
}

test('any tree round-trips, whatever its names and sizes', async () => {
  const box = sandbox();
  let run = 0;
  const name = fc.stringMatching(/^[a-z é漢\n*-]{1,70}$/);
  const file = fc.tuple(fc.array(name, { maxLength: 3 }), fc.constantFrom(0, 1, 511, 512, 513, 1_100_000));
  const property = fc.asyncProperty(
    fc.array(file, { minLength: 1, maxLength: 5 }),
    cutPoints,
    fc.boolean(),
    async (files, points, generated) => {
      const [from, to] = [`from${run}`, `to${run++}`];
      for (const [index, [folders, size]] of files.entries())
        box.write({ [[from, ...folders, `${index}.bin`].join('/')]: String(index).repeat(size) });
      await restore(box.path(to), await snapshot(box.path(from), generated), points);
      expect(box.files(to)).toEqual(box.files(from));
      for (const path of box.files(from)) expect(box.read(`${to}/${path}`) === box.read(`${from}/${path}`)).toBe(true);
    },
  );
  await fc.assert(property, { ...SEEDED, numRuns: 30 });
});

test('a generated file that differs late, at the same size, is replaced whole', async () => {
  const content = 'a'.repeat(5000);
  const box = sandbox().write({ 'from/built': `${content}new`, 'to/built': `${content}old` });
  expect(await restore(box.path('to'), await snapshot(box.path('from'), true), [2000, 4000])).toEqual(['built']);
  expect([box.read('to/built'), box.read('to-aside/built')]).toEqual([`${content}new`, `${content}old`]);
});

test('a script that lost its run bit gets it back, and an absolute link follows the root', async () => {
  const box = sandbox().write({ 'from/run.sh': '#!/bin/sh\n' });
  symlinkSync(box.path('from/run.sh'), box.path('from/link'));
  await box.exec('install', ['-D', '-m', '644', 'from/run.sh', 'to/run.sh']);
  await restore(box.path('to'), await snapshot(box.path('from')), [], { recordedRoot: box.path('from') });
  expect(statSync(box.path('to/run.sh')).mode & 0o777).toBe(0o755);
  expect(readlinkSync(box.path('to/link'))).toBe(box.path('to/run.sh'));
});

const link = (name, linkname) => ({ name, type: 'symlink', linkname });

test.for([
  ['a parent path', () => [{ name: '../outside/escaped' }]],
  ['a parent path in the middle', () => [{ name: 'a/../../outside/escaped' }]],
  ['an absolute path', (box) => [{ name: box.path('outside/escaped') }]],
  ['a link to outside', () => [link('out', '../outside'), { name: 'out/escaped' }]],
  ['an absolute link', (box) => [link('out', box.path('outside')), { name: 'out/escaped' }]],
  ['a chain of links', () => [link('self', '.'), link('out', 'self/../outside')]],
  ['a write through an inside link', () => [link('self', '.'), { name: 'self/escaped' }]],
  ['a file over a link', () => [link('twice', 'fine'), { name: 'twice' }]],
  ['a hard link', () => [{ name: 'hard', type: 'link', linkname: '../outside/kept' }]],
  ['a device', () => [{ name: 'device', type: 'character-device' }]],
])('an archive with %s is refused, and nothing is written', async ([, entries]) => {
  const box = sandbox().write({ 'outside/kept': '' });
  const archive = await archiveOf({ name: 'fine' }, ...entries(box));
  await expect(restore(box.path('root'), archive)).rejects.toMatchObject({ exitCode: 65, code: 'unsafe-workspace' });
  expect([box.files('outside'), box.files('root')]).toEqual([['kept'], []]);
});

test('a link that is already in the checkout is not followed', async () => {
  const box = sandbox().write({ 'outside/kept': '', 'root/mine': '' });
  symlinkSync('../outside', box.path('root/folder'));
  await expect(restore(box.path('root'), await archiveOf({ name: 'folder/escaped' }))).rejects.toThrow(
    /differ.*folder/s,
  );
  expect(existsSync(box.path('outside/escaped'))).toBe(false);
});

test('a truncated archive restores nothing', async () => {
  const box = sandbox();
  const archive = await archiveOf({ name: 'first' }, { name: 'second' });
  await expect(restore(box.path('root'), archive.subarray(0, 1540))).rejects.toMatchObject({ exitCode: 65 });
  expect(box.files('root')).toEqual([]);
});
