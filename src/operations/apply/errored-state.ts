import { constants, mkdirSync, type Stats } from 'node:fs';
import { dirname, join } from 'node:path';
import { hasAccess, readPieces, statIfPresent, streamIncludes, writeWhole } from '../../base/files.ts';
import type { Engine } from '../../engine/engine.ts';
import { withoutColours } from '../../engine/plan-file.ts';
import { dataDirOf } from '../../engine/stack-files.ts';
import type { Run } from '../../runtime/run.ts';
import type { Ending } from '../../runtime/run-process.ts';
import { OWN_FOLDER } from '../../workspace/rules.ts';

/** Where the engine put a state that the backend refused: in `errored.tfstate`, or failing that in its output. */
export type LostStateLocation = 'file' | 'log';

/** Watches for `errored.tfstate`, which the engine writes when the backend refuses the state. */
export class ErroredState {
  private constructor(
    readonly file: string,
    private readonly before: Stats | undefined,
  ) {}

  /** Call it just before the engine starts. An older file may be the only copy of a state, so it is kept aside. */
  static async watch({ run: { log }, dir, env }: Engine): Promise<ErroredState> {
    const file = join(dir, 'errored.tfstate');
    const before = statIfPresent(file);
    if (before) {
      const aside = join(dataDirOf(dir, env), OWN_FOLDER, `errored-${Math.round(before.mtimeMs)}.tfstate`);
      mkdirSync(dirname(aside), { recursive: true });
      await writeWhole(aside, readPieces(file));
      log.warn(`${file} is from an earlier apply. A copy is kept in ${aside}.`);
    }
    if (!hasAccess(dir, constants.W_OK)) {
      log.warn(`${dir} is not writable. Should the backend refuse the state, its only copy will be in the apply log.`);
    }
    return new ErroredState(file, before);
  }

  async find({ code, output }: Ending): Promise<LostStateLocation | undefined> {
    if (code === 0) return undefined;
    const reports = (error: string): Promise<boolean> =>
      streamIncludes(withoutColours(readPieces(output)), `Error: ${error}`);
    const now = statIfPresent(this.file);
    const written = now !== undefined && now.size > 0 && now.ctimeMs !== this.before?.ctimeMs;
    // On a full disk the engine leaves the start of the file and prints the whole, and says so in no other way.
    if (written) return (await reports('Failed to create local state file')) ? 'log' : 'file';
    return (await reports('Failed to persist state to backend')) ? 'log' : undefined;
  }
}

/** Whether a failed engine may have changed things without saving its state. It would then apply the same plan again. */
export function mayHaveLostState(run: Run, { code, signal, stopRequests }: Ending): boolean {
  // An orderly failure is exit 1. SIGINT kills the engine only before it has set itself up.
  const orderly = code === 1 || signal === 'SIGINT';
  // With no room for its output, a report of a lost state would have gone unseen.
  return !orderly || stopRequests > 1 || !run.scratch.hasRoom();
}
