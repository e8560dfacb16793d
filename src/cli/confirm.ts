import { stop } from '../runtime/stop.ts';
import { log } from './terminal/terminal.ts';

export function canAsk(): boolean {
  return process.stdin.isTTY === true && process.stderr.isTTY === true;
}

/** As with the engine, only "yes" is consent. */
export async function confirm(question: string): Promise<boolean> {
  const { createInterface } = await import('node:readline');
  await log.flush();
  process.stderr.write(`\n${question} Only "yes" will do: `);
  // Without terminal mode, Ctrl-C stays a signal.
  const lines = createInterface({ input: process.stdin, terminal: false });
  try {
    const answer = new Promise<string>((resolve) => lines.once('line', resolve).once('close', () => resolve('')));
    return (await stop.cancellable(() => answer)).trim() === 'yes';
  } finally {
    lines.close();
  }
}
