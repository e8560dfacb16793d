import type { OptionKey } from '../settings/options.ts';
import type { Command } from './command.ts';
import { optionGroups, optionKeys } from './command.ts';

/** Up to this many options of its own, a command's help shows them all. */
const FEW = 9;
const EVERYWHERE = ['store', 'stack', 'json', 'logFormat'];
const SHARED_HEADINGS = ['Store', 'Output', 'Encryption', 'Hooks'];
const COMMON =
  `var varFile destroy target isolate all changed environment autoApprove reviewed requireApproval wait retry
  denyDestroy`.split(/\s+/);

/** The options that `--help` shows. `--help-all` has the rest. */
export function commonOptions(command: Command): OptionKey[] {
  const own = optionGroups(command).flatMap(([heading, keys]) => (SHARED_HEADINGS.includes(heading) ? [] : keys));
  const common = own.filter((key) => COMMON.includes(key));
  const shown: string[] = own.length <= FEW ? own : common.length > 0 ? common : own.slice(0, FEW);
  return optionKeys(command).filter((key) => shown.includes(key) || EVERYWHERE.includes(key));
}
