import { expect, test } from 'vitest';
import { changedLocators, contradictedSettings, identifyState, stateSelector } from '../../src/engine/backend.ts';
import { Sandbox } from '../support/sandbox.ts';

const identity = (type, config, env = {}, workspace = 'default') =>
  identifyState({ backend: { type, config } }, workspace, env);

test.for([
  ['s3', { bucket: 'b', key: 'dev' }, { access_key: 'new', profile: 'ci', dynamodb_table: null }, { key: 'prod' }],
  [
    'http',
    { address: 'https://ci:one@state.example/dev' },
    { address: 'https://ci:two@state.example/dev' },
    { address: 'https://state.example/prod' },
  ],
  [
    'pg',
    { conn_str: 'host=db dbname=dev password=one' },
    { conn_str: 'host=db dbname=dev password=two' },
    { schema_name: 'prod' },
  ],
  ['local', { path: 'a.tfstate' }, { path: './a.tfstate', workspace_dir: 'unused' }, { path: 'b.tfstate' }],
  ['unheard-of', { place: 'dev' }, { token: 'new' }, { place: 'prod' }],
])('a %s state is told by where it is, and not by its credentials', ([type, config, same, other]) => {
  expect(identity(type, { ...config, ...same }).digest).toBe(identity(type, config).digest);
  expect(identity(type, { ...config, ...other }).digest).not.toBe(identity(type, config).digest);
});

test('a variable that locates the state is compared at apply, unless a setting overrides it', () => {
  const [dev, prod] = ['dev', 'prod'].map((name) => ({ TF_HTTP_ADDRESS: `https://state.example/${name}` }));
  expect(changedLocators(identity('http', {}, dev), dev)).toEqual([]);
  expect(changedLocators(identity('http', {}, dev), prod)).toEqual(['TF_HTTP_ADDRESS']);
  expect(changedLocators(identity('http', { address: 'https://state.example' }, dev), prod)).toEqual([]);
});

test('backend settings select a state, from flags and from files', () => {
  const box = new Sandbox({ engine: null }).write({
    'prod.hcl': 'bucket = "b"\nkey = "prod" # the real one\nregion = "x"',
  });
  const contradicted = (...items) =>
    contradictedSettings(
      identity('s3', { bucket: 'b', key: 'dev' }),
      stateSelector(undefined, items, { cwd: box.root, dir: '/' }),
    );
  expect(contradicted('key=dev', 'region=other', 'missing.hcl')).toEqual([]);
  expect(contradicted('prod.hcl')).toEqual(['key']);
  expect(contradicted('prod.hcl', 'key=dev')).toEqual([]);
});
