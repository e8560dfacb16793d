import { isEngineEncrypted } from '../../engine/plan-file.ts';
import type { Manifest } from '../../repository/schema.ts';
import type { Settings } from '../../settings/settings.ts';

/** Who can read a new plan, and whether the parts that hold its values must stay out of the store. */
export function secrecyOf(planFile: string, settings: Settings): Pick<Manifest, 'valuesWithheld' | 'recipients'> {
  const encrypted = settings.encryptTo.length > 0;
  const withheld = isEngineEncrypted(planFile) && !encrypted && !settings.storeClearText;
  return { valuesWithheld: withheld || undefined, recipients: encrypted ? settings.encryptTo : undefined };
}
