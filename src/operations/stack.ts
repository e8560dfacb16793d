import type { Hooks } from '../hooks/hooks.ts';
import type { Keyring } from '../repository/encryption.ts';
import type { Settings } from '../settings/settings.ts';
import type { Store } from '../store/store.ts';

/** What a phase needs to drive the engine in a folder. */
export interface StackContext {
  settings: Settings;
  /** The stack's folder. For an apply, the folder that the command was started in. */
  dir: string;
  hooks: Hooks;
  /** What followed `--` on the command line. */
  engineArgs: string[];
}

export interface Context extends StackContext {
  store: Store;
  keyring: Keyring;
}
