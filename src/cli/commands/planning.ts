import { EXIT } from '../../base/errors.ts';
import { publishOutputs, publishSummary } from '../../integrations/github.ts';
import { resultOf } from '../../operations/results.ts';
import { stackName } from '../../operations/stack-name.ts';
import type { StoredPlan } from '../../repository/stored-plan.ts';
import { countChanges } from '../../review/summary.ts';
import { terminalView } from '../../review/terminal-view.ts';
import type { Command, Reply } from '../command.ts';
import { fullContext, stackContext } from '../open.ts';
import { wantsColour } from '../terminal/terminal.ts';
import { ENCRYPTION, GUARDS, HOOKS, INITIALISING, PLANNING, STORE } from './groups.ts';

export const initCommand: Command = {
  name: 'init',
  operands: ['[dir]'],
  summary: "Run the engine's init, with its hooks",
  options: INITIALISING,
  examples: ['tfbaton init infra/network --backend-config prod.backend.hcl'],
  async run(call) {
    const context = stackContext(call);
    const stack = stackName(call.dir, call.settings);
    context.hooks.tell({ STACK: stack });
    const { init } = await import('../../operations/init.ts');
    const engine = await context.hooks.around(() => init(context));
    return { json: { stack, engine: await engine.version() } };
  },
};

export const planCommand: Command = {
  name: 'plan',
  operands: ['[dir]'],
  summary: 'Plan, store the plan with its workspace, and print its ref',
  options: { Planning: [...PLANNING, 'detailedExitcode'], ...INITIALISING, ...GUARDS, ...ENCRYPTION },
  takesEngineArgs: true,
  examples: [
    'tfbaton plan infra/network --var-file prod.tfvars',
    'tfbaton plan --store s3://plans/infra --stack network --deny-destroy',
    'tfbaton plan -- -parallelism=30',
  ],
  async run(call) {
    const context = await fullContext(call);
    const stack = stackName(call.dir, call.settings);
    const { plan } = await import('../../operations/plan/plan.ts');
    const stored = await context.hooks.around(() => plan(context, stack));
    if (!stored) return nothingPlanned(stack);
    const exitCode = call.settings.detailedExitcode && stored.manifest.hasChanges ? EXIT.changes : EXIT.ok;
    return { ...planReply(stored), exitCode };
  },
};

export const putCommand: Command = {
  name: 'put',
  operands: [],
  summary: 'Store a plan that another tool made, and print its ref',
  options: { Plan: ['plan', 'planJson', 'commit', 'storeClearText'], ...STORE, ...HOOKS, ...GUARDS, ...ENCRYPTION },
  examples: ['tfbaton put --stack network --plan tfplan --plan-json <(tofu show -json tfplan)'],
  async run(call) {
    const context = await fullContext(call);
    const stack = stackName(call.dir, call.settings);
    const { put } = await import('../../operations/plan/put.ts');
    return planReply(await context.hooks.around(() => put(context, stack)));
  },
};

export const driftCommand: Command = {
  name: 'drift',
  operands: ['[dir]'],
  summary: 'Exit 2 if reality differs from the configuration; changes and stores nothing',
  options: { Planning: ['target', 'all'], ...INITIALISING },
  takesEngineArgs: true,
  examples: ['tfbaton drift infra/network', 'tfbaton drift --json | jq .drift'],
  async run(call) {
    const { settings } = call;
    const context = stackContext({
      ...call,
      settings: { ...settings, destroy: false, refreshOnly: false, replace: [] },
    });
    const stack = stackName(call.dir, settings);
    context.hooks.tell({ STACK: stack });
    const { drift } = await import('../../operations/drift.ts');
    const { summary, differs } = await context.hooks.around(() => drift(context));
    const changes = countChanges(summary);
    const heading = {
      title: stack,
      facts: [`reality ${differs ? 'differs from' : 'matches'} the configuration`],
      changes,
    };
    publishOutputs({ 'has-changes': differs, ...changes });
    publishSummary(heading, summary);
    return {
      json: { stack, hasChanges: differs, changes, drift: summary.drift, resources: summary.resources },
      text: terminalView(heading, summary, { colour: wantsColour(process.stdout, settings.color), all: settings.all }),
      exitCode: differs ? EXIT.changes : EXIT.ok,
    };
  },
};

function planReply(stored: StoredPlan): Reply {
  return { json: resultOf(stored), text: stored.ref, ref: stored.ref };
}

export function nothingPlanned(stack: string): Reply {
  const changes = countChanges({ resources: [], outputs: [] });
  publishOutputs({ ref: '', 'has-changes': false, ...changes });
  return { json: { ref: null, stack, hasChanges: false, changes } };
}
