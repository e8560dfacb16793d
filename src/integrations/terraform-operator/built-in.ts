import { messageOf, notFound, refused, toBatonError } from '../../base/errors.ts';
import { readPieces, statIfPresent, writeWhole } from '../../base/files.ts';
import { plural } from '../../base/units.ts';
import { log } from '../../cli/terminal/terminal.ts';
import { variableArguments } from '../../engine/variables.ts';
import { apply } from '../../operations/apply/apply.ts';
import { engineFor, init } from '../../operations/init.ts';
import { readVariables, showJson } from '../../operations/plan/engine-plan.ts';
import { plan } from '../../operations/plan/plan.ts';
import { put } from '../../operations/plan/put.ts';
import type { Context, StackContext } from '../../operations/stack.ts';
import { prune } from '../../repository/prune.ts';
import { parseRef, resolveRef } from '../../repository/refs.ts';
import { StoredPlan } from '../../repository/stored-plan.ts';
import { secretData } from './outputs.ts';
import { notePlanned, planFileDigest, planFileOf, readPlanned } from './planned.ts';
import { type Pod, required } from './pod.ts';
import { replaceSecretData } from './secret.ts';

export async function initTask(context: StackContext): Promise<void> {
  const { version } = await (await init(context)).version();
  const asked = process.env.TFO_TERRAFORM_VERSION;
  // The operator uses that field as the image's tag, and nothing makes a tag true.
  if (asked && /^\d+\.\d+\.\d/.test(asked) && !`${asked}-`.startsWith(`${version}-`))
    log.warn(`spec.terraformVersion is ${asked}, but the image with that tag holds ${version}`);
}

export async function planTask(pod: Pod, context: Context, stack: string): Promise<StoredPlan> {
  const { store, settings } = context;
  // The task's settings rule out --skip-empty, so there is always a plan.
  const stored = (await plan(context, stack, { readBack: true })) as StoredPlan;
  await writeWhole(planFileOf(pod), stored.read('plan'));
  await notePlanned(pod, stored.ref);
  if (settings.keep !== undefined || settings.olderThan !== undefined)
    await prune(store, stack, settings).catch((error) => log.warn(`Old plans were not pruned. ${messageOf(error)}`));
  return stored;
}

export async function applyTask(pod: Pod, context: Context, stack: string): Promise<StoredPlan> {
  const stored = (await plannedBefore(pod, context)) ?? (await adoptPlanFile(pod, context, stack));
  // A module beside the main one widens the workspace to the folder of logs, and the plan task's own log grew since.
  const logs = stored.manifest.origin?.root === pod.generationPath ? ['*.out'] : [];
  const { settings } = context;
  await apply(stored, { ...context, settings: { ...settings, allowChanged: [...settings.allowChanged, ...logs] } });
  // This also runs for a plan that is already applied, so a rerun mends a Secret that was not written.
  if (pod.task === 'apply' && process.env.TFO_SAVE_OUTPUTS === 'true') {
    await saveOutputs(stored, context).catch((cause) => {
      const error = toBatonError(cause);
      error.message += ` ${stored.ref} itself is applied, and running this task again only saves its outputs.`;
      throw Object.assign(error, { ref: stored.ref });
    });
  }
  return stored;
}

async function plannedBefore(pod: Pod, { store, keyring }: Context): Promise<StoredPlan | undefined> {
  const planned = readPlanned(pod);
  if (!planned) return undefined;
  const { task, ref, sha256 } = planned;
  if (task !== pod.task)
    throw refused('wrong-task', `This generation's plan, ${ref}, was made for ${task}, not ${pod.task}. Plan again.`);
  if (((await planFileDigest(pod)) ?? sha256) !== sha256) {
    throw refused(
      'plan-replaced',
      `${planFileOf(pod)} is no longer the plan that was stored as ${ref}, so neither is applied. A script that ` +
        "makes its own plan belongs in the plan task's place.",
    );
  }
  const query = parseRef(ref, () => '');
  return StoredPlan.open(store, await resolveRef(store, query), keyring);
}

/** Stores the `tfplan` that a custom plan script made, so that it too is checked, kept and applied once. */
async function adoptPlanFile(pod: Pod, context: Context, stack: string): Promise<StoredPlan> {
  const file = planFileOf(pod);
  if (!statIfPresent(file))
    throw notFound('plan-not-found', `This generation has no plan: ${file} does not exist. Run its plan task first.`);
  const { settings, dir } = context;
  const planJson = await showJson(engineFor(context), file, variableArguments(settings, dir));
  const stored = await put({ ...context, settings: { ...settings, plan: file, planJson } }, stack);
  await notePlanned(pod, stored.ref);
  return stored;
}

async function saveOutputs(stored: StoredPlan, context: Context): Promise<void> {
  const [namespace, name] = [required('TFO_NAMESPACE'), required('TFO_OUTPUTS_SECRET_NAME')];
  const { TFO_OUTPUTS_TO_INCLUDE, TFO_OUTPUTS_TO_OMIT } = process.env;
  const data = await secretData(await outputsOf(stored, context), TFO_OUTPUTS_TO_INCLUDE, TFO_OUTPUTS_TO_OMIT);
  await replaceSecretData(namespace, name, data);
  log.info(`Saved ${plural(Object.keys(data).length, 'output')} in the Secret ${namespace}/${name}`);
}

async function outputsOf(stored: StoredPlan, context: Context): Promise<AsyncIterable<Buffer>> {
  const { settings, dir } = context;
  if (stored.has('outputs') && !stored.manifest.recipients && settings.encryptTo.length === 0)
    return stored.read('outputs');
  const engine = engineFor(context);
  const variables = await readVariables(engine, variableArguments(settings, dir));
  const workspace = stored.manifest.workspace ?? engine.env.TF_WORKSPACE;
  return readPieces(await engine.capture(['output', '-json', ...variables], { TF_WORKSPACE: workspace }));
}
