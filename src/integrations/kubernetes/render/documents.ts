import { readFileSync } from 'node:fs';
import { type Document, isNode, LineCounter, parseAllDocuments, type ScalarTag, visit } from 'yaml';
import { usage } from '../../../base/errors.ts';
import { collect, statIfPresent } from '../../../base/files.ts';
import { decodeText } from '../../../base/text.ts';
import { stop } from '../../../runtime/stop.ts';
import { Field, type Origin, type Path, TypedNumber } from './field.ts';

/** What kubectl reads differently from YAML 1.2: `defaultMode: 0755` is octal, and `readOnly: yes` is true. */
const KUBECTL_TAGS: ScalarTag[] = [
  { tag: 'tag:yaml.org,2002:int', default: true, test: /^0[0-7]+$/, resolve: (text) => Number.parseInt(text, 8) },
  {
    tag: 'tag:yaml.org,2002:bool',
    default: true,
    test: /^([Yy]es|YES|[Oo]n|ON|[Nn]o|NO|[Oo]ff|OFF)$/,
    resolve: (text) => /^(yes|on)$/i.test(text),
  },
];

/** The objects of a manifest file, or of standard input for `-`. */
export async function readObjects(file: string): Promise<Field[]> {
  if (file === '-') return parseObjects(decodeText(await stop.cancellable(() => collect(process.stdin))), 'stdin');
  const stats = statIfPresent(file);
  if (!stats || stats.isDirectory()) {
    const problem = stats ? 'is a folder' : 'does not exist';
    throw usage('file-not-found', `${file} ${problem}. Name the file that holds the Terraform resource.`);
  }
  return parseObjects(decodeText(readFileSync(file)), file);
}

export function parseObjects(text: string, file: string): Field[] {
  const lineCounter = new LineCounter();
  const documents = parseAllDocuments(asOneStream(text), {
    lineCounter,
    prettyErrors: false,
    merge: true,
    logLevel: 'error',
    customTags: (tags) => [...KUBECTL_TAGS, ...tags],
  });
  const at = (offset: number): string => `${file}:${lineCounter.linePos(offset).line}`;
  const invalid = (offset: number, why: string): Error =>
    usage('invalid-resource', `${at(offset)}: this is not valid YAML or JSON (${why}).`);

  return [...documents].flatMap((document) => {
    const [error] = document.errors;
    // The parser's message can quote the file, which may hold secrets.
    if (error) throw invalid(error.pos[0], error.code.toLowerCase().replaceAll('_', ' '));
    visit(document, {
      // A key such as `on` names an attribute of a variable, and is no switch.
      Scalar(role, node) {
        if (role === 'key' && ['boolean', 'number'].includes(typeof node.value)) node.value = node.source;
      },
      Alias(_role, alias, parents) {
        const target = alias.resolve(document);
        if (!target || parents.includes(target)) throw invalid(alias.range?.[0] ?? 0, 'an alias has no earlier value');
      },
    });
    try {
      const origin: Origin = { typed: withTypedNumbers(document), place: (path) => at(offsetOf(document, path)) };
      return flatten(new Field(document.toJS(), [], origin));
    } catch (cause) {
      if (!(cause instanceof ReferenceError) && !/^Merge sources/.test((cause as Error).message)) throw cause;
      throw invalid(document.range[0], 'its aliases cannot be expanded');
    }
  });
}

/** kubectl also reads JSON objects that simply follow each other, as jq prints them. */
function asOneStream(text: string): string {
  return /^\s*\{/.test(text) ? text.replace(/\}([ \t]*\n\s*)(?<=\n)\{/g, '}$1--- {') : text;
}

function flatten(field: Field): Field[] {
  if (!field.isSet) return [];
  if (Array.isArray(field.value)) return field.items().flatMap(flatten);
  return field.get('kind').text() === 'List' ? field.get('items').items().flatMap(flatten) : [field];
}

/** Where a field is written, or else the nearest of its parents. */
function offsetOf(document: Document.Parsed, path: Path): number {
  const node = path.length > 0 ? document.getIn(path, true) : document.contents;
  if (isNode(node) && node.range) return node.range[0];
  return path.length > 0 ? offsetOf(document, path.slice(0, -1)) : document.range[0];
}

function withTypedNumbers(document: Document.Parsed): unknown {
  const copy = document.clone();
  visit(copy, {
    Scalar(_role, node) {
      if (typeof node.value === 'number' && /^-?\d+(\.\d+)?([eE][-+]?\d+)?$/.test(node.source ?? '')) {
        node.value = new TypedNumber(node.source as string);
      }
    },
  });
  return copy.toJS();
}
