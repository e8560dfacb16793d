import type { StackOutcome } from '../operations/sets/schedule.ts';
import type { SetResult } from '../operations/sets/types.ts';
import { viewsOfSet } from '../operations/sets/view.ts';
import type { StackView } from '../review/set-markdown.ts';
import { setMarkdown } from '../review/set-markdown.ts';
import type { Call } from './call.ts';
import { openSet } from './stored-sets.ts';

export interface ShownSet {
  result: SetResult;
  outcomes: StackOutcome[];
  stacks: StackView[];
}

export async function showSet(call: Call, ref: string): Promise<ShownSet> {
  const { result, outcomes } = await openSet(call, ref);
  return { result, outcomes, stacks: await viewsOfSet(result, outcomes, call.settings) };
}

export async function markdownOfSet(call: Call, ref: string): Promise<SetResult & { markdown: string }> {
  const { result, stacks } = await showSet(call, ref);
  return { ...result, markdown: setMarkdown(result, stacks, call.settings.maxLength) };
}

/** A set's result. With `values`, each member that changes also has its changes, with their values. */
export async function detailsOfSet(call: Call, ref: string): Promise<SetResult> {
  if (!call.settings.values) return (await openSet(call, ref)).result;
  const { result, stacks } = await showSet(call, ref);
  const members = result.members.map((member, index) => {
    const { resources, drift, outputs } = stacks[index]?.view?.summary ?? {};
    return { ...member, resources, drift, outputs };
  });
  return { ...result, members };
}
