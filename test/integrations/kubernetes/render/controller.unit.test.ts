import { describe, expect, test } from 'vitest';
import { backendFileText, backendOverride } from '../../../../src/integrations/kubernetes/runner/backend.ts';
import { readinessOf } from '../../../../src/integrations/kubernetes/runner/dependencies.ts';
import { outputsData } from '../../../../src/integrations/kubernetes/runner/outputs.ts';
import { parseRunnerSetup } from '../../../../src/integrations/kubernetes/runner/setup.ts';
import { fillInputs } from '../../../../src/integrations/kubernetes/runner/variables.ts';
import { argsOf, podOf, repository, terraform, toYaml } from './input.ts';
import { refusal, rendered, renderText, warn } from './rendering.ts';

const MOVED = { fromController: true };
const setupOf = (job) =>
  parseRunnerSetup(
    argsOf(job)
      .find((arg) => arg.startsWith('--runner-setup='))
      .slice(15),
  );
const warned = () => warn.mock.calls.map(([text]) => text.split(' ')[1]);
const rolesOf = (spec, options) =>
  renderText(toYaml(repository(), terraform(spec)), options).filter(({ kind }) => kind.startsWith('Role'));

describe('without --from-controller', () => {
  const spec = {
    vars: [{ name: 'a', value: 'b' }],
    varsFrom: [{ kind: 'Secret', name: 's' }],
    tfVarsFiles: ['a.tfvars'],
    writeOutputsToSecret: { name: 'o' },
  };

  test("a resource that rendered in the first release has that release's Job, and nothing else", () => {
    const names = renderText(toYaml(repository(), terraform(spec)), { image: 'tfbaton' }).map(
      ({ metadata }) => metadata.name,
    );
    expect(names).toEqual(['network-plan-5254d7dc']);
  });

  test('each difference gets a warning, which the flag ends', () => {
    rendered(spec);
    expect(warned()).toEqual(
      ['backendConfig', 'serviceAccountName', 'varsFrom', 'tfVarsFiles', 'writeOutputsToSecret'].map(
        (key) => `spec.${key}`,
      ),
    );
    rendered(spec, MOVED);
    expect(warned()).toEqual([]);
  });
});

describe('with --from-controller', () => {
  test("the account, the folder and the backend are the controller's, and the CRD's grace period is not", () => {
    const job = rendered({ runnerTerminationGracePeriodSeconds: 30 }, MOVED);
    expect(podOf(job)).toMatchObject({ serviceAccountName: 'tf-runner', terminationGracePeriodSeconds: 1800 });
    expect(argsOf(job)).toContain('--checkout-dir=/tmp/infra-network');
    expect(setupOf(job).backend).toEqual({ secretSuffix: 'network', inCluster: true, labels: {} });
    expect(setupOf(rendered({ backendConfig: { disable: true } }, MOVED)).backend).toBeUndefined();
  });

  test('numbers are what the API server makes of them', () => {
    const input = `${toYaml(repository(), terraform())}  vars: [{name: a, value: [1.10, 010, 1234567890123456789, "1"]}]`;
    expect(setupOf(renderText(input, MOVED).at(-1)).vars).toEqual({ a: '[1.1,8,1234567890123456789,"1"]' });
  });

  test('"approvePlan: disable" allows no apply', () => {
    const options = { ...MOVED, phase: 'run', wait: 1000 };
    expect(() => rendered({ approvePlan: 'disable' }, options)).toThrow(refusal('drift detection alone'));
  });
});

test.for([
  ['spec.cloud.workspaces needs either', { cloud: { organization: 'a', workspaces: {} } }],
  ['spec.backendConfig.secretsuffix is not a supported', { backendConfig: { secretsuffix: 'a' } }],
  ['spec.backendConfigsFrom[0].kind is invalid', { backendConfigsFrom: [{ kind: 'Vault', name: 'a' }] }],
  [
    'fileMappings[0].path must name a file',
    { fileMappings: [{ secretRef: { name: 'a', key: 'b' }, location: 'home', path: 'a/../../b' }] },
  ],
  [
    'fileMappings[0].location is invalid',
    { fileMappings: [{ secretRef: { name: 'a', key: 'b' }, location: 'root', path: 'a' }] },
  ],
  ['spec.values refers to .dns.zone, but no item', { values: { a: '${{ .dns.zone }}' } }],
  ['spec.values holds a template other than', { values: { a: '${{ .dns.zone | len }}' } }],
  ['spec.dependsOn goes in a circle: network > network', { dependsOn: [{ name: 'network' }] }],
  ['spec is too long', { backendConfig: { customConfiguration: 'x'.repeat(131072) } }],
])('%s', ([message, spec]) => {
  expect(() => rendered(spec)).toThrow(refusal(message));
});

