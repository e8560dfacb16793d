import { parseAllDocuments } from 'yaml';
import { isContainer, parseExactly } from './sides.ts';

/** The YAML parser needs some hundred times a text's size in memory. Longer texts are compared line by line. */
const LONGEST_YAML = 64 << 10;

/** The parser is slow too, so one view parses no more than this. */
const YAML_PER_VIEW = 2 << 20;

/** Gives the object or list that a string holds as JSON or YAML, if it does. */
export type DocumentReader = (text: string) => object | undefined;

export function documentReader(): DocumentReader {
  let yamlLeft = YAML_PER_VIEW;
  return (text) => {
    const isJson = /^\s*[[{]/.test(text);
    if (!isJson && (yamlLeft < 0 || !looksLikeYaml(text))) return undefined;
    if (!isJson) yamlLeft -= text.length;
    try {
      const found = isJson ? parseExactly(text) : parseYaml(text);
      return isContainer(found) && Object.keys(found).length > 0 ? found : undefined;
    } catch {
      return undefined;
    }
  };
}

/**
 * Almost any line is valid YAML, so the text must start as a mapping or a list does. Comments can carry meaning, as in
 * a script or cloud-init, so a text that has any is better compared by line.
 */
function looksLikeYaml(text: string): boolean {
  if (text.length > LONGEST_YAML || !text.includes('\n') || /(^|\s)#/.test(text)) return false;
  return /^(---\s+)?(- |"?[\w./-]+"?:\s)/.test(text.trimStart());
}

function parseYaml(text: string): unknown {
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
