import { rmSync, writeFileSync } from 'node:fs';
import { failed, messageOf, toBatonError } from '../base/errors.ts';
import { readTextIfPresent, statIfPresent } from '../base/files.ts';
import { log } from '../cli/terminal/terminal.ts';
import { childEnvironment, type Environment } from '../runtime/environment.ts';
import { scratchFile, scratchFolder } from '../runtime/scratch.ts';
import { stop } from '../runtime/stop.ts';
import type { Hook, Phase } from './hook.ts';
import { gatherHooks, type HookSources } from './sources.ts';

type Fact =
  'STACK' | 'STORE' | 'REF' | 'PLAN_FILE' | 'PLAN_JSON' | 'HAS_CHANGES' | 'OUTPUTS_FILE' | 'ERROR' | 'EXIT_CODE';

/** The hooks of one command, and the environment that they and the engine share. */
export class Hooks {
  /** Grows with what hooks append to `$TFBATON_ENV`. */
  readonly env: Environment = childEnvironment();
  private readonly facts: Environment = {};
  private hooks: Hook[] = [];
  private timeout = 0;
  private dir = '';

  /** Sets which hooks run, and in which folder. */
  use(settings: HookSources & { hookTimeout: number }, dir: string): this {
    this.hooks = gatherHooks(settings);
    this.timeout = settings.hookTimeout;
    this.dir = dir;
    return this;
  }

  /** Makes facts known to later hooks, as `TFBATON_<NAME>`. */
  tell(facts: Partial<Record<Fact, string>>): void {
    for (const [name, value] of Object.entries(facts)) this.facts[`TFBATON_${name}`] = value;
  }

  has(...phases: Phase[]): boolean {
    return this.hooks.some((hook) => phases.includes(hook.phase));
  }

  async run(phase: Phase): Promise<void> {
    for (const hook of this.hooks) if (hook.phase === phase) await this.runOne(hook);
  }

  /** Does the work, then runs `on-error` if it failed, and `always`. Their failures never hide the work's own. */
  async around<T>(work: () => Promise<T>): Promise<T> {
    let result: T;
    try {
      result = await work();
    } catch (error) {
      stop.finish();
      const { code, exitCode } = toBatonError(error);
      this.tell({ ERROR: code, EXIT_CODE: String(exitCode) });
      await this.cleanUp('on-error');
      await this.cleanUp('always');
      throw error;
    }
    stop.finish();
    this.tell({ EXIT_CODE: '0' });
    if (!(await this.cleanUp('always'))) throw failed('hook-failed', 'The work is done, but an "always" hook failed.');
    return result;
  }

  /** Runs every hook of the phase, even after one has failed, and says whether all passed. */
  private async cleanUp(phase: Phase): Promise<boolean> {
    let passed = true;
    for (const hook of this.hooks.filter((candidate) => candidate.phase === phase)) {
      await this.runOne(hook).catch((error) => {
        passed = false;
        log.warn(messageOf(error));
      });
    }
    return passed;
  }

  private async runOne(hook: Hook): Promise<void> {
    const { runHook } = await import('./run-hook.ts');
    stop.check();
    const name = `${hook.phase} hook (${hook.origin})`;
    const cancellable = hook.phase !== 'on-error' && hook.phase !== 'always';
    const envFile = scratchFile('env');
    writeFileSync(envFile, '', { mode: 0o600 });
    log.info(`Running the ${name}`, { phase: hook.phase });
    let failure = await runHook(hook.argv, {
      cwd: statIfPresent(this.dir) ? this.dir : scratchFolder(),
      env: { ...this.env, ...this.facts, TFBATON_PHASE: hook.phase, TFBATON_ENV: envFile },
      timeout: hook.timeout ?? this.timeout,
      cancellable,
    });
    const malformed = this.absorb(envFile);
    failure ??= malformed;
    if (failure === undefined) return;
    if (cancellable && stop.signal) throw stop.error(`The ${name} ${failure}.`);
    if (!hook.allowFailure) throw failed('hook-failed', `The ${name} ${failure}.`);
    log.warn(`The ${name} ${failure}; it is allowed to fail.`);
  }

  private absorb(envFile: string): string | undefined {
    const lines = (readTextIfPresent(envFile) ?? '').split('\n');
    rmSync(envFile, { force: true });
    for (const [index, line] of lines.entries()) {
      if (/^\s*(#|$)/.test(line)) continue;
      const [, name, value] = /^(?:export )?([A-Za-z_][\w.-]*)=([^\0]*)$/.exec(line) ?? [];
      if (name === undefined) return `wrote a line to $TFBATON_ENV that is not NAME=value (line ${index + 1})`;
      this.env[name] = value;
    }
    return undefined;
  }
}
