import { loadConfig } from '../../settings/config.ts';
import { type Layer, resolveSettings, type Settings } from '../../settings/settings.ts';
import { defaultStack, defaultStore, type Pod, variableFiles } from './pod.ts';

/** The user's settings, between what the operator supplies as defaults and what its contract demands. */
export async function taskSettings(pod: Pod, { given, config }: Settings): Promise<Settings & { stack: string }> {
  const configFile = await loadConfig(pod.module, config);
  const own = resolveSettings(given, configFile);
  const stack = own.stack ?? defaultStack(pod);
  const defaults: Layer = { stack, store: own.store ?? defaultStore(pod), varFile: variableFiles(pod) };
  // That setting asks for a volume that does not grow with each generation.
  const cleansUp = pod.env.TFO_CLEANUP_DISK === 'true' && own.store === undefined;
  if (cleansUp && own.keep === undefined && own.olderThan === undefined) defaults.keep = 1;
  // The apply task also follows a plan with no changes.
  // Its tasks share one folder, in which scripts expect what init and plan left.
  const demands: Layer = { skipEmpty: false, isolate: false };
  if (pod.task === 'plan-delete') Object.assign(demands, { destroy: true, refreshOnly: false, replace: [] });
  return { ...resolveSettings([defaults, ...given, demands], configFile), stack };
}
