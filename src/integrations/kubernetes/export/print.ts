import { Document, Pair, Scalar, YAMLMap, YAMLSeq } from 'yaml';
import { printable, unicodeEscape } from '../../../base/text.ts';
import { defuseWithEscapes } from '../../../base/workflow-commands.ts';
import type { Export } from './export.ts';
import { compareText, isFields } from './values.ts';

const LEADING_KEYS = ['apiVersion', 'kind', 'metadata', 'name', 'namespace'];
// Readers disagree on which bare words are numbers, dates or booleans, so only what none can mistake goes unquoted.
const PLAIN = /^(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z/](?:[\w./@:-]*[\w/])?$/i;
const BLOCK = /^[!-~][ -~]*\n[ -~\n]*$/;
const BLOCK_HAZARD = / \n| $|\n\n$/;
/** JSON leaves these as they are, but YAML 1.1 forbids them or takes them for line breaks. */
const NEEDS_ESCAPE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** The same objects always give the same bytes: nothing here depends on the plan's ref or on the time. */
export function exportYaml({ objects, leftOut }: Export): string {
  if (objects.length === 0) return '';
  const notes = leftOut.map(({ address, detail }) => comment(`Left out ${address}: ${detail}`));
  return notes.join('') + objects.map(({ address, object }) => comment(address) + toYaml(object)).join('---\n');
}

export function exportJson(ref: string, { objects, leftOut }: Export): string {
  return `${defuseWithEscapes(toJson({ ref, objects: objects.map(({ object }) => object), leftOut }))}\n`;
}

export function toYaml(value: unknown): string {
  return new Document(toNode(value))
    .toString({ lineWidth: 0, doubleQuotedAsJSON: true })
    .replace(NEEDS_ESCAPE, unicodeEscape);
}

function comment(text: string): string {
  return `# ${printable(text)}\n`;
}

function toNode(value: unknown): Scalar | YAMLMap | YAMLSeq {
  if (Array.isArray(value)) return Object.assign(new YAMLSeq(), { items: value.map(toNode) });
  if (isFields(value)) {
    const items = orderedKeys(value).map((key) => new Pair(toScalar(key, false), toNode(value[key])));
    return Object.assign(new YAMLMap(), { items });
  }
  return typeof value === 'string' ? toScalar(value, true) : new Scalar(value);
}

function toScalar(text: string, mayBeBlock: boolean): Scalar {
  const isBlock = mayBeBlock && BLOCK.test(text) && !BLOCK_HAZARD.test(text);
  const type = isBlock ? Scalar.BLOCK_LITERAL : PLAIN.test(text) ? Scalar.PLAIN : Scalar.QUOTE_DOUBLE;
  return Object.assign(new Scalar(text), { type });
}

/** JSON.stringify cannot write a 64-bit integer. */
function toJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(toJson).join(',')}]`;
  if (!isFields(value)) return typeof value === 'bigint' ? String(value) : JSON.stringify(value);
  return `{${orderedKeys(value).map((key) => `${JSON.stringify(key)}:${toJson(value[key])}`)}}`;
}

function orderedKeys(fields: object): string[] {
  const rank = (key: string): number => (LEADING_KEYS.includes(key) ? LEADING_KEYS.indexOf(key) : LEADING_KEYS.length);
  return Object.keys(fields).sort((a, b) => rank(a) - rank(b) || compareText(a, b));
}
