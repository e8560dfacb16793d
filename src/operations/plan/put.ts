import { allFinished } from '../../base/async.ts';
import { usage } from '../../base/errors.ts';
import { readPieces, statIfPresent, writePieces } from '../../base/files.ts';
import { JsonSyntaxError } from '../../base/json-reader.ts';
import { type PlanFacts, readPlanFacts } from '../../engine/plan-json.ts';
import { Attempt } from '../../repository/draft.ts';
import type { StoredPlan } from '../../repository/stored-plan.ts';
import { countChanges, encodeSummary, hasChanges } from '../../review/summary.ts';
import { scratchFile } from '../../runtime/scratch.ts';
import type { Context } from '../stack.ts';
import { secrecyOf } from './secrecy.ts';
import { judge, warnOfLostState } from './verdict.ts';

/** Stores a plan that another tool made. It has no workspace, so it is applied in a checkout. */
export async function put(context: Context, stack: string): Promise<StoredPlan> {
  const { settings, store, hooks, keyring } = context;
  const planFile = await inputFile(settings.plan, '--plan');
  const jsonFile = await inputFile(settings.planJson, '--plan-json');
  const secrecy = secrecyOf(planFile, settings);
  const withheld = secrecy.valuesWithheld;
  hooks.tell({ STACK: stack, STORE: store.url, PLAN_FILE: planFile, PLAN_JSON: jsonFile });

  const attempt = await Attempt.begin(store, stack, settings.encryptTo);
  warnOfLostState(attempt.history, context.dir);
  try {
    const [{ summary, engineVersion }] = await allFinished([
      factsOf(jsonFile, settings.planJson as string),
      withheld || attempt.add('json', readPieces(jsonFile)),
      attempt.add('plan', readPieces(planFile)),
    ]);
    await attempt.add('summary', encodeSummary(summary));
    const stored = await attempt.commit(
      {
        engine: { version: engineVersion },
        workspace: settings.workspace,
        commit: settings.commit?.toLowerCase(),
        hasChanges: hasChanges(summary),
        changes: countChanges(summary),
        ...secrecy,
      },
      keyring,
    );
    await judge(stored, summary, context);
    return stored;
  } catch (error) {
    await attempt.abort(error);
    throw error;
  }
}

/** A pipe, as from `<(tofu show -json plan)`, can be read only once, so it is copied first. */
async function inputFile(path: string | undefined, flag: string): Promise<string> {
  if (path === undefined) throw usage('missing-option', `put needs ${flag} FILE.`);
  const found = statIfPresent(path);
  if (!found || found.isDirectory()) throw usage('file-not-found', `${flag} names ${path}, which is not a file.`);
  const file = found.isFile() ? path : scratchFile('input');
  if (file !== path) await writePieces(file, readPieces(path));
  if (!statIfPresent(file)?.size) throw usage('invalid-plan', `${flag} names ${path}, which is empty. Plan again.`);
  return file;
}

async function factsOf(file: string, shownAs: string): Promise<PlanFacts> {
  const facts = await readPlanFacts(readPieces(file)).catch((error) => {
    if (!(error instanceof JsonSyntaxError)) throw error;
    throw usage(
      'invalid-plan-json',
      `${shownAs} is unusable: ${error.message}. Give the whole UTF-8 output of "show -json PLAN".`,
    );
  });
  if (facts.errored)
    throw usage('invalid-plan', `${shownAs} describes a plan that failed, which cannot be applied. Plan again.`);
  return facts;
}
