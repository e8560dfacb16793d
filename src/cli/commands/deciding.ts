import { printable } from '../../base/text.ts';
import { decide } from '../../operations/decide.ts';
import { listingOf } from '../../operations/results.ts';
import type { Call, Command, Reply } from '../command.ts';
import { openPlan } from '../open.ts';
import { READING } from './groups.ts';

export const approveCommand: Command = {
  name: 'approve',
  operands: ['<ref>'],
  summary: 'Record who approves a plan, when and why',
  options: { Decision: ['by', 'reason'], ...READING },
  examples: ['tfbaton approve "$REF" --reason "Only adds the new subnet"'],
  run: (call) => record(call, 'approved'),
};

export const discardCommand: Command = {
  name: 'discard',
  operands: ['<ref>'],
  summary: 'Record that a plan must never be applied',
  options: { Decision: ['by', 'reason'], ...READING },
  examples: ['tfbaton discard "$REF" --reason "Replaces the database"'],
  run: (call) => record(call, 'discarded'),
};

async function record(call: Call, decision: 'approved' | 'discarded'): Promise<Reply> {
  const plan = await openPlan(call, call.args[0]);
  const { user, at, reason } = await decide(plan, decision, call.settings.by, call.settings.reason);
  return {
    json: { ...listingOf(plan), decision, by: user, at, reason },
    text: printable(`${plan.ref} ${decision} by ${user} at ${at}${reason ? `: ${reason}` : ''}`),
    ref: plan.ref,
  };
}
