import { createHash, randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { fromYaml } from '../integrations/kubernetes/render/input.ts';
import { fromManual } from './manual.ts';
import { cluster, Namespace } from './namespace.ts';
import { addClaim, addLocalVolume, claimSpec } from './volumes.ts';

/** The plan's JSON has this twice. It is random, so no compression would fit the plan into an object of etcd's. */
const BULK = randomBytes(2_450_000).toString('base64');
const STACK = `resource "terraform_data" "large" { triggers_replace = sensitive(file("bulk.txt")) }
output "digest" { value = filesha256("bulk.txt") }`;

/** A stack with a large plan, and a resource with the manual's hooks. */
async function setUp(specOf) {
  const namespace = await Namespace.create({ 'network/main.tf': STACK, 'network/bulk.txt': BULK });
  const hook = 'echo "$TFBATON_PHASE: $(cat /policies/rule), user $(id -u), $(wc -c < "$TFBATON_PLAN_JSON") bytes"';
  await namespace.add(
    { kind: 'ConfigMap', metadata: { name: 'network-hooks' }, data: { 'post-plan.sh': hook, 'pre-apply.sh': hook } },
    { kind: 'ConfigMap', metadata: { name: 'policies' }, data: { rule: 'no-public-buckets' } },
  );
  const [{ runnerPodTemplate }] = fromYaml(fromManual('kubernetes.md', 'name: network-hooks'));
  namespace.describe(await specOf(namespace), runnerPodTemplate.spec);
  return namespace;
}

async function expectLargePlanApplied(namespace, log) {
  for (const phase of ['post-plan', 'pre-apply']) {
    const [, bytes] = new RegExp(`${phase}: no-public-buckets, user 65532, (\\d+) bytes`).exec(log) ?? [];
    expect(Number(bytes), log).toBeGreaterThan(6_500_000);
  }
  const { outputs, resources } = JSON.parse(namespace.backend.state);
  expect(outputs.digest.value).toBe(createHash('sha256').update(BULK).digest('hex'));
  expect(resources.map(({ name }) => name)).toEqual(['large']);

  const all = JSON.stringify({ key: btoa('\0'), range_end: btoa('\0') });
  const { kvs } = await (await fetch(`${cluster.etcd}/v3/kv/range`, { method: 'POST', body: all })).json();
  const own = kvs.filter(({ key }) => atob(key).includes(namespace.name)).map(({ value }) => atob(value));
  expect(own.join()).toContain('post-plan.sh');
  expect(own.join()).not.toContain(BULK.slice(0, 40));
  expect(own.join().length).toBeLessThan(100_000);
}

const LASTING = {
  async claimName(namespace) {
    await addLocalVolume(namespace);
    await addClaim(namespace);
    return {};
  },
  async volumeClaimTemplates(namespace) {
    await addLocalVolume(namespace);
    return { planConfig: { volumeClaimTemplates: [{ metadata: { name: 'plans' }, spec: claimSpec(namespace) }] } };
  },
  s3: (namespace) => ({ planConfig: namespace.s3 }),
};

test.for(Object.keys(LASTING))("the manual's commands plan and apply 6.5 MB in two Jobs, on %s", async (form) => {
  const namespace = await setUp(LASTING[form]);
  const printed = await namespace.shell(fromManual('kubernetes.md', 'job=$(tfbaton k8s render network.yaml'));
  const [, job] = /(\S+) created$/.exec(printed);
  const { message, log } = await namespace.succeeded(job);
  expect(message).toMatch(new RegExp(`^${namespace.name}/network/\\d{8}T`));
  expect(printed).toContain(message);
  await expectLargePlanApplied(namespace, printed + log);
});

test('on an emptyDir, one pod plans 6.5 MB, waits, and applies once it is approved through kubectl exec', async () => {
  const namespace = await setUp(() => ({ planConfig: { storage: { emptyDir: {} } } }));
  const job = await namespace.start('--phase run --wait 30m');
  const pod = await namespace.untilLogged(job, 'for an approval');
  const [, ref] = /tfbaton approve (\S+-[0-9a-f]+)/.exec(await namespace.logs(pod));
  expect(namespace.backend.resources).toEqual([]);

  const approve = fromManual('kubernetes.md', 'kubectl exec job/NAME');
  await namespace.shell(approve.replace('exec job/NAME', `-n infra exec ${job}`).replace('REF', ref));
  const { message, log } = await namespace.succeeded(job);
  expect(message).toBe(ref);
  await expectLargePlanApplied(namespace, log);
});
