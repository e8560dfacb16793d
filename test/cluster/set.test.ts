import { expect, test } from 'vitest';
import { StateBackend } from '../support/state-backend.ts';
import { barrier } from './barrier.ts';
import { fromManual } from './manual.ts';
import { forPods, Namespace } from './namespace.ts';

test("the pods of one Job share a set that was planned on the user's machine", async () => {
  const namespace = await Namespace.create({});
  const { box } = namespace;
  // Each pod takes one member at a time, so the first two can only end in two pods.
  const together = await barrier(2);
  const commands = { a: together, b: together, c: 'true' };
  const backends = {};
  for (const [name, command] of Object.entries(commands)) {
    backends[name] = await StateBackend.start();
    namespace.publish({
      // A plan holds its backend's address, so that must be a name which leads there from both sides.
      [`${name}/backend.tf`]: backends[name].configuration.replaceAll('127.0.0.1', 'localhost'),
      [`${name}/main.tf`]: `resource "terraform_data" "${name}" {\n provisioner "local-exec" { command = "${command}" }\n}`,
    });
  }
  namespace.publish({ 'tfbaton.yaml': 'stacks:\n  a: {dir: a}\n  b: {dir: b}\n  c: {dir: c, after: [a, b]}\n' });
  const pod = {
    env: [{ name: 'TFBATON_CONCURRENCY', value: '1' }],
    hostAliases: [{ ip: forPods('127.0.0.1'), hostnames: ['localhost'] }],
  };
  namespace.describe({ planConfig: namespace.s3 }, pod, 'runner.yaml');
  namespace.installEngine();

  const script = fromManual('kubernetes.md', '--pods 4').replace('s3://plans/infra', '"$TFBATON_STORE"');
  const [, job] = /(\S+) created$/.exec(await namespace.shell(script, { TFBATON_ISOLATE_DIR: undefined }));
  const { verdict, pods, ends } = await namespace.finished(job);
  expect({ verdict, ends }).toMatchObject({
    verdict: 'Complete',
    ends: Array(4).fill({ exitCode: 0, message: expect.stringMatching(/^set:\S+$/) }),
  });
  const logs = await Promise.all(pods.map((each) => namespace.logs(each)));
  for (const [name, backend] of Object.entries(backends)) {
    expect(logs.filter((log) => log.includes(`terraform_data.${name}: Creating`))).toHaveLength(1);
    expect(backend.resources).toEqual([name]);
  }
  expect((await box.json(['list'])).map(({ status }) => status)).toEqual(Array(3).fill('applied'));
});
