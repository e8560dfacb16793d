import { onTestFinished } from 'vitest';
import { surroundings } from '../../src/cli/surroundings.ts';
import { Repository } from '../../src/repository/repository.ts';
import { Cancellation, neverAborted } from '../../src/runtime/cancellation.ts';
import { parseLogLine } from '../../src/runtime/logger.ts';
import { Run } from '../../src/runtime/run.ts';

export const NEVER_ABORTED = neverAborted();

/** A run that ends with the test. Its `messages` are what it has logged, and its `cancellation` stops it. */
export function testRun({ env = {}, cwd = '/', host = {}, onEvent = () => {} } = {}) {
  const cancellation = new Cancellation();
  const messages = [];
  const run = Run.start({
    host: { ...surroundings().host, ...host },
    env: { PATH: process.env.PATH, ...env },
    cwd,
    cancellation,
    onEvent(event) {
      if (event.type === 'log') messages.push(parseLogLine(event.line, 'debug'));
      onEvent(event);
    },
  });
  onTestFinished(() => run.close());
  return Object.assign(run, { cancellation, messages });
}

export function repositoryOver(store, run = testRun()) {
  return new Repository(run, store);
}
