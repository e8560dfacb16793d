import { abandonOnAbort } from '../base/async.ts';
import type { CommandCall } from './command.ts';

export function canAsk(): boolean {
  return process.stdin.isTTY === true && process.stderr.isTTY === true;
}

/** As with the engine, only "yes" is consent. */
export async function confirm({ run, terminal }: CommandCall, question: string): Promise<boolean> {
  const { createInterface } = await import('node:readline');
  await terminal.flush();
  process.stderr.write(`\n${question} Only "yes" will do: `);
  // Without terminal mode, Ctrl-C stays a signal.
  const lines = createInterface({ input: process.stdin, terminal: false });
  try {
    const answer = new Promise<string>((resolve) => lines.once('line', resolve).once('close', () => resolve('')));
    return (await abandonOnAbort(run.stop, () => answer)).trim() === 'yes';
  } finally {
    lines.close();
  }
}
