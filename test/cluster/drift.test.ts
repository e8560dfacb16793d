import { expect, test } from 'vitest';
import { eventually, Namespace } from './namespace.ts';

test('the CronJob fails with a report when reality differs, and succeeds once it matches', async () => {
  const namespace = await Namespace.create({ 'network/main.tf': 'resource "terraform_data" "missing" {}' });
  // The manual's claim does not exist here, and a drift check needs none.
  namespace.describe();
  const cronJob = await namespace.start('--phase drift --schedule "* * * * *"');
  const scheduled = await eventually(async () => (await namespace.list('jobs'))[0]);
  await namespace.kubectl(['patch', cronJob, '--patch={"spec":{"suspend":true}}']);
  expect(await namespace.finished(`job/${scheduled.metadata.name}`)).toMatchObject({
    verdict: 'PodFailurePolicy',
    ends: [{ exitCode: 2, message: expect.stringContaining('terraform_data.missing') }],
  });

  namespace.publish({ 'network/main.tf': '' });
  const job = await namespace.kubectl(['create', 'job', 'again', `--from=${cronJob}`, '-o=name']);
  expect((await namespace.succeeded(job)).message).toContain('reality matches');
  expect(namespace.backend.state).toBe('');
});
