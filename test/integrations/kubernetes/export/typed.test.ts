import { expect, test } from 'vitest';
import { kindOfType, typedObject } from '../../../../src/integrations/kubernetes/export/typed.ts';
import { useApiServer } from '../../../support/api-server.ts';
import { CLUSTER_TOOLS, clusterSandbox } from '../../../support/cluster-sandbox.ts';
import { suite } from '../../../support/tools.ts';

const UNCONVERTED = /^(local|ceph_fs|.*_wo|.*_wo_revision)$/;

function sample(type) {
  if (Array.isArray(type)) return type[0] === 'map' ? { key: '1' } : [sample(type[1])];
  return { string: '1', number: 1, bool: true }[type];
}

/** A block with every attribute and every nested block set. */
function filled({ attributes = {}, block_types: blocks = {} }) {
  const entries = [
    ...Object.entries(attributes).map(([name, { type }]) => [name, sample(type)]),
    ...Object.entries(blocks).map(([name, { block }]) => [name, [filled(block)]]),
  ];
  return Object.fromEntries(entries.filter(([name]) => !UNCONVERTED.test(name)));
}

/** Where a value departs from the server's OpenAPI definition. */
function faults(value, schema, definitions, path) {
  const name = schema?.$ref?.split('/').at(-1);
  if (name?.endsWith('IntOrString')) return value === 1 ? [] : [`${path} is not a number`];
  const { type, items, properties, additionalProperties } = (name ? definitions[name] : schema) ?? {};
  const actual = Array.isArray(value) ? 'array' : typeof value === 'number' ? 'integer' : typeof value;
  if (type !== actual) return [`${path} is ${actual}, not ${type}`];
  if (typeof value !== 'object') return [];
  return Object.entries(value).flatMap(([key, inner]) =>
    faults(inner, items ?? additionalProperties ?? properties[key], definitions, `${path}.${key}`),
  );
}

suite('typed resources', ['tofu', 'providers', ...CLUSTER_TOOLS], () => {
  const cluster = useApiServer();

  test("every attribute in the provider's schema becomes a field that the server knows, of the right type", async () => {
    const box = clusterSandbox(cluster).write({ 'main.tf': 'provider "kubernetes" {}' });
    await box.ok(['init']);
    const { stdout } = await box.exec('tofu', ['providers', 'schema', '-json']);
    const [{ resource_schemas: resources }] = Object.values(JSON.parse(stdout).provider_schemas);
    const { definitions } = JSON.parse((await cluster.kubectl(['get', '--raw', '/openapi/v2'])).stdout);

    const types = Object.keys(resources).filter(kindOfType);
    expect(types).toHaveLength(12);
    for (const type of types) {
      const object = typedObject({ type, values: filled(resources[type].block), unknown: {} }, undefined);
      const group = object.apiVersion === 'v1' ? 'core' : 'apps';
      expect(faults(object, definitions[`io.k8s.api.${group}.v1.${object.kind}`], definitions, type)).toEqual([]);
    }
  });
});
