import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Ajv from 'ajv';
import { afterEach, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { loadConfig } from '../../src/settings/config.ts';
import { parseConfig } from '../../src/settings/config-parser.ts';
import { configSchema } from '../../src/settings/schema.ts';
import { readGiven, resolveSettings } from '../../src/settings/settings.ts';
import { PROJECT, Sandbox } from '../support/sandbox.ts';

const CLEAN = `store: ../plans
stack: "007"
maxAge: 1h30m
protect: [aws_db.main]
var:
  version: 1.10
  zones: [a, b]
hooks:
  pre-plan:
    - run: |
        echo one
        echo two
  post-plan:
    - run: [./policy, --strict]
      timeout: 2m
      allowFailure: true
`;

afterEach(() => vi.unstubAllEnvs());

test('reads values as they were typed, with paths relative to the file', () => {
  const { values, hooks } = parseConfig(CLEAN, '/repo/stack/tfbaton.yaml');
  expect(values).toEqual({
    store: '/repo/plans',
    stack: '007',
    maxAge: 5_400_000,
    protect: ['aws_db.main'],
    var: ['version=1.10', 'zones=["a","b"]'],
  });
  expect(hooks).toMatchObject([
    { phase: 'pre-plan', argv: ['/bin/sh', '-c', 'echo one\necho two\n'] },
    { phase: 'post-plan', argv: ['./policy', '--strict'], timeout: 120_000, allowFailure: true },
  ]);
});

test.for([
  ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
  ['a BOM', `\ufeff${CLEAN}`],
  ['UTF-16', Buffer.from(`\ufeff${CLEAN}`, 'utf16le')],
  ['comments', `${CLEAN.replace('plans\n', 'plans # shared\n')}# the end\n---\n`],
  ['kebab-case keys', CLEAN.replace('maxAge', 'max-age').replace('allowFailure', 'allow-failure')],
])('a file with %s reads as the clean one', async ([, content]) => {
  const box = new Sandbox({ engine: null }).write({ 'tfbaton.yaml': content });
  expect(await loadConfig(box.root)).toEqual({
    ...parseConfig(CLEAN, box.path('tfbaton.yaml')),
    text: expect.any(String),
  });
});

test.for([
  ['stor: x', /:1: unknown key "stor". Did you mean "store"/],
  ['hooks:\n  preplanning: [x]', /:2: unknown phase/],
  ['hooks:\n  pre-plan:\n    - timeout: 1m', /:3: this hook has no command/],
  ['hooks:\n  pre-plan:\n    - {run: x, timeout: 5}', /:3: timeout is invalid. It takes a duration/],
  ['\nmaxDeletes: -1', /:2: maxDeletes is invalid/],
  ['store: [a, b]', /takes a single value/],
  ['maxAge: 1h\nmax-age: 2h', /:2: "maxAge" is set twice/],
  ['protect:\n  - *.db', /:2: a value that starts with \* needs quotes/],
  ['store: a\n---\nstack: b', /second document/],
  ['store:\u00a0a\nstack: b', /:1: .*no-break spaces/],
  ['just text', /expected lines of "key: value"/],
  ['var:\n  token: "hunter2\n', /^(?!.*hunter2).*not valid YAML/s],
])('%j is refused with its line and cause', ([text, message]) => {
  expect(() => parseConfig(text, 'tfbaton.yaml')).toThrow(message);
});

test('a flag wins over a variable, that over the config, and that over the default', () => {
  const config = parseConfig(
    'stack: config\nworkspace: config\nengine: config\nprotect: config\ndenyDestroy: true',
    '/tfbaton.yaml',
  );
  const env = { TFBATON_STACK: 'variable', TFBATON_WORKSPACE: 'variable', TFBATON_PROTECT: 'variable' };
  const given = readGiven({ env, cwd: '/' }, ['stack', 'workspace', 'engine', 'protect', 'denyDestroy'], {
    stack: 'flag',
    protect: ['flag'],
    denyDestroy: 'false',
  });
  expect(resolveSettings(given, config)).toMatchObject({
    stack: 'flag',
    workspace: 'variable',
    engine: 'config',
    lockTimeout: 300_000,
    protect: ['config', 'variable', 'flag'],
    denyDestroy: false,
  });
});

test('the published schema is current, and agrees with the parser', () => {
  const published = JSON.parse(readFileSync(join(PROJECT, 'tfbaton.schema.json'), 'utf8'));
  expect(published, 'Run: bin/tfbaton.js schema > tfbaton.schema.json').toEqual(configSchema());
  const validate = new Ajv({ allowUnionTypes: true }).compile(published);
  expect(validate(parse(CLEAN))).toBe(true);
  for (const text of ['stor: x', 'maxDeletes: -1', 'maxAge: soon', 'hooks: {pre-plan: [{timeout: 1m}]}'])
    expect(validate(parse(text)), text).toBe(false);
});
