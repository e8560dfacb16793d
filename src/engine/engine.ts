import { closeSync, openSync, readFileSync } from 'node:fs';
import { once } from '../base/async.ts';
import { failed, messageOf, unavailable } from '../base/errors.ts';
import { log } from '../cli/terminal/terminal.ts';
import { type Environment, withoutVariables } from '../runtime/environment.ts';
import { requireScratchRoom, scratchFile } from '../runtime/scratch.ts';
import { describeExit, type Exit, launch } from '../runtime/spawn.ts';
import { stop } from '../runtime/stop.ts';
import type { Choice } from './choose.ts';
import { describeEngine, type EngineVersion, parseVersion } from './versions.ts';

export interface Ending extends Exit {
  /** The file that holds the engine's standard output. */
  output: string;
  /** How many interrupts it was sent. A second makes it skip saving the state. */
  interrupts: number;
}

interface Files {
  output: string;
  errors: string;
}

/**
 * An engine in a stack's folder. It writes to files, never to pipes, so that nothing that happens to our own output,
 * or to this process, can block it or kill it with SIGPIPE.
 */
export class Engine {
  constructor(
    readonly choice: Choice,
    readonly dir: string,
    readonly env: Environment,
    /** The version, if this same program has already been asked. */
    private readonly known?: EngineVersion,
  ) {}

  readonly version = once(async (): Promise<EngineVersion> => {
    const found = this.known ?? (await this.askVersion());
    const { path, reason } = this.choice;
    if (!found) {
      throw unavailable(
        'engine-unusable',
        `"${path} version" names neither OpenTofu nor Terraform. Give a working --engine.`,
      );
    }
    log.info(`Using ${describeEngine(found)} (${path}), since ${reason}`, {
      engine: found.name,
      version: found.version,
    });
    return found;
  });

  async askVersion(): Promise<EngineVersion | undefined> {
    const ending = await this.start(['version'], { ...shielded(this.env), CHECKPOINT_DISABLE: '1' }, spoolFiles());
    stop.check();
    requireScratchRoom();
    return parseVersion(readFileSync(ending.output, 'utf8'));
  }

  /** Runs a command that the user watches, with their own `TF_CLI_ARGS`. `merged` puts errors in the output file too. */
  async run(
    args: string[],
    { env = {}, merged = false }: { env?: Environment; merged?: boolean } = {},
  ): Promise<Ending & Files> {
    const files = spoolFiles();
    if (merged) files.errors = files.output;
    return log.section(`Engine: ${args[0]}`, async () => {
      const unfollow = [...new Set([files.output, files.errors])].map((file) => log.follow(file, 'engine'));
      try {
        return { ...files, ...(await this.start(args, { ...this.env, ...env }, files)) };
      } finally {
        for (const end of unfollow) end();
      }
    });
  }

  /** Runs a command of our own and returns the file that holds its output. Errors are shown only if it fails. */
  async capture(args: string[], env: Environment = {}): Promise<string> {
    const files = spoolFiles();
    const ending = await this.start(args, { ...shielded(this.env), ...env }, files, stop.finishing);
    if (ending.code !== 0) log.follow(files.errors, 'engine')();
    requireSuccess(args.find((arg) => !arg.startsWith('-')) ?? '', ending);
    return ending.output;
  }

  /** A command that `finishes` a job, as reading the outputs of an apply does, is stopped only by force. */
  private async start(args: string[], env: Environment, files: Files, finishes = false): Promise<Ending> {
    stop.check();
    log.debug(
      `Starting ${this.choice.path} ${args
        .map((arg) => arg.replace(/=.*/s, '=...'))
        .filter(isNotValue)
        .join(' ')}`,
    );
    const [stdout, stderr] = [openSync(files.output, 'a'), openSync(files.errors, 'a')];
    const settings = { cwd: this.dir, env: { TF_IN_AUTOMATION: '1', ...env }, stdout, stderr };
    const { child, exited } = launch(this.choice.path, args, settings);
    closeSync(stdout);
    closeSync(stderr);
    let interrupts = 0;
    // To its pid alone: providers die of a group's signal before the engine can stop them in good order.
    const unlisten = stop.onRequest((forced) => {
      if (forced || !finishes) child.kill(++interrupts > 2 ? 'SIGKILL' : 'SIGINT');
    });
    try {
      return { ...(await exited), output: files.output, interrupts };
    } catch (error) {
      throw unavailable('engine-unusable', `Cannot start the engine ${this.choice.path}: ${messageOf(error)}.`);
    } finally {
      unlisten();
    }
  }
}

export function requireSuccess(command: string, ending: Ending, good: readonly number[] = [0]): void {
  stop.check();
  requireScratchRoom();
  if (ending.code !== null && good.includes(ending.code)) return;
  throw failed('engine-failed', `The engine's ${command} ${describeExit(ending)}. Its output above says why.`);
}

/** Arguments meant for plan or apply, such as -input=false, make other commands fail. */
function shielded(env: Environment): Environment {
  return withoutVariables(env, (name) => name.startsWith('TF_CLI_ARGS'));
}

function isNotValue(arg: string, index: number): boolean {
  return index === 0 || arg.startsWith('-');
}

function spoolFiles(): Files {
  const files = { output: scratchFile('engine.out'), errors: scratchFile('engine.err') };
  for (const file of Object.values(files)) closeSync(openSync(file, 'w', 0o600));
  return files;
}
