import { sleep } from '../../../base/async.ts';
import { BatonError } from '../../../base/errors.ts';
import type { Run } from '../../../runtime/run.ts';
import { apiPath, readObject } from '../api.ts';
import { compareText } from '../export/values.ts';
import { fitted, LONGEST } from '../render/names.ts';
import type { RunnerSetup } from './setup.ts';
import { namespaceFor, PHASE_LABEL, RESOURCE_LABEL } from './setup.ts';

const LOOK_EVERY_MS = 2000;

export interface JobRecord {
  metadata: { name: string; creationTimestamp: string };
  status?: { conditions?: { type: string; status: string }[] };
}

type Readiness = { state: 'none' } | { state: 'running' | 'failed' | 'complete'; job: string };

/** Where a resource stands, by its Jobs that apply. A suspended Job that never ran says nothing. */
export function readinessOf(jobs: readonly JobRecord[]): Readiness {
  const is = (job: JobRecord, type: string): boolean =>
    job.status?.conditions?.some((condition) => condition.type === type && condition.status === 'True') ?? false;
  const started = jobs.filter((job) => !is(job, 'Suspended'));
  const running = started.find((job) => !is(job, 'Complete') && !is(job, 'Failed'));
  if (running) return { state: 'running', job: running.metadata.name };
  // Times are in whole seconds, and in a tie the failure counts.
  const order = (job: JobRecord): string => `${job.metadata.creationTimestamp} ${is(job, 'Failed')}`;
  const newest = started.sort((a, b) => compareText(order(a), order(b))).at(-1);
  return newest
    ? { state: is(newest, 'Failed') ? 'failed' : 'complete', job: newest.metadata.name }
    : { state: 'none' };
}

/** Waits while a dependency is being applied. A pod that applies also needs each to have been applied. */
export async function awaitDependencies(run: Run, { dependsOn = [] }: RunnerSetup, applies: boolean): Promise<void> {
  for (const dependency of dependsOn) {
    const namespace = namespaceFor(run, dependency);
    const name = `${namespace}/${dependency.name}`;
    const selector = `${RESOURCE_LABEL}=${fitted(dependency.name, LONGEST.label)},${PHASE_LABEL} in (apply,run)`;
    const path = `${apiPath(namespace, 'jobs')}?labelSelector=${encodeURIComponent(selector)}`;
    const look = async (): Promise<Readiness> =>
      readinessOf((await readObject<{ items: JobRecord[] }>(run, path, `the Jobs of ${name}`))?.items ?? []);

    let found = await look();
    if (found.state === 'running') run.log.info(`Waiting for the Job ${found.job} of the dependency ${name}`);
    while (found.state === 'running') {
      await sleep(LOOK_EVERY_MS, run.stop);
      found = await look();
    }
    if (found.state === 'failed') {
      throw new BatonError(
        'dependency-failed',
        `The Job ${found.job} of the dependency ${name} failed. Apply that resource first.`,
      );
    }
    if (found.state !== 'none') continue;
    const absence = `The dependency ${name} has no Job that applied it.`;
    if (applies)
      throw new BatonError(
        'dependency-not-applied',
        `${absence} Run its phase run or apply first, even for an empty plan.`,
      );
    run.log.warn(`${absence} This pod changes nothing, and goes on.`);
  }
}
