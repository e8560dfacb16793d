// Makes calls that succeed, fail and are abandoned, and prints the state of the process before and after them.
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const { apply, get, plan } = await import(process.argv[2]);

async function state() {
  // Closing a socket takes a turn of the event loop.
  await sleep(200);
  return {
    resources: process.getActiveResourcesInfo().sort(),
    descriptors: readdirSync('/proc/self/fd').length,
    listeners: process.eventNames().map((name) => [String(name), process.listenerCount(name)]),
    env: { ...process.env },
    cwd: process.cwd(),
  };
}

const options = { stack: 'app', hooks: { always: 'echo from a hook' }, onEvent() {} };
// Node keeps a few descriptors of its own from the first child process on.
await plan({ ...options, dir: 'stack' });
const before = await state();

const { ref } = await plan({ ...options, dir: 'stack' });
await plan({ ...options, dir: 'stack', target: 'not an address' }).catch(() => {});
await apply({ ...options, ref });
await once((await get({ ref, part: 'plan' })).destroy(), 'close');
console.log(JSON.stringify({ before, after: await state() }));
