import { once } from 'node:events';
import { createServer } from 'node:net';
import { onTestFinished } from 'vitest';
import { forPods } from './namespace.ts';

/** Returns a command that ends once it is running in that many places. */
export async function barrier(count) {
  const waiting = [];
  const server = createServer((socket) => {
    if (waiting.push(socket) === count) for (const each of waiting) each.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return forPods(`bash -c 'cat < /dev/tcp/127.0.0.1/${server.address().port}'`);
}
