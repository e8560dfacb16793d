import { appendFileSync } from 'node:fs';
import { messageOf } from '../base/errors.ts';
import { log, onGitHubActions } from '../cli/terminal/terminal.ts';
import { headingOf } from '../operations/results.ts';
import type { StoredPlan } from '../repository/stored-plan.ts';
import { markdownView } from '../review/markdown-view.ts';
import type { Heading } from '../review/sections.ts';
import type { Summary } from '../review/summary.ts';

/** GitHub drops a step's summary that is over 1 MiB, and other commands of the step may add to it. */
const LONGEST_SUMMARY = 1 << 19;

export function publishPlan(plan: StoredPlan, summary: Summary): void {
  const { ref, manifest, status } = plan;
  publishOutputs({ ref, status, 'has-changes': manifest.hasChanges, ...manifest.changes });
  publishSummary(headingOf(plan), summary);
}

/** Sets step outputs. No value is text from a plan, and none can hold a line break that would start another output. */
export function publishOutputs(outputs: Record<string, string | number | boolean>): void {
  const line = ([name, value]: [string, unknown]): string => `${name}=${String(value).replace(/[\r\n]/g, ' ')}\n`;
  append('GITHUB_OUTPUT', () => Object.entries(outputs).map(line).join(''));
}

export function publishSummary(heading: Heading, summary: Summary): void {
  append('GITHUB_STEP_SUMMARY', () => `${markdownView(heading, summary, LONGEST_SUMMARY)}\n\n`);
}

function append(variable: string, text: () => string): void {
  const file = process.env[variable];
  if (!file || !onGitHubActions()) return;
  try {
    appendFileSync(file, text());
  } catch (error) {
    // The plan or apply is done, and its exit status must say so.
    log.error(`Cannot write to $${variable}: ${messageOf(error)}`);
  }
}
