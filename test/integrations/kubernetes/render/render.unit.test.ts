import { describe, expect, test } from 'vitest';
import {
  argsOf,
  claimTemplate,
  inPod,
  mountedAt,
  podOf,
  REF,
  repository,
  STORAGE,
  templates,
  terraform,
  toYaml,
  volume,
} from './input.ts';
import { refusal, rendered, renderText, warn } from './rendering.ts';

describe('a faulty resource is refused by its field', () => {
  test.for([
    ['volumeMounts[0].name is "a", but there is no', inPod({ volumeMounts: [{ name: 'a', mountPath: '/a' }] })],
    ['volumes[0].name is "a", which nothing mounts', inPod({ volumes: [volume('a')] })],
    ['volumes[1].name is a duplicate', inPod({ volumes: [volume('a'), volume('a')] })],
    ['volumes[0].name is a duplicate', { ...templates(claimTemplate('a')), ...mountedAt('/a') }],
    ['volumes[0].name is "tfbaton-tmp", but', inPod({ volumes: [volume('tfbaton-tmp')] })],
    ['volumes[0].name is invalid', inPod({ volumes: [volume('My_Volume')] })],
    ['volumes[0] needs exactly one type', inPod({ volumes: [{ name: 'a' }] })],
    ['volumes must be a list', inPod({ volumes: volume('a') })],
    ['volumeMounts[0].mountPath is relative', mountedAt('policies')],
    ['volumeMounts[0].mountPath is blank', mountedAt(' ')],
    ['volumeMounts[1].mountPath is a duplicate', mountedAt('/a', '/b/../a/')],
    ...['/', '/tmp/', '//workspace', '/workspace/source/x', '/tfbaton', '/tfbaton/store/x', '/usr/local', '/dev'].map(
      (path) => ['volumeMounts[0].mountPath is /', mountedAt(path)],
    ),
    ['volumeClaimTemplates[0].metadata.name is blank', templates(claimTemplate(''))],
    ['volumeClaimTemplates[0].spec.resources.requests.storage is blank', templates(claimTemplate('a', ' '))],
    ['requests.storage is invalid', templates(claimTemplate('a', '5GB'))],
    ['requests.storage is invalid', templates(claimTemplate('a', '0Gi'))],
    ['volumeClaimTemplates[1].metadata.name is a duplicate', templates(claimTemplate('a'), claimTemplate('a'))],
    ['volumeClaimTemplates[1].metadata.name is "b", which nothing', templates(claimTemplate('a'), claimTemplate('b'))],
    ['storage.claimName is blank', { planConfig: { storage: { claimName: null } } }],
    [
      'cannot be combined with spec.planConfig.storage.s3',
      { planConfig: { ...STORAGE.s3, ...STORAGE.volumeClaimTemplates } },
    ],
    ['s3.url is invalid', { planConfig: { storage: { s3: { url: 's3://b?regoin=x' } } } }],
    ['azure.url is invalid. It takes a URL such as az://', { planConfig: { storage: { azure: { url: 's3://b' } } } }],
    ['it holds credentials', { planConfig: { storage: { azure: { url: 'az://a/b?sig=x' } } } }],
    ['gcs.url is invalid', { planConfig: { storage: { gcs: { url: 'gs://b?region=x' } } } }],
    ['spec.planconfig is not a supported field. Did you mean "planConfig"?', { planconfig: {} }],
    ['spec.runnerPodTemplate.spec.containers is not a supported', inPod({ containers: [] })],
    ['spec.backendConfig.secretSuffix is missing', { backendConfig: { inClusterConfig: true } }],
    ['spec.webhooks is not supported', { webhooks: [{ url: 'x' }] }],
    ['spec.destroy must be true or false', { destroy: 'false' }],
    ['spec.path leads out', { path: 'a/../../b' }],
    ['spec.vars[0].value is too long', { vars: [{ name: 'a', value: 'x'.repeat(131072) }] }],
    ['spec.vars[0] needs either', { vars: [{ name: 'a' }] }],
    ['spec.varsFrom[0].kind is invalid', { varsFrom: [{ kind: 'secret', name: 'a' }] }],
    ['env[0].value must be a string. Put it in quotes', inPod({ env: [{ name: 'A', value: 1 }] })],
    ['env[0].name is TFBATON_STORE', inPod({ env: [{ name: 'TFBATON_STORE', value: '/a' }] })],
    ['spec.sourceRef.kind is invalid', { sourceRef: { kind: 'Bucket', name: 'platform' } }],
    ['spec.sourceRef names the GitRepository infra/other', { sourceRef: { kind: 'GitRepository', name: 'other' } }],
  ])('%s', ([message, spec]) => {
    expect(() => rendered(spec)).toThrow(refusal(message));
  });

  test.for([
    ['in an emptyDir', {}, { phase: 'apply', planRef: REF }],
    ['in an emptyDir', { planConfig: STORAGE.emptyDir }, { phase: 'apply', planRef: REF }],
    ['needs a plan', { planConfig: STORAGE.s3, approvePlan: 'auto' }, { phase: 'apply' }],
    ['approves another plan', { planConfig: STORAGE.s3, approvePlan: REF }, { phase: 'apply', planRef: 'latest' }],
    ['neither "auto" nor', { planConfig: STORAGE.s3, approvePlan: 'plan-main-b8e362c' }, { phase: 'apply' }],
    ['spec.approvePlan is not "auto"', {}, { phase: 'run' }],
    ['spec.planOnly forbids', { approvePlan: 'auto', planOnly: true }, { phase: 'run' }],
    ["--plan is not a plan's ref", {}, { phase: 'apply', planRef: 'hook-failed: it broke' }],
    ['--plan goes with --phase apply', {}, { planRef: REF }],
    ['--pods goes with --phase apply', {}, { pods: 2 }],
    ['--pods is invalid', {}, { phase: 'apply', pods: 0 }],
    ...[REF, 'set:latest'].map((planRef) => [
      '--pods needs one set',
      { planConfig: STORAGE.s3 },
      { phase: 'apply', planRef, pods: 2 },
    ]),
    ['--schedule goes with', {}, { schedule: '@daily' }],
    ['needs a valid cron --schedule', {}, { phase: 'drift' }],
    ['no Terraform resource named "other"', {}, { resource: 'other' }],
  ])('%s', ([message, spec, options]) => {
    expect(() => rendered(spec, options)).toThrow(refusal(message));
  });
});

