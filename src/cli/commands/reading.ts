import { dirname } from 'node:path';
import { EXIT, notFound, usage } from '../../base/errors.ts';
import { collect, realPath, statIfPresent, writePieces, writeWhole } from '../../base/files.ts';
import { byLine } from '../../base/lines.ts';
import { bulleted, printable } from '../../base/text.ts';
import { plural } from '../../base/units.ts';
import { gitlabReport } from '../../integrations/gitlab.ts';
import { headingOf, listingOf } from '../../operations/results.ts';
import { lastRealTry, outcomeOf } from '../../repository/entries.ts';
import { readRecord } from '../../repository/records.ts';
import { resultSchema } from '../../repository/schema.ts';
import type { PartName, StoredPlan } from '../../repository/stored-plan.ts';
import { diffPlans, diffSections } from '../../review/diff.ts';
import { markdownView } from '../../review/markdown-view.ts';
import { storedSummary } from '../../review/summary.ts';
import { sectionText, terminalView } from '../../review/terminal-view.ts';
import type { Command } from '../command.ts';
import { openAppliedPlan, openPlan } from '../open.ts';
import { streamOut } from '../stdout.ts';
import { defuseCommands } from '../terminal/formats.ts';
import { onGitHubActions, wantsColour } from '../terminal/terminal.ts';
import { READING } from './groups.ts';

export const PARTS: PartName[] = [
  'plan',
  'json',
  'text',
  'workspace',
  'apply-log',
  'errored-state',
  'outputs',
  'summary',
];

export const showCommand: Command = {
  name: 'show',
  operands: ['[ref]'],
  summary: 'Show a stored plan; needs no engine',
  options: { View: ['format', 'maxLength', 'all'], ...READING },
  examples: [
    'tfbaton show',
    'tfbaton show network/latest --format markdown > comment.md',
    'tfbaton show --format text | less',
  ],
  async run(call) {
    const { format, json, maxLength, all, color } = call.settings;
    const plan = await openPlan(call, call.args[0]);
    if (format === 'text' && json)
      throw usage('invalid-option', '--json does not go with --format text. Use --format json.');
    if (format === 'json' || format === 'text') {
      await streamOut(format === 'text' && onGitHubActions() ? defused(plan.read('text')) : plan.read(format));
      return {};
    }
    if (format === 'gitlab') {
      const report = gitlabReport(plan.manifest.changes);
      return { json: report, text: JSON.stringify(report) };
    }
    if (format === 'markdown') {
      const markdown = markdownView(headingOf(plan), await storedSummary(plan), maxLength);
      return { json: { ...listingOf(plan), markdown }, text: markdown };
    }
    const summary = await storedSummary(plan);
    if (json)
      return {
        json: {
          ...(await details(plan)),
          resources: summary.resources,
          drift: summary.drift,
          outputs: summary.outputs,
        },
      };
    return { text: terminalView(headingOf(plan), summary, { colour: wantsColour(process.stdout, color), all }) };
  },
};

export const getCommand: Command = {
  name: 'get',
  operands: ['<ref>', '<part>'],
  summary: `Write one part of a plan, byte for byte: ${PARTS.join(', ')}`,
  options: { Part: ['output'], ...READING },
  examples: [
    'tfbaton get network/latest json | conftest test -',
    'tfbaton get "$REF" errored-state -o errored.tfstate',
  ],
  async run(call) {
    const { output } = call.settings;
    const part = PARTS.find((name) => name === call.args[1]);
    if (!part)
      throw usage('unknown-part', `"${printable(call.args[1] ?? '')}" is not a part. Use one of ${PARTS.join(', ')}.`);
    const plan = await openPlan(call, call.args[0]);
    if (output === undefined || output === realPath('-')) {
      if (process.stdout.isTTY && (part === 'plan' || part === 'workspace')) {
        throw usage('binary-output', `The ${part} part is binary. Give -o FILE, or a pipe.`);
      }
      await streamOut(plan.read(part));
      return {};
    }
    const existing = statIfPresent(output);
    if (existing?.isDirectory() || !statIfPresent(dirname(output))) {
      throw usage('invalid-option', `-o ${output} must name a file in a folder that exists.`);
    }
    // A device or a pipe must be written to, not replaced.
    await (existing && !existing.isFile()
      ? writePieces(output, plan.read(part))
      : writeWhole(realPath(output), plan.read(part)));
    return { json: { ref: plan.ref, part, file: output } };
  },
};

