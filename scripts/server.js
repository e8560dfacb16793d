// What the servers of the tests and benchmarks have in common.
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const PAUSE_MS = 200;

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Repeats a first request until the process answers it. Returns the function that ends it and removes its folder. */
export async function untilServing(server, home, mostTries, firstRequest) {
  const exited = once(server, 'exit');
  const stop = async () => {
    server.kill('SIGKILL');
    await exited;
    rmSync(home, { recursive: true, force: true });
  };
  for (let tries = 1; ; tries++) {
    try {
      await firstRequest();
      return stop;
    } catch (error) {
      if (tries === mostTries || server.exitCode !== null) throw await stop().then(() => error);
      await sleep(PAUSE_MS);
    }
  }
}
