import { openAppliedPlan } from '../../library/open.ts';
import { READING } from '../../library/option-groups.ts';
import { EXPORT_OPTIONS } from '../../settings/options/export.ts';
import { keysOf } from '../../settings/options.ts';
import type { Command } from '../command.ts';
import { writeOut } from '../stdout.ts';

export const exportCommand: Command = {
  name: 'k8s export',
  operands: ['[ref]'],
  summary: "Print the Kubernetes objects that a plan manages; by default those of the stack's last apply",
  options: { Export: keysOf(EXPORT_OPTIONS), ...READING },
  examples: [
    'tfbaton k8s export --stack shop',
    'tfbaton k8s export shop/latest --skip-unsupported | kubectl diff -f -',
  ],
  async run(call) {
    const { exportObjects } = await import('../../integrations/kubernetes/export/export.ts');
    const { exportJson, exportYaml } = await import('../../integrations/kubernetes/export/print.ts');
    const plan = await openAppliedPlan(call, call.args[0]);
    const result = await exportObjects(plan, call.settings);
    if (!call.settings.json) return { text: exportYaml(result).slice(0, -1) || undefined, ref: plan.ref };
    await writeOut(exportJson(plan.ref, result));
    return { ref: plan.ref };
  },
};

export const EXPORT_COMMANDS: Command[] = [exportCommand];
