import { failed } from '../../base/errors.ts';
import { readPieces, statIfPresent } from '../../base/files.ts';
import { JsonSyntaxError } from '../../base/json-reader.ts';
import { log } from '../../cli/terminal/terminal.ts';
import { planArguments } from '../../engine/arguments.ts';
import { type Engine, requireSuccess } from '../../engine/engine.ts';
import { type PlanFacts, readPlanFacts } from '../../engine/plan-json.ts';
import { variableArguments, variableFlags } from '../../engine/variables.ts';
import { supports } from '../../engine/versions.ts';
import { scratchFile } from '../../runtime/scratch.ts';
import type { StackContext } from '../stack.ts';
import { EarlyShow } from './early-show.ts';

const POLL_MS = 20;

export interface EnginePlan {
  file: string;
  /** The file that holds what plan printed. Keeping that saves a second `show`. */
  text: string;
  /** The engine's own verdict. It also covers a refresh that changes nothing but the state. */
  hasChanges: boolean;
  /** Gives the file that holds the plan's JSON. */
  json(): Promise<string>;
}

/** Every `-var` and `-var-file` that the engine's plan gets, from whatever source. */
export function planVariables({ settings, dir, hooks, engineArgs }: StackContext): string[] {
  return variableFlags([...variableArguments(settings, dir), ...engineArgs], hooks.env, 'plan');
}

/** The variable flags of tfbaton's own command line and settings, less the files that do not exist. */
export function givenVariables({ settings, engineArgs }: StackContext, dir: string): string[] {
  return [...variableArguments(settings, dir, { existingOnly: true }), ...variableFlags(engineArgs, {}, '')];
}

export async function runPlan(engine: Engine, context: StackContext): Promise<EnginePlan> {
  const { settings, dir, engineArgs } = context;
  const file = scratchFile('tfplan');
  const args = planArguments(settings, variableArguments(settings, dir), file, engineArgs, log.colour);
  const show = new EarlyShow(file, () => showJson(engine, file, planVariables(context)));
  // With --skip-empty, the JSON may never be needed.
  const watch = settings.skipEmpty ? undefined : setInterval(() => show.startIfReady(), POLL_MS);
  try {
    const ending = await engine.run(args).finally(() => clearInterval(watch));
    requireSuccess('plan', ending, [0, 2]);
    if (!statIfPresent(file)?.size) {
      throw failed(
        'plan-not-saved',
        'The engine saved no plan file, so there is nothing to hand over. With a remote backend, use local execution.',
      );
    }
    return { file, text: ending.output, hasChanges: ending.code === 2, json: () => show.result() };
  } catch (error) {
    await show.settled();
    throw error;
  }
}

/** Returns the file that holds the plan's JSON. */
export async function showJson(engine: Engine, planFile: string, variables: string[]): Promise<string> {
  return engine.capture(['show', '-json', ...(await readVariables(engine, variables)), planFile]);
}

/** The variable flags for a command that only reads, if this engine takes any there. */
export async function readVariables(engine: Engine, variables: string[]): Promise<string[]> {
  return supports(await engine.version(), 'variablesOnReads') ? variables : [];
}

export async function factsOfJson(file: string): Promise<PlanFacts> {
  const facts = await readPlanFacts(readPieces(file)).catch((error) => {
    if (!(error instanceof JsonSyntaxError)) throw error;
    const advice = 'Check the space in TMPDIR, and that no wrapper around the engine adds to its output.';
    throw failed('invalid-plan-json', `The engine's "show -json" gave no usable plan: ${error.message}. ${advice}`);
  });
  if (facts.errored) throw failed('engine-failed', 'The engine marked its plan as failed. Its output above says why.');
  return facts;
}
