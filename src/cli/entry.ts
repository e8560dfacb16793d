import { EXIT, toBatonError } from '../base/errors.ts';
import { main } from './main.ts';
import { log } from './terminal/terminal.ts';

// Node's own report of a bug quotes a line of the bundle, which can be many pages long.
process.on('uncaughtException', (error) => {
  log.error(toBatonError(error).message, { code: 'internal-error' });
  log.debug(error?.stack ?? '');
  log.abandonStalledReader();
  log.flush().finally(() => process.exit(EXIT.failed));
});

// A stray failure in the background must not end an apply whose result is yet to be recorded.
process.on('unhandledRejection', (error) => log.error(toBatonError(error).message, { code: 'internal-error' }));

// Exiting outright ends what was abandoned on the way: stalled requests, and the pipes of hooks' children.
main(process.argv.slice(2)).then(
  (status) => process.exit(status),
  (error) => process.emit('uncaughtException', error),
);