test.for(['a: *b', 'a: &b {c: *b}', 'a: {<<: text}'])('%s is refused with its line', (text) => {
  expect(() => renderText(text)).toThrow(refusal('in.yaml:1: this is not valid YAML'));
});

test('a slip in the metadata is not dropped', () => {
  const input = toYaml(repository(), terraform({}, { namespace: undefined, namepsace: 'infra' }));
  expect(() => renderText(input)).toThrow(refusal('Did you mean "namespace"?'));
});

test('a field without effect is reported, unless it is switched off', () => {
  rendered({
    interval: '1m',
    writeOutputsToSecret: { name: 'a' },
    force: false,
    serviceAccountName: 'a',
    backendConfig: { disable: true },
  });
  expect(warn.mock.calls.map(([text]) => text.split(' ')[1])).toEqual(['spec.interval', 'spec.writeOutputsToSecret']);
});

test.for([
  [{ branch: 'a' }, 'refs/heads/a'],
  [{ branch: 'a', tag: 'b' }, 'refs/tags/b'],
  [{ semver: '1.x', name: 'refs/pull/1/head' }, 'refs/pull/1/head'],
  [{ branch: 'a', commit: 'abc1234' }, 'abc1234'],
])('the ref %j is %s, unless --revision is given', ([ref, expected]) => {
  expect(argsOf(rendered({}, {}, { ref }))).toContain(`--git-ref=${expected}`);
  expect(argsOf(rendered({}, { revision: 'def5678' }, { ref }))).toContain('--git-ref=def5678');
});

