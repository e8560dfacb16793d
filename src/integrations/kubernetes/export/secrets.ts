import { isKubernetesType } from '../../../engine/plan-json.ts';
import { type Fields, isFields } from './values.ts';

/** A shorter string turns up in a manifest by chance. */
const SHORTEST = 6;

/** Sensitive strings, to look for where the engine's marks cannot be followed. */
export class Secrets {
  private readonly known = new Set<string>();

  /** Adds each string in a value. */
  add(value: unknown): void {
    if (typeof value === 'object' && value !== null) for (const inner of Object.values(value)) this.add(inner);
    else if (typeof value === 'string' && value.trim().length >= SHORTEST) this.known.add(value);
  }

  /** Adds a resource's sensitive strings. Those of a Kubernetes resource would include every yaml_body. */
  addResource(type: string, valuesJson: string | undefined, mask: unknown): void {
    const names = isKubernetesType(type) ? [] : sensitiveAttributes(mask);
    const values = names.length > 0 && valuesJson ? JSON.parse(valuesJson) : undefined;
    for (const name of names) if (typeof values?.[name] === 'string') this.add(values[name]);
  }

  /** Finds a secret as it is, in base64, or indented as YAML does with many lines. */
  areInBodyOf({ yaml_body: text }: Fields): boolean {
    if (typeof text !== 'string') return false;
    return [...this.known].some(
      (secret) =>
        secret.split('\n').every((line) => text.includes(line.trim())) ||
        text.includes(JSON.stringify(secret).slice(1, -1)) ||
        text.includes(Buffer.from(secret).toString('base64')),
    );
  }
}

/** The attributes that a mask marks as a whole. */
export function sensitiveAttributes(mask: unknown): string[] {
  return isFields(mask) ? Object.keys(mask).filter((name) => mask[name] === true) : [];
}
