// Plans several stacks at once, and applies those whose plans destroy nothing.
// Usage: node deploy.mjs STACK_FOLDER...
import { apply, BatonError, plan } from 'tfbaton';

const stop = new AbortController();
process.once('SIGINT', () => stop.abort());

async function deploy(dir) {
  const shared = {
    signal: stop.signal,
    onEvent: (event) => event.type === 'log' && console.error(`${dir}: ${event.message}`),
  };
  try {
    const { ref } = await plan({ ...shared, dir, denyDestroy: true, skipEmpty: true });
    if (ref === null) return `${dir}: no changes`;
    const { changes } = await apply({ ...shared, ref });
    return `${dir}: created ${changes.create}, updated ${changes.update}`;
  } catch (error) {
    if (!(error instanceof BatonError)) throw error;
    process.exitCode = error.exitCode;
    return `${dir}: ${error.code}`;
  }
}

for (const line of await Promise.all(process.argv.slice(2).map(deploy))) console.log(line);
