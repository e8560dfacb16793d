import { parseAllDocuments } from 'yaml';
import { isContainer, parseExactly } from './sides.ts';

/** The YAML parser needs some hundred times a text's size in memory. Longer texts are compared line by line. */
const LONGEST_YAML = 64 << 10;

/** The object or list that a string holds as JSON or YAML, if it does. */
export function documentIn(text: string): object | undefined {
  try {
    const found = /^\s*[[{]/.test(text) ? parseExactly(text) : yamlIn(text);
    return isContainer(found) && Object.keys(found).length > 0 ? found : undefined;
  } catch {
    return undefined;
  }
}

function yamlIn(text: string): unknown {
  // Almost any line is valid YAML, so the text must start as a mapping or a list does. Comments can carry meaning, as
  // in a script or cloud-init, so a text that has any is better compared by line.
  if (text.length > LONGEST_YAML || !text.includes('\n') || /(^|\s)#/.test(text)) return undefined;
  if (!/^\s*(---\s*\n\s*)?(- |"?[\w./-]+"?:\s)/.test(text)) return undefined;
  const documents = parseAllDocuments(text, { logLevel: 'silent', intAsBigInt: true });
  if (documents.some(({ errors, warnings }) => errors.length + warnings.length > 0)) return undefined;
  // The way through JSON leaves plain data, and throws on an alias that refers to itself.
  const plain = documents.map((document) =>
    JSON.stringify(document.toJS(), (_, value) => (typeof value === 'bigint' ? exactNumber(value) : value)),
  );
  return parseExactly(plain.length === 1 ? (plain[0] as string) : `[${plain.join()}]`);
}

function exactNumber(value: bigint): number | string {
  return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}
