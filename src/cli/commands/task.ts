import { APPLYING, ENCRYPTION, GUARDS, HOOKS, INITIALISING, PLANNING, STORE } from '../../library/option-groups.ts';
import { resultOf } from '../../operations/results.ts';
import { INPUT_OPTIONS } from '../../settings/options/running.ts';
import { keysOf } from '../../settings/options.ts';
import type { Command } from '../command.ts';

const taskCommand: Command = {
  name: 'task',
  operands: [],
  summary: 'Do the task of a terraform-operator pod, as its TFO_* variables describe it',
  options: {
    Planning: PLANNING.filter((key) => key !== 'skipEmpty'),
    Files: keysOf(INPUT_OPTIONS),
    Applying: [...APPLYING, 'retry'],
    Retention: ['keep', 'olderThan', 'abandonedAfter'],
    Engine: INITIALISING.Engine,
    ...STORE,
    ...HOOKS,
    ...GUARDS,
    ...ENCRYPTION,
  },
  // The config file is in the task's module, wherever the pod starts.
  ignoresConfig: true,
  examples: ['tfbaton task', 'TFBATON_STORE=s3://plans/infra tfbaton task'],
  async run({ run, settings, terminal }) {
    // With --json, standard output holds the result and nothing else.
    if (!settings.json) terminal.useStandardOutput();
    const { runTask } = await import('../../integrations/terraform-operator/task.ts');
    const stored = await runTask(run, settings, terminal);
    return { json: { task: run.env.TFO_TASK, ...(stored && resultOf(stored)) }, ref: stored?.ref };
  },
};

export const TASK_COMMANDS: Command[] = [taskCommand];
