import { writeFileSync } from 'node:fs';
import { within } from '../base/async.ts';
import { EXIT, messageOf, toBatonError } from '../base/errors.ts';
import { realPath } from '../base/files.ts';
import { locateStack } from '../library/locate.ts';
import { stop } from '../runtime/stop.ts';
import { loadConfig } from '../settings/config.ts';
import { OUTPUT_OPTIONS } from '../settings/options/general.ts';
import { keysOf } from '../settings/options.ts';
import { readGiven, resolveSettings, type Settings } from '../settings/settings.ts';
import { optionKeys, type Reply } from './command.ts';
import { COMMANDS } from './commands.ts';
import { parseCommandLine } from './parse.ts';
import { writeOut } from './stdout.ts';
import { log } from './terminal/terminal.ts';

/** Kubernetes keeps no more of a termination message. */
const LONGEST_TERMINATION_MESSAGE = 4096;
const STALL_MS = 10_000;

/** Runs a command line and returns the exit status. This is the one place where errors become output. */
export async function main(argv: string[]): Promise<number> {
  stop.listen();
  let settings = guessOutputSettings(argv);
  let reply: Reply;
  let lastWords: string | undefined;
  try {
    const parsed = parseCommandLine(argv, COMMANDS);
    if (typeof parsed === 'string') return await finish({ text: parsed }, false);
    const { command, args, engineArgs, flags } = parsed;
    settings = resolveSettings(readGiven(optionKeys(command), flags));
    await log.configure(settings);
    const dir = command.operands[0] === '[dir]' ? await locateStack(args[0], settings) : realPath('.');
    if (!command.ignoresConfig) settings = resolveSettings(settings.given, await loadConfig(dir, settings.config));
    await log.configure(settings);
    reply = await command.run({ args, engineArgs, settings, dir });
    lastWords = reply.ref ?? reply.text;
  } catch (cause) {
    const { exitCode, code, message, ref } = toBatonError(cause);
    await log.configure(settings);
    if (cause instanceof Error && code === 'internal-error') log.debug(cause.stack ?? '');
    log.error(message, { code, exitCode, ref });
    reply = { json: { error: { code, message, ref } }, exitCode };
    lastWords = `${code}: ${message}`;
  }
  if (settings.terminationLog && lastWords) writeTerminationMessage(settings.terminationLog, lastWords);
  return finish(reply, settings.json);
}

async function finish({ json, text, exitCode = EXIT.ok }: Reply, asJson: boolean): Promise<number> {
  const output = asJson ? JSON.stringify(json)?.replaceAll('##[', '##\\u005b') : text;
  let status = exitCode;
  // On a terminal the result belongs below the log. In a pipe, whoever waits for it may not be reading the log.
  if (process.stdout.isTTY) await log.flush();
  else await within(100, log.flush());
  const writing = (output === undefined ? Promise.resolve() : writeOut(`${output}\n`)).then(
    () => true,
    (error) => {
      log.error(`Cannot write the result: ${messageOf(error)}`);
      // After an apply, the exit status is about the apply.
      if (!log.isImpatient) status ||= EXIT.failed;
      return true;
    },
  );
  while (!(await within(STALL_MS, writing)) && !log.isImpatient);
  await log.flush();
  return status;
}

/** How to report a command line that turns out not to parse. */
function guessOutputSettings(argv: string[]): Settings {
  const line = ` ${argv.join(' ').split(' -- ')[0]} `;
  const given = (flag: string): string | undefined => new RegExp(` --${flag}[ =](\\S+)`).exec(line)?.[1];
  const flags = {
    json: line.includes(' --json ') ? 'true' : undefined,
    logFormat: given('log-format'),
    terminationLog: given('termination-log'),
  };
  const layers = keysOf(OUTPUT_OPTIONS).flatMap((key) => {
    try {
      return readGiven([key], flags);
    } catch {
      // Parsing proper reports it.
      return [];
    }
  });
  return resolveSettings(layers);
}

function writeTerminationMessage(file: string, message: string): void {
  try {
    writeFileSync(file, Buffer.from(message).subarray(0, LONGEST_TERMINATION_MESSAGE));
  } catch (error) {
    log.warn(`Cannot write the termination message: ${messageOf(error)}`);
  }
}
