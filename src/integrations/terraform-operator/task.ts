import { usage } from '../../base/errors.ts';
import { log } from '../../cli/terminal/terminal.ts';
import { Hooks } from '../../hooks/hooks.ts';
import { Keyring } from '../../repository/encryption.ts';
import { checkStackName } from '../../repository/layout.ts';
import type { StoredPlan } from '../../repository/stored-plan.ts';
import type { Settings } from '../../settings/settings.ts';
import { openStore } from '../../store/open.ts';
import { applyTask, initTask, planTask } from './built-in.ts';
import { logFileOf } from './log-file.ts';
import { forgetPlanned } from './planned.ts';
import { readPod } from './pod.ts';
import { findScript, runScript } from './script.ts';
import { taskSettings } from './settings.ts';
import { installSshKeys } from './ssh-keys.ts';

/** Does the task that terraform-operator started this pod for. Gives the plan that it made or applied, if any. */
export async function runTask(given: Settings): Promise<StoredPlan | undefined> {
  const pod = readPod();
  const phase = pod.task.replace(/-delete$/, '');
  // A script can call "tfbaton task" for the built-in behaviour. Its output is in the log file already.
  const inScript = process.env.TFBATON_IN_TASK_SCRIPT === 'true';
  if (!inScript) log.copyTo(logFileOf(pod));
  log.info(`Task ${pod.task} of generation ${process.env.TFO_GENERATION ?? '?'}`, { task: pod.task });
  process.env.HOME ||= pod.root;
  if (phase === 'plan') forgetPlanned(pod);
  installSshKeys(pod);

  const settings = await taskSettings(pod, given);
  await log.configure(settings);
  const stack = checkStackName(settings.stack);
  const script = inScript ? undefined : await findScript();
  if (script) {
    const facts = { TFBATON_IN_TASK_SCRIPT: 'true', TFBATON_STORE: settings.store, TFBATON_STACK: stack };
    await runScript(script, pod, { ...process.env, ...facts });
    return undefined;
  }
  if (!['init', 'plan', 'apply'].includes(phase)) {
    throw usage(
      'unknown-task',
      `The task ${pod.task} has no script. Only init, plan, apply and their -delete forms are built in.`,
    );
  }

  const hooks = new Hooks().use(settings, pod.module);
  const stackContext = { settings, dir: pod.module, engineArgs: [], hooks };
  hooks.tell({ STACK: stack });
  if (phase === 'init') return hooks.around(() => initTask(stackContext)).then(() => undefined);
  const context = { ...stackContext, store: await openStore(settings), keyring: new Keyring(settings.identity) };
  return hooks.around(() => (phase === 'plan' ? planTask : applyTask)(pod, context, stack));
}
