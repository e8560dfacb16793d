import { readFileSync } from 'node:fs';
import { BatonError, isSystemError, messageOf } from '../base/errors.ts';
import type { Environment } from '../base/variables.ts';
import { withoutVariables } from '../base/variables.ts';
import { showOutput } from '../runtime/child-output.ts';
import type { Run } from '../runtime/run.ts';
import type { Ending, ProcessOptions, Stopping } from '../runtime/run-process.ts';
import { describeExit, runProcess } from '../runtime/run-process.ts';
import type { Folders } from './arguments.ts';
import type { Choice } from './choose.ts';
import type { EngineVersion } from './versions.ts';
import { describeEngine, parseVersion, supports } from './versions.ts';

/**
 * One SIGINT asks the engine to save its state and stop; a second makes it skip that. They go to its pid alone, because
 * providers die of a group's signal before the engine can stop them in good order. No timer ever kills it.
 */
const STOPPING: Stopping = { signals: ['SIGINT', 'SIGINT', 'SIGKILL'], group: false };

/** An engine in a stack's folder. */
export class Engine {
  constructor(
    readonly run: Run,
    readonly choice: Choice,
    readonly dir: string,
    readonly env: Environment,
    /** The version, if this same program has already been asked. */
    private known?: Promise<EngineVersion>,
  ) {}

  get folders(): Folders {
    return { cwd: this.run.cwd, dir: this.dir };
  }

  /** The same engine for another run, such as one that is finishing. */
  withRun(run: Run): Engine {
    return new Engine(run, this.choice, this.dir, this.env, this.known);
  }

  /** Asks the program once, unless the answer is given, and logs it. */
  version(answer?: EngineVersion): Promise<EngineVersion> {
    this.known ??= this.identify(answer);
    return this.known;
  }

  async askVersion(): Promise<EngineVersion | undefined> {
    const ending = await this.start(['version'], {
      env: { ...withoutCliArguments(this.env), CHECKPOINT_DISABLE: '1' },
    });
    this.run.stop.throwIfAborted();
    this.run.scratch.requireRoom();
    return parseVersion(readFileSync(ending.output, 'utf8'));
  }

  /** Runs a command that the user watches, with their own `TF_CLI_ARGS`. */
  execute(args: string[], options: Partial<Pick<ProcessOptions, 'env' | 'output' | 'inherits'>> = {}): Promise<Ending> {
    const env = { ...this.env, ...options.env };
    return this.run.section(`Engine: ${args[0]}`, () => this.start(args, { ...options, env, showAs: 'engine' }));
  }

  /** Runs a command of our own and returns the file that holds its output. Errors are shown only if it fails. */
  async capture(args: string[], env: Environment = {}): Promise<string> {
    const ending = await this.start(args, { env: { ...withoutCliArguments(this.env), ...env } });
    if (ending.code !== 0) showOutput(this.run, ending.errors, 'engine')();
    this.requireSuccess(args.find((arg) => !arg.startsWith('-')) ?? '', ending);
    return ending.output;
  }

  /** Captures `show -json` or `output -json`. */
  async readAsJson(
    command: 'show' | 'output',
    variables: string[],
    operands: string[] = [],
    env?: Environment,
  ): Promise<string> {
    return this.capture([command, '-json', ...(await this.flagsForReads(variables)), ...operands], env);
  }

  /** The variable flags for a command that only reads, if this engine takes any there. */
  async flagsForReads(variables: string[]): Promise<string[]> {
    return supports(await this.version(), 'variablesOnReads') ? variables : [];
  }

  requireSuccess(command: string, ending: Ending, good: readonly number[] = [0]): void {
    this.run.stop.throwIfAborted();
    this.run.scratch.requireRoom();
    if (ending.code !== null && good.includes(ending.code)) return;
    throw new BatonError(
      'engine-failed',
      `The engine's ${command} ${describeExit(ending)}. Its output above says why.`,
    );
  }

  private async identify(answer: EngineVersion | undefined): Promise<EngineVersion> {
    const found = answer ?? (await this.askVersion());
    const { path, reason } = this.choice;
    if (!found) {
      throw new BatonError(
        'engine-unusable',
        `"${path} version" names neither OpenTofu nor Terraform. Give a working --engine.`,
      );
    }
    this.run.log.info(
      { engine: found.name, version: found.version },
      `Using ${describeEngine(found)} (${path}), since ${reason}`,
    );
    return found;
  }

  private async start(args: string[], options: Omit<ProcessOptions, 'cwd' | 'stopping'>): Promise<Ending> {
    const { path } = this.choice;
    this.run.log.debug(`Starting ${path} ${withoutValues(args).join(' ')}`);
    const env = { TF_IN_AUTOMATION: '1', ...options.env };
    try {
      return await runProcess(this.run, path, args, { ...options, env, cwd: this.dir, stopping: STOPPING });
    } catch (cause) {
      if (!isSystemError(cause) || !cause.syscall?.startsWith('spawn')) throw cause;
      throw new BatonError('engine-unusable', `Cannot start the engine ${path}: ${messageOf(cause)}.`, { cause });
    }
  }
}

/** Arguments meant for plan or apply, such as -input=false, make other commands fail. */
function withoutCliArguments(env: Environment): Environment {
  return withoutVariables(env, (name) => name.startsWith('TF_CLI_ARGS'));
}

/** The command and the names of its flags. Their values may be secrets. */
function withoutValues(args: string[]): string[] {
  return args.filter((arg, index) => index === 0 || arg.startsWith('-')).map((arg) => arg.replace(/=.*/s, '=...'));
}
