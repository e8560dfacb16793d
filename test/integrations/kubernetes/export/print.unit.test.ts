import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { parseLikeKubernetes } from '../../../../src/integrations/kubernetes/export/parse-yaml.ts';
import { toYaml } from '../../../../src/integrations/kubernetes/export/print.ts';

const PIECES = [
  ...'abeE019_:-.#&*!|>%@`"\'\\/=~ \t\n\r\u0085\u2028é',
  'on',
  'N',
  'null',
  '---',
  '<<',
  '0x',
  '0o',
  '.inf',
];
const text = fc.oneof(
  fc.array(fc.constantFrom(...PIECES), { maxLength: 8 }).map((pieces) => pieces.join('')),
  fc.string({ unit: 'binary' }),
);

test('any string reads back the same in YAML 1.1, in YAML 1.2 and as Kubernetes reads it', () => {
  const roundTrip = fc.property(text, text, (key, value) => {
    const object = { data: { [key]: value }, list: [value] };
    const yaml = toYaml(object);
    expect(yaml).not.toMatch(/[\r\u0085\u2028]|\n---/);
    for (const version of ['1.1', '1.2']) expect(parse(yaml, { version })).toEqual(object);
    expect(parseLikeKubernetes(yaml)).toEqual(object);
  });
  fc.assert(roundTrip, { seed: 7, numRuns: 1500 });
});

test('the order of keys does not show', () => {
  const yaml = 'apiVersion: v1\nkind: A\ndata:\n  B: 1\n  a: "on"\n';
  expect(toYaml({ data: { a: 'on', B: 1 }, kind: 'A', apiVersion: 'v1' })).toBe(yaml);
});

test.for(['\n', '\r\n', '\r'])('a yaml_body may end its lines with %j', (ending) => {
  expect(parseLikeKubernetes(['a: |', '  one', '  two', 'b: 1'].join(ending))).toEqual({ a: 'one\ntwo\n', b: 1 });
});
