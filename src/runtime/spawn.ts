import { type ChildProcess, spawn } from 'node:child_process';
import type { Environment } from './environment.ts';

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface Launch {
  cwd: string;
  env: Environment;
  stdout: number | 'pipe';
  stderr: number | 'pipe';
}

/**
 * Starts a program in a session of its own, so that signals sent to our process group, such as a terminal's Ctrl-C,
 * reach it only when we pass them on. `exited` rejects when it cannot be started.
 */
export function launch(
  program: string,
  args: readonly string[],
  { cwd, env, stdout, stderr }: Launch,
): { child: ChildProcess; exited: Promise<Exit> } {
  const child = spawn(program, args, {
    cwd,
    env: { ...env, PWD: cwd },
    detached: true,
    stdio: ['ignore', stdout, stderr],
  });
  const exited = new Promise<Exit>((resolve, reject) => {
    // A signal that cannot be delivered is an error too, but the program runs on.
    child.on('error', (error) => child.pid === undefined && reject(error));
    child.once('exit', (code, signal) => resolve({ code, signal }));
  });
  return { child, exited };
}

export function signalGroup(child: ChildProcess, signal: NodeJS.Signals): void {
  try {
    if (child.pid) process.kill(-child.pid, signal);
  } catch {
    // The group has already ended.
  }
}

export function describeExit({ code, signal }: Exit): string {
  return signal ? `was killed by ${signal}` : `exited with status ${code}`;
}