test("a cloud block's token is a variable, and in no file", () => {
  const job = rendered({
    cloud: { organization: 'acme', workspaces: { tags: ['a'] }, hostname: 'my-tfe.example.com', token: 't0ken' },
  });
  expect(podOf(job).containers[0].env).toContainEqual({ name: 'TF_TOKEN_my__tfe_example_com', value: 't0ken' });
  expect(backendOverride(setupOf(job).backend, 'infra')).toBe(
    'terraform {\ncloud {\n  hostname = "my-tfe.example.com"\n  organization = "acme"\n  workspaces { tags = ["a"] }\n}\n}\n',
  );
});

test('a dependency is printed first', () => {
  const input = toYaml(repository(), terraform({ dependsOn: [{ name: 'dns' }] }), terraform({}, { name: 'dns' }));
  const jobs = renderText(input).filter(({ kind }) => kind === 'Job');
  expect(jobs.map(({ metadata }) => metadata.labels['tfbaton/resource'])).toEqual(['dns', 'network']);
});

describe('Roles', () => {
  test('name what is read, in the namespace that has it', () => {
    const spec = {
      serviceAccountName: 'a',
      backendConfigsFrom: [{ kind: 'ConfigMap', name: 'b' }],
      cliConfigSecretRef: { name: 'c', namespace: 'shared' },
    };
    const subjects = [{ kind: 'ServiceAccount', name: 'a', namespace: 'infra' }];
    const reads = (plural, name) => [{ apiGroups: [''], resources: [plural], verbs: ['get'], resourceNames: [name] }];
    expect(rolesOf(spec)).toMatchObject([
      { metadata: { name: 'infra.network-tfbaton', namespace: 'shared' }, rules: reads('secrets', 'c') },
      { metadata: { namespace: 'shared' }, subjects },
      { metadata: { name: 'network-tfbaton', namespace: 'infra' }, rules: reads('configmaps', 'b') },
      { metadata: { namespace: 'infra' }, subjects },
    ]);
  });

  test("follow a custom kubernetes backend, and are left out where the account's rights are not used", () => {
    const customConfiguration = 'backend "kubernetes" {\n secret_suffix = "x"\n namespace = "states"\n}';
    const [role] = rolesOf({ backendConfig: { customConfiguration } });
    expect(role.metadata.namespace).toBe('states');
    expect(role.rules.flatMap((rule) => rule.resourceNames)).toContain('tfstate-default-x');
    expect(rolesOf({ backendConfig: { secretSuffix: 'x', configPath: '/kube/config' } })).toEqual([]);
    expect(rolesOf({ backendConfig: { customConfiguration: 'backend "s3" {}' } })).toEqual([]);
  });
});

describe('in the pod', () => {
  const job = (second, type) => ({
    metadata: { name: type ?? 'new', creationTimestamp: `2026-01-01T00:00:0${second}Z` },
    status: { conditions: type && [{ type, status: 'True' }] },
  });

  test.for([
    ['none', [job(1, 'Suspended')]],
    ['running', [job(1), job(2, 'Complete')]],
    ['complete', [job(2, 'Complete'), job(1, 'Failed')]],
    ['failed', [job(1, 'Complete'), job(2, 'Failed')]],
    ['failed', [job(1, 'Failed'), job(1, 'Complete')]],
  ])('a dependency is %s', ([state, jobs]) => {
    expect(readinessOf(jobs).state).toBe(state);
  });

  test('an input cannot break out of its string, and a missing or composite one is refused', () => {
    const inputs = { a: { text: '","b":"$&', list: [1] } };
    expect(JSON.parse(fillInputs('{"a":"<${{.a.text}}>"}', inputs))).toEqual({ a: '<","b":"$&>' });
    expect(() => fillInputs('"${{ .a.constructor }}"', inputs)).toThrow('does not have');
    expect(() => fillInputs('"${{ .a.list }}"', inputs)).toThrow('is not a string');
  });

  test('backend settings are strings, but for those that the backend takes as objects', () => {
    const settings = new Map(Object.entries({ credentials: '{"a":"${b}"}', endpoints: '{s3="x"}' }));
    expect(backendFileText(settings)).toBe('credentials = "{\\"a\\":\\"$${b}\\"}"\nendpoints = {s3="x"}\n');
    expect(() => backendFileText(new Map([['ca.crt', '']]))).toThrow('no backend setting');
  });

  test('outputs keep their digits, and a wanted one must exist', async () => {
    const outputs = [Buffer.from('{"n":{"type":"number","value":12345678901234567890}}')];
    expect(await outputsData(outputs, undefined)).toEqual({
      n: btoa('12345678901234567890'),
      n__type: btoa('"number"'),
    });
    await expect(outputsData(outputs, [['m', 'm']])).rejects.toThrow('names the output m');
  });

  test("a newer release's setup is refused", () => {
    expect(() => parseRunnerSetup('{"later":true}')).toThrow(refusal('the release that is in its image'));
  });
});
