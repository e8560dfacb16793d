import { isAbsolute, join, relative, resolve } from 'node:path';
import { allFinished, awaitedLater } from '../../base/async.ts';
import { BatonError } from '../../base/errors.ts';
import { filesIn, isWithin, realPath, statIfPresent, streamIncludes, writePieces } from '../../base/files.ts';
import { globMatcher } from '../../base/glob.ts';
import { bulleted } from '../../base/text.ts';
import { hasConfiguration, requireConfiguration } from '../../engine/stack-files.ts';
import { checkClaimable } from '../../repository/claim.ts';
import type { Origin } from '../../repository/schema.ts';
import type { PartName, StoredPlan } from '../../repository/stored-plan.ts';
import type { Run } from '../../runtime/run.ts';
import { Restoration } from '../../workspace/restore.ts';
import { OWN_FOLDER } from '../../workspace/rules.ts';
import { isCheckout } from '../../workspace/source/checkout.ts';
import type { Stack } from '../stack.ts';
import type { ApplyOptions } from './options.ts';

export interface Place {
  root: string;
  dir: string;
  /** TF_DATA_DIR for the engine. */
  dataDir: string | undefined;
}

export interface Restored {
  place: Place;
  planFile: string;
}

/** Fetches and verifies the plan, and brings its workspace into place. No file shows there before all is verified. */
export async function restore(run: Run, plan: StoredPlan, stack: Stack, options: ApplyOptions): Promise<Restored> {
  const planFile = run.scratch.file('tfplan');
  const fetching = awaitedLater(
    allFinished([writePieces(planFile, plan.read('plan')), plan.verify(['plan', 'summary', 'workspace', 'data-dir'])]),
  );
  const beforePublishing = async (): Promise<void> => {
    await fetching;
    // If another runner has won by now, the files in this place may be its own.
    await plan.reload();
    await checkClaimable(plan, options.retry);
  };
  try {
    return { planFile, place: await restoreWorkspace(run, plan, stack, options, beforePublishing) };
  } finally {
    await Promise.allSettled([fetching]);
  }
}

async function restoreWorkspace(
  { log }: Run,
  plan: StoredPlan,
  stack: Stack,
  options: ApplyOptions,
  beforePublishing: () => Promise<void>,
): Promise<Place> {
  const { hooks } = stack;
  const { origin } = plan.manifest;
  if (!origin) {
    const dir = options.workdir ?? stack.dir;
    await beforePublishing();
    requireConfiguration(dir);
    return { root: dir, dir, dataDir: hooks.env.TF_DATA_DIR };
  }
  const place = placeOf(origin, options.workdir);
  const inPlace = hasConfiguration(place.dir);
  if (place.root !== origin.root) await checkRelocation(plan, origin, place.root);
  // A checkout that tfbaton fetched lasts no longer than a workspace that it restored.
  if ((!inPlace || isCheckout(place.root)) && !options.allowLocalState) checkLocalState(origin, place);

  const dataDir = resolve(place.dir, place.dataDir ?? '.terraform');
  const isAllowed = globMatcher(
    options.allowChanged.map((glob) => glob.replace(/^\.\/|\/$/g, '')),
    '/',
  );
  // The workspace is selected through TF_WORKSPACE, so the user's own selection can stay.
  const mayDiffer =
    (base: string) =>
    (path: string): boolean =>
      isAllowed(path) || join(base, path) === join(dataDir, 'environment');
  const parts = new Map<PartName, Restoration>();
  parts.set(
    'workspace',
    new Restoration({ root: place.root, recordedRoot: origin.root, mayDiffer: mayDiffer(place.root) }),
  );
  if (plan.has('data-dir')) parts.set('data-dir', new Restoration({ root: dataDir, mayDiffer: mayDiffer(dataDir) }));

  log.info(inPlace ? `Applying in place, in ${place.dir}` : `Restoring the workspace at ${place.root}`);
  try {
    for (const [name, restoration] of parts) await restoration.stage(plan.read(name));
    await beforePublishing();
    const aside = join(dataDir, OWN_FOLDER, 'replaced', new Date().toISOString().replace(/\W/g, ''));
    const replaced = [...parts.values()].flatMap((restoration) => restoration.publish(aside));
    if (replaced.length > 0)
      log.warn(`These files got the plan's copy. The ones they replace are kept in ${aside}:${bulleted(replaced)}`);
  } finally {
    for (const restoration of parts.values()) restoration.discard();
  }
  return place;
}

function placeOf(origin: Origin, workdir: string | undefined): Place {
  const root = workdir === undefined || realPath(workdir) === origin.root ? origin.root : realPath(workdir);
  const dataDir = origin.dataDir && resolve(origin.root, origin.dir, origin.dataDir);
  const moved = dataDir && isWithin(origin.root, dataDir) ? join(root, relative(origin.root, dataDir)) : dataDir;
  return { root, dir: join(root, origin.dir), dataDir: moved };
}

async function checkRelocation(plan: StoredPlan, origin: Origin, workdir: string): Promise<void> {
  if (statIfPresent(workdir)?.isDirectory() === false || filesIn(workdir).some((name) => name !== 'lost+found')) {
    throw new BatonError(
      'workdir-not-empty',
      `--workdir ${workdir} is not an empty folder. Name one that is, or a new one.`,
    );
  }
  const advice = `Apply without --workdir, at ${origin.root}.`;
  if (!plan.has('json'))
    throw new BatonError(
      'path-bound',
      `This plan's values are withheld, so they cannot be checked for its path. ${advice}`,
    );
  // As Go writes JSON, and not as the start of a longer name.
  const escaped = JSON.stringify(origin.root)
    .slice(1, -1)
    .replace(/[<>&]/g, (char) => `\\u00${char.charCodeAt(0).toString(16)}`);
  if (await streamIncludes(plan.read('json'), escaped, (next) => !/[\w.-]/.test(String.fromCharCode(next)))) {
    throw new BatonError(
      'path-bound',
      `The plan's values hold the path ${origin.root}, so it would fail half-way elsewhere. ${advice}`,
    );
  }
  const { localState = '' } = origin;
  if (!isAbsolute(localState) && !isWithin(origin.root, resolve(origin.root, origin.dir, localState))) {
    throw new BatonError('path-bound', `The local state ${localState} is relative to the stack's folder. ${advice}`);
  }
}

function checkLocalState({ localState }: Origin, { root, dir }: Place): void {
  const state = localState && resolve(dir, localState);
  if (!state || !isWithin(root, state) || statIfPresent(state)) return;
  throw new BatonError(
    'local-state',
    `This stack keeps local state, in ${state}. That is inside the restored workspace, and would be lost with it. ` +
      'Configure a backend, or a local one with a path outside the workspace, and plan again. If this folder does ' +
      'last, give --allow-local-state.',
  );
}
