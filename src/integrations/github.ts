import { appendFileSync } from 'node:fs';
import { messageOf } from '../base/errors.ts';
import type { Environment } from '../base/variables.ts';
import { markdownView } from '../review/markdown-view.ts';
import type { Heading } from '../review/sections.ts';
import type { Summary } from '../review/summary.ts';
import type { RunEvent } from '../runtime/events.ts';
import type { Run } from '../runtime/run.ts';

/** GitHub drops a step's summary that is over 1 MiB, and other commands of the step may add to it. */
const LONGEST_SUMMARY = 1 << 19;

export function onGitHubActions(env: Readonly<Environment>): boolean {
  return env.GITHUB_ACTIONS === 'true';
}

/** Turns events into step outputs and the job's summary. */
export function reportToGitHub(run: Run, event: RunEvent): void {
  if (!onGitHubActions(run.env)) return;
  if (event.type === 'planned') {
    setOutputs(run, { ref: event.ref, status: event.status, 'has-changes': event.hasChanges, ...event.changes });
    addSummary(run, event.heading, event.summary);
  } else if (event.type === 'plan-skipped') {
    setOutputs(run, { ref: '', 'has-changes': false, ...event.changes });
  } else if (event.type === 'applied') {
    setOutputs(run, { ref: event.ref, status: 'applied' });
  } else if (event.type === 'drift-checked') {
    setOutputs(run, { 'has-changes': event.hasChanges, ...event.changes });
    addSummary(run, event.heading, event.summary);
  }
}

/** No value is text from a plan, and none can hold a line break that would start another output. */
function setOutputs(run: Run, outputs: Record<string, string | number | boolean>): void {
  const line = ([name, value]: [string, unknown]): string => `${name}=${String(value).replace(/[\r\n]/g, ' ')}\n`;
  append(run, 'GITHUB_OUTPUT', () => Object.entries(outputs).map(line).join(''));
}

function addSummary(run: Run, heading: Heading, summary: Summary): void {
  append(run, 'GITHUB_STEP_SUMMARY', () => `${markdownView(heading, summary, LONGEST_SUMMARY)}\n\n`);
}

function append({ env, log }: Run, variable: string, text: () => string): void {
  const file = env[variable];
  if (!file) return;
  try {
    appendFileSync(file, text());
  } catch (error) {
    // The plan or apply is done, and its exit status must say so.
    log.error(`Cannot write to $${variable}: ${messageOf(error)}`);
  }
}
