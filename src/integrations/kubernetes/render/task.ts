import { CHECKOUT, OWN, TERMINATION_LOG } from './layout.ts';
import type { Resource } from './resource.ts';
import type { Source } from './source.ts';

/** What one pod does. */
export type Task =
  | { phase: 'plan' | 'drift'; source: Source }
  | { phase: 'run'; source: Source; wait?: number }
  | { phase: 'apply'; plan: string; wait?: number };

/** Refuses a task that the resource forbids, or that could not work in a pod. */
export function checkTask({ spec, storage, approvePlan, planOnly }: Resource, task: Task): void {
  if (task.phase !== 'apply' && task.phase !== 'run') return;
  if (planOnly) throw spec.get('planOnly').fault(`forbids the phase ${task.phase}. Remove it to apply.`);
  if (task.phase === 'apply' && !storage.lasts) {
    throw spec
      .get('planConfig')
      .fault(
        'keeps the plan in an emptyDir, which ends with its pod, so no separate apply can read it. Use --phase run, ' +
          'or keep plans on a claim or in S3.',
      );
  }
  if (task.phase === 'run' && approvePlan !== 'auto' && task.wait === undefined) {
    throw spec
      .get('approvePlan')
      .fault('is not "auto", so a run may not apply its plan. Set it, or give --wait to wait for "tfbaton approve".');
  }
}

/** The runner's command line. The store and the stack are in its environment. */
export function taskArguments(resource: Resource, task: Task): string[] {
  const { path = '.', variables, parallelism } = resource;
  const flags = (name: string, ...values: (string | undefined)[]): string[] =>
    values.flatMap((value) => (value === undefined ? [] : `--${name}=${value}`));
  const operands =
    task.phase === 'apply'
      ? [task.plan]
      : [
          path.startsWith('-') ? `./${path}` : path,
          ...flags('git-url', task.source.url),
          ...flags('git-ref', task.source.ref),
          ...flags('git-secret-dir', task.source.secret && OWN.git.mountPath),
          ...(task.source.submodules ? ['--git-submodules'] : []),
          ...flags('checkout-dir', CHECKOUT),
          ...flags('target', ...resource.targets),
          ...(resource.destroy && task.phase !== 'drift' ? ['--destroy'] : []),
        ];
  return [
    task.phase,
    ...operands,
    ...approval(resource, task),
    ...flags('workspace', resource.workspace),
    // Apply gets the variables too, because ephemeral ones are not stored.
    ...flags('var', ...variables.assignments),
    ...flags('var-file', ...resource.varFiles.map((file) => `${CHECKOUT}/${file}`)),
    ...flags('termination-log', TERMINATION_LOG),
    ...(parallelism ? ['--', `-parallelism=${parallelism}`] : []),
  ];
}

function approval({ approvePlan }: Resource, task: Task): string[] {
  if (task.phase !== 'apply' && task.phase !== 'run') return [];
  if (task.wait !== undefined) return [`--wait=${Math.ceil(task.wait / 1000)}s`];
  if (task.phase === 'run') return ['--auto-approve'];
  // To name a plan is to approve it, but nobody can know which plan will be the latest when the pod starts.
  return /(^|\/)latest$/.test(task.plan) && approvePlan !== 'auto' ? ['--require-approval'] : [];
}
