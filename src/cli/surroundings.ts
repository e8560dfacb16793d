import type { Surroundings } from '../library/invoke.ts';
import type { Host } from '../runtime/host.ts';

const HOST: Host = {
  pid: process.pid,
  get uid() {
    return process.getuid?.() ?? 0;
  },
  platform: process.platform,
  availableMemory: () => process.availableMemory(),
  kill: (pid, signal) => void process.kill(pid, signal),
};

/** This process as it is now. The library takes its defaults from here too. */
export function surroundings(): Surroundings {
  return {
    host: HOST,
    env: process.env,
    get cwd() {
      return process.cwd();
    },
  };
}
