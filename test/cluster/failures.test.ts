import { expect, test } from 'vitest';
import { fromManual } from './manual.ts';
import { Namespace } from './namespace.ts';

test("a plan that fails is not tried again, and the manual's commands then end without an apply", async () => {
  const namespace = await Namespace.create({ 'network/main.tf': 'output "a" { value = var.undeclared }' });
  namespace.describe({ planConfig: namespace.s3 });
  const commands = fromManual('kubernetes.md', 'job=$(tfbaton k8s render network.yaml');
  // A terminal goes on after a command has failed.
  const { stdout, stderr } = await namespace.shell(`set +e\n${commands}`).catch((error) => error);
  expect(stdout, stderr).toMatch(/condition met.*undeclared/s);
  const jobs = await namespace.list('jobs');
  expect(jobs).toHaveLength(1);
  expect(await namespace.finished(`job/${jobs[0].metadata.name}`)).toMatchObject({
    verdict: 'PodFailurePolicy',
    ends: [{ exitCode: 1 }],
  });
});

test('apply, run and drift are each tried four times while what they need is unavailable', async () => {
  const namespace = await Namespace.create({ 'network/main.tf': 'resource "terraform_data" "a" {}' });
  const closed = 'http://127.0.0.1:1';
  const { s3 } = namespace.s3.storage;
  const planConfig = { storage: { s3: { ...s3, url: `s3://plans?endpoint=${closed}` } } };
  namespace.git = { url: closed.replace('127.0.0.1', 'localhost') };
  namespace.describe({ planConfig, approvePlan: 'auto' });
  const cronJob = await namespace.start('--phase drift --schedule @yearly');
  const jobs = [
    await namespace.start('--phase apply --plan latest'),
    await namespace.start('--phase run'),
    await namespace.kubectl(['create', 'job', 'drift', `--from=${cronJob}`, '-o=name']),
  ];
  for (const job of jobs) {
    expect(await namespace.finished(job), job).toMatchObject({
      verdict: 'BackoffLimitExceeded',
      ends: Array(4).fill({ exitCode: 69 }),
    });
  }
});
