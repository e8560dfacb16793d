import { expect, test } from 'vitest';
import { barrier } from './barrier.ts';
import { fromManual } from './manual.ts';
import { IMAGE, kubectl, Namespace, onNode } from './namespace.ts';
import { addClaim, addNfsVolume, NFS_SERVER } from './volumes.ts';

async function setUp(exported) {
  const namespace = await Namespace.create({ 'network/main.tf': 'resource "terraform_data" "a" {}' });
  const folder = await addNfsVolume(namespace, exported);
  await addClaim(namespace);
  namespace.describe();
  return { namespace, ...folder };
}

/** Plans as the default user. Then a pod of each of two other users goes for the claim, at the same moment. */
async function expectOneApplyOfTwo(namespace, onServer) {
  const { message: ref } = await namespace.succeeded(await namespace.start());
  const users = [48_213, 48_214];
  await namespace.add({ kind: 'ConfigMap', metadata: { name: 'hooks' }, data: { 'pre-apply': await barrier(2) } });
  const hooks = {
    env: [{ name: 'TFBATON_HOOKS_DIR', value: '/hooks' }],
    volumes: [{ name: 'hooks', configMap: { name: 'hooks' } }],
    volumeMounts: [{ name: 'hooks', mountPath: '/hooks' }],
  };
  const jobs = [];
  for (const user of users) {
    namespace.describe({}, { ...hooks, podSecurityContext: { runAsUser: user, runAsGroup: user } });
    jobs.push(await namespace.start(`--phase apply --plan ${ref}`));
  }
  const racers = [];
  for (const [index, job] of jobs.entries()) {
    const { pods, ends } = await namespace.finished(job);
    racers.push({ user: users[index], ends, applied: (await namespace.logs(pods[0])).includes('Apply complete!') });
  }
  const [loser, winner] = racers.sort((a, b) => a.applied - b.applied);
  expect(winner).toMatchObject({ applied: true, ends: [{ exitCode: 0, message: ref }] });
  expect(loser).toMatchObject({ applied: false, ends: [{ exitCode: 75 }] });
  expect(namespace.backend.resources).toEqual(['a']);
  // Either pod may be the first to probe the store.
  const files = await onNode(`find ${onServer} -type f ! -path '*/probes/*' -printf '%U:%G %m\\n' | sort -u`);
  expect(files.split('\n')).toEqual([`${winner.user}:65532 660`, '65532:65532 660']);
  const probe = await onNode(`find ${onServer} -type f -path '*/probes/*' -printf '%U:%G %m'`);
  expect(users.map((user) => `${user}:65532 660`)).toContain(probe);
}

test('a new root-squashed export fails four pods with advice, and after that two users share it', async () => {
  const { namespace, onServer } = await setUp('root-squashed');
  const job = await namespace.start();
  const command = fromManual('volumes.md', 'install -d -m 2770 -g 65532 /srv/export');
  const advised = { exitCode: 69, message: expect.stringMatching(/NFS.*install -d -m 2770 -g/) };
  expect(await namespace.finished(job)).toMatchObject({
    verdict: 'BackoffLimitExceeded',
    ends: Array(4).fill(advised),
  });

  await onNode(command.replace('/srv/export', onServer));
  await namespace.shell(fromManual('kubernetes.md', 'kubectl delete jobs').replace('kubectl', 'kubectl -n infra'));
  await expectOneApplyOfTwo(namespace, onServer);
});

test("the manual's Job prepares an export that trusts root, and two users share it", async () => {
  const { namespace, path, onServer } = await setUp('plain');
  const input = fromManual('volumes.md', 'name: prepare-store')
    .replace(/image: .*/, `image: ${IMAGE}`)
    .replace('nfs.example.com, path: /export', `${NFS_SERVER}, path: ${path}`);
  await kubectl(['apply', '-f', '-'], { input });
  await kubectl(['wait', '--for=condition=complete', '--timeout=10m', 'job/prepare-store']);
  await expectOneApplyOfTwo(namespace, onServer);
});

test.for([
  ["a group's folder", 'root-squashed', '-m 2770 -g 3000', { supplementalGroups: [3000] }, '65532:3000'],
  ['an export that maps every user to its owner', 'all-squashed', '-o 4000 -g 4000', {}, '4000:4000'],
])('a plan is stored in %s', async ([, exported, ownership, podSecurityContext, owner]) => {
  const { namespace, onServer } = await setUp(exported);
  await onNode(`install -d ${ownership} ${onServer}`);
  namespace.describe({}, { podSecurityContext });
  await namespace.succeeded(await namespace.start());
  expect(await onNode(`find ${onServer} -name '*.manifest.json' -printf '%U:%G'`)).toBe(owner);
});
