import fc from 'fast-check';
import { expect, test } from 'vitest';
import { each, fields, JsonSyntaxError, readJson } from '../../src/base/json-reader.ts';
import { DEEPEST_JSON } from '../../src/base/json-scan.ts';
import { cut, cutPoints, SEEDED } from '../support/properties.ts';

const everything = { member: () => everything };
const nothing = fields({});
const documents = fc
  .tuple(fc.jsonValue({ stringUnit: 'binary' }), fc.constantFrom(0, 2, '\t'))
  .map(([value, indent]) => Buffer.from(JSON.stringify(value, undefined, indent)));

test('agrees with JSON.parse however the input is split', async () => {
  const property = fc.asyncProperty(
    documents,
    cutPoints,
    fc.constantFrom(everything, 'keep', each('keep')),
    async (bytes, points, selector) => {
      expect(JSON.stringify(await readJson(cut(bytes, points), selector))).toBe(
        JSON.stringify(JSON.parse(bytes.toString())),
      );
    },
  );
  await fc.assert(property, { ...SEEDED, numRuns: 1000 });
});

test('accepts exactly what JSON.parse accepts, also in the parts that it skips', async () => {
  const noise = fc.constantFrom(...'{}[]",:\\u0-.eE+ \n\x01tn', '');
  const verdicts = new Set();
  const property = fc.asyncProperty(
    documents,
    fc.nat(),
    fc.nat(2),
    noise,
    cutPoints,
    async (bytes, place, dropped, inserted, points) => {
      const text = bytes.toString();
      const at = place % (text.length + 1);
      const mutated = Buffer.from(text.slice(0, at) + inserted + text.slice(at + dropped));
      const valid = await (async () => JSON.parse(mutated.toString()))().then(
        () => true,
        () => false,
      );
      verdicts.add(valid);
      for (const selector of [everything, nothing]) {
        const outcome = await readJson(cut(mutated, points), selector).then(
          () => true,
          (error) => error,
        );
        expect(outcome).toEqual(valid || expect.any(JsonSyntaxError));
      }
    },
  );
  await fc.assert(property, { ...SEEDED, numRuns: 3000 });
  expect(verdicts.size).toBe(2);
});

test('reads strings that are dense with quotes and escapes at every alignment', async () => {
  const unit = fc.constantFrom(
    '\\"',
    '\\"',
    '\\\\',
    '\\n',
    '\\u0022',
    'a',
    'abc',
    '¢',
    '\u071c',
    ' ',
    '"',
    '\\',
    '\x1f',
  );
  const property = fc.asyncProperty(fc.array(unit, { maxLength: 12 }), cutPoints, async (units, points) => {
    const text = `["${units.join('')}", 1]`;
    const expected = await (async () => JSON.parse(text))().catch(() => 'invalid');
    const read = (selector) => readJson(cut(Buffer.from(text), points.slice(0, 1)), selector).catch(() => 'invalid');
    expect(await read(each('keep'))).toEqual(expected);
    expect((await read(nothing)) === 'invalid').toBe(expected === 'invalid');
  });
  await fc.assert(property, { ...SEEDED, numRuns: 5000 });
});

test('rejects every truncation of a document', async () => {
  const bytes = Buffer.from('{"a":[1,-2.5e3,true,null,"x\\n\\u00e9"],"b":{}}');
  for (let length = 0; length < bytes.length; length++) {
    await expect(readJson([bytes.subarray(0, length)], nothing)).rejects.toThrow(/truncated|empty/);
  }
});

test('a digest depends on the value, and not on how it was split', async () => {
  const property = fc.asyncProperty(documents, documents, cutPoints, async (first, second, points) => {
    const digest = await readJson([first], 'digest');
    expect(await readJson(cut(first, points), 'digest')).toBe(digest);
    expect((await readJson([second], 'digest')) === digest).toBe(first.equals(second));
  });
  await fc.assert(property, SEEDED);
});

test('emits the members of a long array in place of keeping them', async () => {
  const seen = [];
  const source = [Buffer.from('\ufeff{"skip":{"list":[9]},"list":[{"n":1e400,"x":2},{"n":"two"}]}')];
  const result = await readJson(
    source,
    fields({ list: each(fields({ n: 'raw' }), (value, key) => seen.push([key, value.n])) }),
  );
  expect(seen).toEqual([
    ['0', '1e400'],
    ['1', '"two"'],
  ]);
  expect({ ...result }).toEqual({ list: [] });
});

test('refuses JSON that is nested too deep, whether it is selected or skipped', async () => {
  const nested = (depth) => [Buffer.from(`{"a":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`)];
  for (const selector of [everything, nothing, 'keep']) {
    expect(await readJson(nested(DEEPEST_JSON), selector)).toBeTypeOf('object');
    for (const depth of [DEEPEST_JSON + 1, 200_000])
      await expect(readJson(nested(depth), selector)).rejects.toThrow('nested more than 1000 levels');
  }
});

test('a long value has one digest, whole or split', async () => {
  const bytes = Buffer.from(JSON.stringify(['é'.repeat(200)]));
  expect(await readJson([bytes.subarray(0, 7), bytes.subarray(7)], 'digest')).toBe(await readJson([bytes], 'digest'));
});