export const diffCommand: Command = {
  name: 'diff',
  operands: ['<ref>', '<newer-ref>'],
  summary: 'Say which resources two plans treat differently',
  options: { View: ['detailedExitcode'], ...READING },
  examples: ['tfbaton diff "$REVIEWED" network/latest'],
  async run(call) {
    const first = await openPlan(call, call.args[0]);
    const second = await openPlan(call, call.args[1], first.store);
    const diff = await diffPlans(first.read('json'), second.read('json'));
    const style = { colour: wantsColour(process.stdout, call.settings.color), all: true };
    const alike = `${plural(diff.unchanged, 'change')} in common`;
    const closing = diff.identical
      ? `No differences: the plans have ${alike}.`
      : `Beside these, the plans have ${alike}.`;
    return {
      json: { from: first.ref, to: second.ref, ...diff },
      text: [...diffSections(diff).map((section) => sectionText(section, style)), closing].join('\n\n'),
      exitCode: call.settings.detailedExitcode && !diff.identical ? EXIT.changes : EXIT.ok,
    };
  },
};

type Outputs = Record<string, { sensitive: boolean; type: unknown; value?: unknown }>;

export const outputCommand: Command = {
  name: 'output',
  operands: ['[ref]'],
  summary: "Print the outputs that an apply recorded; by default those of the stack's last apply",
  options: { View: ['name', 'showSensitive'], ...READING },
  examples: ['tfbaton output --stack network', 'tfbaton output --name db_password --show-sensitive'],
  async run(call) {
    const { settings } = call;
    const plan = await openAppliedPlan(call, call.args[0]);
    const outputs: Outputs = JSON.parse((await collect(plan.read('outputs'))).toString());
    if (!settings.showSensitive) for (const output of Object.values(outputs)) if (output.sensitive) delete output.value;
    if (settings.name === undefined) {
      const line = ([name, output]: [string, Outputs[string]]): string =>
        printable(`${name} = ${'value' in output ? JSON.stringify(output.value) : '<sensitive>'}`);
      return { json: outputs, text: Object.entries(outputs).map(line).join('\n') || undefined };
    }
    const output = Object.hasOwn(outputs, settings.name) ? outputs[settings.name] : undefined;
    if (!output)
      throw notFound('output-not-found', `${plan.ref} has no such output. It has:${bulleted(Object.keys(outputs))}`);
    if (!('value' in output))
      throw usage('sensitive-output', `The output ${settings.name} is sensitive. Add --show-sensitive.`);
    return { json: output.value, text: typeof output.value === 'string' ? output.value : JSON.stringify(output.value) };
  },
};

/** What is on record about a plan. */
async function details(plan: StoredPlan): Promise<object> {
  const { engine, workspace, commit, recipients, parts } = plan.manifest;
  const attempt = lastRealTry(plan.entry);
  const result = `result-${attempt}-${outcomeOf(plan.entry, attempt)}`;
  const records = {
    approval: await plan.note('approved'),
    discard: await plan.note('discarded'),
    rejection: await plan.note('rejected'),
    claim: await plan.note(`claim-${attempt}`),
    result: plan.entry.records.has(result) ? await readRecord(plan.store, plan.entry, result, resultSchema) : undefined,
  };
  const sizes = Object.fromEntries(Object.entries(parts).map(([name, { size }]) => [name, size]));
  return { ...listingOf(plan), engine, workspace, commit, recipients, sizes, ...records };
}

async function* defused(text: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const render = byLine((line) => `${defuseCommands(line)}\n`);
  for await (const piece of text) yield Buffer.from(render(piece));
  yield Buffer.from(render(undefined));
}
