import { refused, usage } from '../../base/errors.ts';
import { sharedWithApply } from '../../engine/arguments.ts';
import { Hooks } from '../../hooks/hooks.ts';
import { publishOutputs } from '../../integrations/github.ts';
import { resultOf } from '../../operations/results.ts';
import type { Context } from '../../operations/stack.ts';
import { stackName } from '../../operations/stack-name.ts';
import { Keyring } from '../../repository/encryption.ts';
import type { StoredPlan } from '../../repository/stored-plan.ts';
import { tally } from '../../review/sections.ts';
import { ENGINE_OPTIONS, RESTORE_OPTIONS } from '../../settings/options/running.ts';
import { keysOf } from '../../settings/options.ts';
import { resolveSettings } from '../../settings/settings.ts';
import { openStore } from '../../store/open.ts';
import type { Command, Reply } from '../command.ts';
import { canAsk, confirm } from '../confirm.ts';
import { fullContext, openPlan } from '../open.ts';
import { APPLYING, ENCRYPTION, GUARDS, HOOKS, INITIALISING, PLANNING, STORE } from './groups.ts';
import { nothingPlanned } from './planning.ts';

export const applyCommand: Command = {
  name: 'apply',
  operands: ['[ref]'],
  summary: 'Verify a stored plan, restore its workspace, and apply it once',
  options: {
    Applying: [...APPLYING, ...keysOf(RESTORE_OPTIONS)],
    Engine: keysOf(ENGINE_OPTIONS),
    ...STORE,
    ...HOOKS,
    ...GUARDS,
    ...ENCRYPTION,
  },
  takesEngineArgs: true,
  examples: [
    'tfbaton apply "$(tfbaton plan)"',
    'tfbaton apply network/latest --store s3://plans/infra',
    'tfbaton apply "$REF" --wait 2h --max-age 1d',
  ],
  async run(call) {
    const { settings, dir, engineArgs } = call;
    // The current folder may be another stack's, so its config's hooks do not run. The carried config brings its own.
    const hooks = new Hooks().use(settings.config ? settings : resolveSettings(settings.given), dir);
    const store = await openStore(settings);
    const context = { settings, dir, engineArgs, hooks, store, keyring: new Keyring(settings.identity) };
    return hooks.around(async () => applyReply(await openPlan(call, call.args[0], store), context));
  },
};

export const runCommand: Command = {
  name: 'run',
  operands: ['[dir]'],
  summary: 'Plan, ask, and apply',
  options: { Planning: PLANNING, Applying: ['autoApprove', ...APPLYING], ...INITIALISING, ...GUARDS, ...ENCRYPTION },
  takesEngineArgs: true,
  examples: ['tfbaton run infra/network', 'tfbaton run --auto-approve --skip-empty --max-deletes 0'],
  async run(call) {
    const { settings } = call;
    // Waiting for a recorded approval takes the place of the question.
    const asks = !settings.autoApprove && settings.wait === undefined;
    if (asks && !canAsk()) {
      throw usage(
        'confirmation-required',
        'There is no terminal to confirm on. Give --auto-approve, or use plan and then apply.',
      );
    }
    const context = await fullContext(call);
    const stack = stackName(call.dir, settings);
    const { plan } = await import('../../operations/plan/plan.ts');
    return context.hooks.around(async () => {
      const stored = await plan(context, stack, { readBack: true });
      if (!stored) return nothingPlanned(stack);
      if (asks && stored.manifest.hasChanges && !(await confirm(`${tally(stored.manifest)}. Apply this plan?`))) {
        throw refused('not-confirmed', `Nothing was applied. To apply it later, run: tfbaton apply ${stored.ref}`);
      }
      const reply = await applyReply(stored, { ...context, engineArgs: sharedWithApply(call.engineArgs) });
      return { ...reply, text: stored.ref };
    });
  },
};

async function applyReply(stored: StoredPlan, context: Context): Promise<Reply> {
  const { apply } = await import('../../operations/apply/apply.ts');
  const applied = await apply(stored, context);
  publishOutputs({ ref: stored.ref, status: 'applied' });
  return { json: { ...resultOf(stored), status: 'applied', ...applied }, ref: stored.ref };
}
