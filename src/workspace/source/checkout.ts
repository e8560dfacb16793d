import { mkdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { BatonError, isSystemError, messageOf } from '../../base/errors.ts';
import { isEmptyFolder, realPath } from '../../base/files.ts';
import { sha256 } from '../../base/hash.ts';
import { acquireLock } from '../../runtime/locks.ts';
import type { Run } from '../../runtime/run.ts';
import { CHECKOUT_MARKER, checkoutMarkerText, emptyExceptStates, isCheckout, makeOwnFolder } from '../own-folders.ts';

/** The same for every ref, since `abspath()` would otherwise show a change at each commit. */
export function defaultCheckout(run: Run, repository: string, path: string): string {
  const hash = sha256(`${repository}\0${path}`).slice(0, 12);
  const name = basename(repository, '.git').replace(/\W+/g, '-').slice(0, 40);
  const folder = join(realPath(run.scratch.parent), `tfbaton-source-${name}-${hash}`);
  if (makeOwnFolder(run, folder)) return folder;
  throw new BatonError(
    'checkout-not-ours',
    `${folder} belongs to another user. Name a folder of your own with --checkout-dir.`,
  );
}

const ACTIVITY = 'using the checkout';

/** Makes the folder an empty checkout that the run holds until it closes. Only state files outlast that. */
export async function takeCheckout(
  run: Run,
  folder: string,
  options: { checkoutDir?: string; lockTimeout: number },
): Promise<void> {
  await acquireLock(run, {
    holds: [{ path: folder, mode: 'write' }],
    activity: ACTIVITY,
    timeoutMs: options.lockTimeout,
    empties: true,
    busyCode: 'checkout-busy',
    whileWaiting({ activity, pid }) {
      // Two fetches into one named folder are a mistake in the settings. An apply there is only in the way.
      if (options.checkoutDir === undefined || activity !== ACTIVITY) return;
      throw new BatonError(
        'checkout-busy',
        `Another tfbaton, process ${pid}, is using ${folder}. Wait for it, or give another --checkout-dir.`,
      );
    },
  });
  try {
    mkdirSync(folder, { recursive: true });
    if (!isCheckout(folder)) {
      if (!isEmptyFolder(folder)) {
        const advice = 'Give --checkout-dir a new or empty folder.';
        throw new BatonError('checkout-not-ours', `${folder} holds files that tfbaton did not fetch. ${advice}`);
      }
      writeFileSync(join(folder, CHECKOUT_MARKER), checkoutMarkerText(folder));
    }
    emptyExceptStates(folder, new Set([CHECKOUT_MARKER, 'lost+found'].map((name) => join(folder, name))));
  } catch (cause) {
    if (!isSystemError(cause)) throw cause;
    const advice = 'Mount a writable volume there, or give another --checkout-dir.';
    throw new BatonError('invalid-source', `Cannot fetch into ${folder}: ${messageOf(cause)}. ${advice}`, { cause });
  }
}
