import { table } from '../../base/text.ts';
import { formatDuration } from '../../base/units.ts';
import { OPTIONS_OF } from '../../library/option-groups.ts';
import { listStored } from '../../library/reading.ts';
import type { ListedPlan } from '../../operations/result-types.ts';
import { tally } from '../../review/sections.ts';
import type { Command } from '../command.ts';

const TABLE_ROWS = 50;

export const listCommand: Command = {
  name: 'list',
  operands: ['[stack]'],
  summary: 'List plans, newest first, with their status',
  options: OPTIONS_OF.list,
  examples: ['tfbaton list', 'tfbaton list network --limit 10 --json'],
  async run(call) {
    const { stack, limit, json } = call.settings;
    const rows = await listStored(call, call.args[0] ?? stack, limit ?? (json ? 0 : TABLE_ROWS));
    return {
      json: rows,
      text: rows.length > 0 ? table([['REF', 'STATUS', 'AGE', 'CHANGES'], ...rows.map(cells)]) : undefined,
    };
  },
};

function cells({ ref, status, approved, createdAt, changes, stale, ...marks }: ListedPlan): string[] {
  const age = formatDuration(1000 * Math.max(1, Math.round((Date.now() - Date.parse(createdAt)) / 1000)));
  return [
    ref,
    [status, approved && status === 'ready' && 'approved', stale && 'stale'].filter(Boolean).join(', '),
    age,
    changes ? tally({ changes, ...marks }) : '',
  ];
}
