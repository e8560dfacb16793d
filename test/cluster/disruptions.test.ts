import { expect, test } from 'vitest';
import { eventually, Namespace } from './namespace.ts';

const stackThatRuns = (command) => ({
  'network/main.tf': `resource "terraform_data" "first" {}
    resource "terraform_data" "second" {
      depends_on = [terraform_data.first]
      provisioner "local-exec" { command = "${command}" }
    }`,
});

/** Evicts a pod as a drain does. The finalizer keeps its record, so that the test can see how it ended. */
async function evict(namespace, { metadata: { name } }) {
  await namespace.kubectl(['patch', 'pod', name, '--patch={"metadata":{"finalizers":["example.com/keep"]}}']);
  const input = JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } });
  const path = `/api/v1/namespaces/${namespace.name}/pods/${name}/eviction`;
  await namespace.kubectl(['create', '--raw', path, '-f', '-'], { input });
}

/** Keeps the engine of a Job's first pod waiting for the state's lock, and evicts the pod meanwhile. */
async function evictWhilePlanning(namespace) {
  const { backend } = namespace;
  backend.lock = JSON.stringify({ ID: 'another-run' });
  const job = await namespace.start();
  await eventually(() => backend.refusedLocks > 0);
  await evict(namespace, (await namespace.pods(job))[0]);
  await eventually(async () => (await namespace.pods(job))[0].status.phase !== 'Running');
  backend.lock = '';
  return job;
}

test('an evicted plan is made again; an evicted apply saves its state, and its retry refuses the plan', async () => {
  const namespace = await Namespace.create(stackThatRuns('exec sleep 3600'));
  const { backend, box } = namespace;
  namespace.describe({ planConfig: namespace.s3 });
  const plan = await namespace.finished(await evictWhilePlanning(namespace));
  expect(plan).toMatchObject({ verdict: 'Complete', ends: [{ exitCode: 143 }, { exitCode: 0 }] });
  const ref = plan.ends[1].message;
  expect(await box.json(['list'])).toMatchObject([{ ref, status: 'ready' }]);

  const job = await namespace.start(`--phase apply --plan ${ref}`);
  await evict(namespace, await namespace.untilLogged(job, 'Executing:'));
  const apply = await namespace.finished(job);
  expect(apply).toMatchObject({ verdict: 'PodFailurePolicy', ends: [{ exitCode: 143 }, { exitCode: 77 }] });
  expect(apply.ends[1].message).toContain('interrupted');
  expect(await box.status(ref)).toBe('interrupted');
  expect(backend.resources).toContain('first');
  expect(backend.lock).toBe('');
});

test('an evicted run saves its state, and is not tried again', async () => {
  const namespace = await Namespace.create(stackThatRuns('exec sleep 3600'));
  namespace.describe({ planConfig: namespace.s3, approvePlan: 'auto' });
  const job = await namespace.start('--phase run');
  await evict(namespace, await namespace.untilLogged(job, 'Executing:'));
  expect(await namespace.finished(job)).toMatchObject({ verdict: 'PodFailurePolicy', ends: [{ exitCode: 143 }] });
  expect(await namespace.box.json(['list'])).toMatchObject([{ status: 'interrupted' }]);
  expect(namespace.backend.resources).toContain('first');
  expect(namespace.backend.lock).toBe('');
});

test('an apply that runs out of memory fails its Job, and the next pod does not apply the plan again', async () => {
  const namespace = await Namespace.create(stackThatRuns('exec tail /dev/zero'));
  const { backend, box } = namespace;
  namespace.describe({ planConfig: namespace.s3 }, { resources: { limits: { memory: '384Mi' } } });
  const { message: ref } = await namespace.succeeded(await namespace.start());
  const killed = await namespace.finished(await namespace.start(`--phase apply --plan ${ref}`));
  expect(killed).toMatchObject({ verdict: 'PodFailurePolicy', ends: [{ exitCode: 137, reason: 'OOMKilled' }] });
  expect(await namespace.logs(killed.pods[0])).toContain('Applying');
  expect(await box.status(ref)).toBe('applying');
  expect(backend.lock).not.toBe('');

  namespace.describe({ planConfig: namespace.s3 });
  expect(await namespace.finished(await namespace.start(`--phase apply --plan ${ref}`))).toMatchObject({
    verdict: 'PodFailurePolicy',
    ends: [{ exitCode: 75, message: expect.stringContaining(`tfbaton resolve ${ref}`) }],
  });
});
