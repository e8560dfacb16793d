import { withContext } from '../base/errors.ts';
import type { SetReport } from '../operations/sets/report.ts';
import type { SetResult } from '../operations/sets/types.ts';
import type { Call } from './call.ts';

export function conclude<Result extends SetResult>(
  { run }: Call,
  { result, error }: SetReport<Result>,
  more: Partial<SetResult> = {},
): SetReport<Result> {
  const { ref, status, hasChanges, changes } = result;
  run.emit({ type: 'set-ended', ref, status, hasChanges, changes });
  return { result: { ...result, ...more }, error };
}

/** For the library, which throws where the command line exits with a failure. */
export function resultOrThrow<Result extends SetResult>({ result, error }: SetReport<Result>): Result {
  if (error) throw withContext(error, { members: result.members });
  return result;
}
