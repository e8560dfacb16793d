import { PHASES } from '../hooks/hook.ts';
import { timeout } from './option.ts';
import { CONFIG_KEYS, MAPPING_KEYS, type OptionKey, optionFor } from './options.ts';

/** The JSON Schema of tfbaton.yaml. */
export function configSchema(): object {
  const hook = { $ref: '#/definitions/hook' };
  const hooks = {
    description: 'commands to run around each phase',
    type: 'object',
    additionalProperties: false,
    properties: Object.fromEntries(PHASES.map((phase) => [phase, { anyOf: [hook, { type: 'array', items: hook }] }])),
  };
  const command = { type: 'string', minLength: 1, description: 'runs in sh' };
  const argv = { type: 'array', minItems: 1, items: { type: ['string', 'number'] }, description: 'runs with no shell' };
  const properties = { run: { anyOf: [command, argv] }, timeout: timeout.schema, allowFailure: { type: 'boolean' } };
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'tfbaton.yaml',
    type: 'object',
    additionalProperties: false,
    properties: { $schema: { type: 'string' }, ...Object.fromEntries(CONFIG_KEYS.map(property)), hooks },
    definitions: {
      hook: { anyOf: [command, { type: 'object', additionalProperties: false, required: ['run'], properties }] },
    },
  };
}

function property(key: OptionKey): [string, object] {
  const { kind, description, repeats } = optionFor(key);
  const mapping = MAPPING_KEYS.includes(key) ? [{ type: 'object' }] : [];
  const schema = repeats ? { anyOf: [kind.schema, { type: 'array', items: kind.schema }, ...mapping] } : kind.schema;
  return [key, { description, ...schema }];
}