test('of several resources, the one that owns the plan is applied, with no repository', () => {
  const input = toYaml(...['dns', 'network'].map((name) => terraform({ planConfig: STORAGE.s3 }, { name })));
  const names = renderText(input, { phase: 'apply', planRef: REF }).map(({ metadata }) => metadata.name);
  expect(names).toEqual([expect.stringMatching(/^network-apply-/)]);
  expect(() => renderText(input, { phase: 'apply', planRef: 'latest' })).toThrow(refusal('--resource'));
});

test('numbers keep their digits, and modes and switches read as kubectl reads them', () => {
  const job = renderText(`${toYaml(repository(), terraform())}  destroy: yes
  vars:
    - {name: version, value: 1.10}
    - {name: keys, value: {on: off, 010: 2026-01-01}}
    - {name: ids, value: [12345678901234567890, 012345678901]}
  runnerPodTemplate:
    spec:
      volumes: [{<<: &name {name: hooks}, configMap: {name: hooks, defaultMode: 0755}}]
      volumeMounts: [{<<: *name, mountPath: /hooks}]`).at(-1);
  const expected = ['--destroy', '--var=version=1.10', '--var=ids=[12345678901234567890,012345678901]'];
  expect(argsOf(job)).toEqual(expect.arrayContaining(expected));
  expect(argsOf(job)).toContain('--var=keys={"on":false,"010":"2026-01-01"}');
  expect(podOf(job).volumes.at(-1)).toEqual({ name: 'hooks', configMap: { name: 'hooks', defaultMode: 0o755 } });
});

test('the latest set needs an approval, as the latest plan does', () => {
  const job = rendered({ planConfig: STORAGE.s3 }, { phase: 'apply', planRef: 'set:latest' });
  expect(argsOf(job)).toContain('--require-approval');
});

test("a pod asks for Azure's workload identity unless its store has a Secret", () => {
  const labelOf = (azure) =>
    rendered({ planConfig: { storage: { azure } } }).spec.template.metadata.labels['azure.workload.identity/use'];
  expect(labelOf({ url: 'az://a/b' })).toBe('true');
  expect(labelOf({ url: 'az://a/b', secretRef: { name: 'key' } })).toBeUndefined();
});

describe('an OCIRepository', () => {
  const withArtifact = (spec, options) => {
    const source = { ...repository(), kind: 'OCIRepository', spec: { url: 'oci://images.example.com/a', ...spec } };
    return renderText(
      toYaml(source, terraform({ sourceRef: { kind: 'OCIRepository', name: 'platform' } })),
      options,
    ).at(-1);
  };

  test('has its login and its CA in one folder', () => {
    const job = withArtifact({ ref: { tag: 'v1' }, secretRef: { name: 'pull' }, certSecretRef: { name: 'ca' } });
    expect(argsOf(job)).toEqual(expect.arrayContaining(['--oci-ref=v1', '--oci-secret-dir=/tfbaton/git']));
    expect(podOf(job).volumes.at(-1).projected.sources).toEqual([
      { secret: { name: 'pull' } },
      { secret: { name: 'ca' } },
    ]);
  });

  test.for([
    ['spec.url is invalid', { url: 'oci://images.example.com/a:v1' }],
    ['spec.ref.digest is invalid', { ref: { digest: 'sha256:abc' } }],
    ['spec.ref.semver is not supported. Name a tag', { ref: { semver: '1.x', tag: 'v1' } }],
    ['spec.verify is not supported. Verify', { verify: { provider: 'cosign' } }],
    ['spec.provider is not supported', { provider: 'aws' }],
    ['--revision is invalid', {}, { revision: 'refs/heads/a' }],
  ])('is refused: %s', ([message, spec, options]) => {
    expect(() => withArtifact(spec, options)).toThrow(refusal(message));
  });
});
