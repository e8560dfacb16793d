import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Document, isNode, visit } from 'yaml';
import { BatonError } from '../../../base/errors.ts';
import { statIfPresent } from '../../../base/files.ts';
import { LocatedYaml } from '../../../base/located-yaml.ts';
import { decodeText } from '../../../base/text.ts';
import { TypedNumber } from '../../../engine/hcl-literal.ts';
import type { Logger } from '../../../runtime/logger.ts';
import type { Run } from '../../../runtime/run.ts';
import { typeScalars, UNTYPED } from '../kubectl-yaml.ts';
import { Field, type FieldSource, type Path } from './field.ts';

/** Forms that kubectl gives a type, but that stay text here: a variable may well be called `n`, or hold `1_000`. */
const STAYS_TEXT = /^[yYnN]$|_|^[+-]?0[bB]/;

/** The objects of a manifest file. */
export function readObjects({ cwd, log }: Run, file: string): Field[] {
  const path = resolve(cwd, file);
  const stats = statIfPresent(path);
  if (!stats || stats.isDirectory()) {
    const problem = stats ? 'is a folder' : 'does not exist';
    throw new BatonError('file-not-found', `${file} ${problem}. Name the file that holds the Terraform resource.`);
  }
  return parseObjects(decodeText(readFileSync(path)), file, log);
}

export function parseObjects(text: string, file: string, log: Logger): Field[] {
  const yaml = new LocatedYaml(asOneStream(text), file, UNTYPED);
  const invalid = (offset: number, why: string): Error =>
    new BatonError('invalid-resource', `${yaml.placeOf(offset)}: this is not valid YAML or JSON (${why}).`);
  if (yaml.syntaxError) throw invalid(yaml.syntaxError.offset, yaml.syntaxError.kind);

  return yaml.documents.flatMap((document) => {
    // A key such as `on` names an attribute of a variable, and is no switch.
    typeScalars(document, (scalar, isKey) => isKey || STAYS_TEXT.test(scalar));
    visit(document, {
      // Manifests are printed through JSON, which has no big integers. `withTypedNumbers` still has their digits.
      Scalar(_role, node) {
        if (typeof node.value === 'bigint') node.value = Number(node.value);
      },
      Alias(_role, alias, parents) {
        const target = alias.resolve(document);
        if (!target || parents.includes(target)) throw invalid(alias.range?.[0] ?? 0, 'an alias has no earlier value');
      },
    });
    try {
      const origin: FieldSource = {
        typed: withTypedNumbers(document),
        place: (path) => yaml.placeOf(offsetOf(document, path)),
        log,
      };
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
