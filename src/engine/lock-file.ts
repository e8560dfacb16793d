import { join } from 'node:path';
import { readTextIfPresent } from '../base/files.ts';
import { outline } from './hcl.ts';
import { LOCK_FILE } from './stack-files.ts';

export interface LockedProvider {
  address: string;
  version: string;
  constraints: string | undefined;
  hashes: string[];
  /** Its whole block, for writing a lock file with just some of the providers. */
  block: string;
}

const ADDRESS = /^\w[\w.:-]*\/\w[\w-]*\/\w[\w-]*$/;
const VERSION = /^\d[\w.+-]*$/;

export function lockedProviders(dir: string): LockedProvider[] {
  return outline(readTextIfPresent(join(dir, LOCK_FILE)) ?? '').blocks.flatMap(
    ({ type, labels: [address = ''], body }) => {
      const strings = (name: string): string[] =>
        [...(body.attributes.get(name) ?? '').matchAll(/"([^"]*)"/g)].map((match) => match[1] as string);
      const [version = ''] = strings('version');
      // Both become folder names. The engine rejects a lock file that has any others.
      if (type !== 'provider' || !ADDRESS.test(address) || !VERSION.test(version)) return [];
      const block = `provider "${address}" {\n${[...body.attributes].map(([name, value]) => `${name} = ${value}\n`).join('')}}\n`;
      return [{ address, version, constraints: strings('constraints')[0], hashes: strings('hashes').sort(), block }];
    },
  );
}

/** A provider's folder below `.terraform/providers`, and equally below a mirror. */
export function packagePath({ address, version }: LockedProvider, platform: string): string {
  return join(address, version, platform);
}
