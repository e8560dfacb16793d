import { constants, statfsSync } from 'node:fs';
import { dirname } from 'node:path';
import { toArray } from '../base/async.ts';
import { toBatonError, unavailable, usage } from '../base/errors.ts';
import { hasAccess, randomId, statIfPresent } from '../base/files.ts';
import { formatSize, plural } from '../base/units.ts';
import { chooseEngine } from '../engine/choose.ts';
import { Engine } from '../engine/engine.ts';
import { dataDirOf, hasConfiguration } from '../engine/stack-files.ts';
import { describeEngine } from '../engine/versions.ts';
import { gatherHooks } from '../hooks/sources.ts';
import { honoursCreateIfAbsent } from '../repository/claim.ts';
import { Keyring, sealerFor } from '../repository/encryption.ts';
import { childEnvironment } from '../runtime/environment.ts';
import { scratchFolder } from '../runtime/scratch.ts';
import { stop } from '../runtime/stop.ts';
import type { Settings } from '../settings/settings.ts';
import { openStore } from '../store/open.ts';
import type { Store } from '../store/store.ts';

export interface Check {
  name: string;
  ok: boolean;
  /** What was found. For a failure, also how to mend it. */
  detail: string;
  exitCode?: number;
}

type Examine = (name: string, check: () => Promise<string> | string) => Promise<boolean>;

const LEAST_TEMPORARY_SPACE = 32 << 20;

export async function diagnose(settings: Settings, dir: string): Promise<Check[]> {
  const checks: Check[] = [];
  const examine: Examine = async (name, check) => {
    try {
      checks.push({ name, ok: true, detail: await check() });
      return true;
    } catch (error) {
      stop.check();
      const { message, exitCode } = toBatonError(error);
      checks.push({ name, ok: false, detail: message, exitCode });
      return false;
    }
  };
  await examine('engine', async () => {
    const engine = new Engine(chooseEngine(settings.engine, dir), dir, childEnvironment());
    const found = await engine.version();
    return `${describeEngine(found)} on ${found.platform}, at ${engine.choice.path}`;
  });
  await examine('stack folder', () => checkStackFolder(dir));
  await examine('temporary folder', checkTemporaryFolder);
  await examine('hooks', () => plural(gatherHooks(settings).length, 'hook'));
  await examine('keys', async () => {
    await sealerFor(settings.encryptTo);
    if (settings.identity.length > 0) await new Keyring(settings.identity).opener('');
    return `${plural(settings.encryptTo.length, 'recipient')}, ${plural(settings.identity.length, 'identity file')}`;
  });
  let store: Store | undefined;
  await examine('store', async () => {
    store = await openStore(settings);
    return store.url;
  });
  if (store) await examineStore(store, examine);
  return checks;
}

function checkStackFolder(dir: string): string {
  if (!hasConfiguration(dir)) return `${dir} has no configuration: enough to apply from the store, but not to plan`;
  let dataDir = dataDirOf(dir, process.env);
  while (!statIfPresent(dataDir)) dataDir = dirname(dataDir);
  if (hasAccess(dataDir, constants.W_OK)) return `${dir} has configuration, and init can write`;
  throw usage(
    'folder-read-only',
    `init cannot write to ${dataDir}. Make it writable, or set TF_DATA_DIR to a folder that is.`,
  );
}

function checkTemporaryFolder(): string {
  const { bavail, bsize } = statfsSync(scratchFolder());
  const finding = `${dirname(scratchFolder())} has ${formatSize(bavail * bsize)} free`;
  if (bavail * bsize >= LEAST_TEMPORARY_SPACE) return finding;
  throw unavailable('no-temporary-space', `${finding}, and plans pass through it. Free some space, or set TMPDIR.`);
}

async function examineStore(store: Store, examine: Examine): Promise<void> {
  const key = `probes/doctor-${randomId()}`;
  const body = Buffer.from(key);
  const expect = (holds: unknown, problem: string): string => {
    if (!holds) throw unavailable('store-unsound', `The store ${store.url} ${problem}`);
    return 'works';
  };
  const consistent = 'Use a store with read-after-write consistency, and no cache in front of it.';
  const written = await examine('store: put', () => store.put(key, body).then(() => 'works'));
  await examine('store: list', async () => {
    const found = await toArray(store.list(key));
    return expect(!written || found.length === 1, `does not list a new object. ${consistent}`);
  });
  if (!written) return;
  const readable = await examine('store: get', async () =>
    expect((await store.get(key, body.length))?.equals(body), `does not return what was written. ${consistent}`),
  );
  await examine('store: create-if-absent', async () =>
    expect(
      await honoursCreateIfAbsent(store),
      'ignores or rejects If-None-Match. Upgrade the server, or apply with --allow-unsafe-claim.',
    ),
  );
  await examine('store: delete', async () => {
    await store.delete(key);
    return expect(!(readable && (await store.get(key, body.length))), `still returns a deleted object. ${consistent}`);
  });
}
