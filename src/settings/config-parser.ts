import { dirname, resolve } from 'node:path';
import type { Document } from 'yaml';
import { isAlias, isMap, isScalar, isSeq, type Node } from 'yaml';
import { BatonError } from '../base/errors.ts';
import { LocatedYaml } from '../base/located-yaml.ts';
import { closest, printable } from '../base/text.ts';
import { hclLiteral } from '../engine/hcl-literal.ts';
import { type Hook, PHASES, shellCommand } from '../hooks/hook.ts';
import { boolean, type Kind, timeout } from './option.ts';
import { CONFIG_KEYS, MAPPING_KEYS, type OptionKey, optionFor } from './options.ts';
import type { Config } from './settings.ts';
import { parseOption } from './settings.ts';

/** A mapping of options as they were typed, before any is checked or has its placeholders filled in. */
export interface TypedSection {
  options: { key: OptionKey; typed: string | string[]; place: string }[];
  hooks: Hook[];
  /** Where its relative paths start. */
  base: string;
}

export function parseConfig(text: string, file: string): Config {
  const section = parseSection(text, file);
  const values = section.options.map((option) => [option.key, parseTyped(option, section.base)]);
  return { file, text, values: Object.fromEntries(values), hooks: section.hooks };
}

export function parseSection(text: string, file: string): TypedSection {
  const reader = new ConfigReader(text, file);
  return reader.section(reader.document?.contents, ['$schema']).section;
}

export function parseTyped({ key, typed, place }: TypedSection['options'][number], base: string): unknown {
  const isFile = (item: string): boolean => key === 'varFile' || (key === 'backendConfig' && !item.includes('='));
  const located = Array.isArray(typed) ? typed.map((item) => (isFile(item) ? resolve(base, item) : item)) : typed;
  return parseOption(key, located, `${place}: ${key}`, base);
}

/** Works on YAML's syntax tree, so that errors have line numbers and `1.10` stays as it was typed. */
export class ConfigReader {
  readonly yaml: LocatedYaml;
  readonly document: Document.Parsed | undefined;

  constructor(
    text: string,
    private readonly file: string,
  ) {
    this.yaml = new LocatedYaml(text, file);
    const { syntaxError, documents } = this.yaml;
    if (syntaxError) {
      const hint = text.includes('\u00a0') ? ' The file has no-break spaces: type ordinary ones in their place.' : '';
      throw this.fault(syntaxError.offset, `this is not valid YAML (${syntaxError.kind}).${hint}`);
    }
    const [first, second] = documents.filter((document) => !isBlank(document.contents));
    if (second) throw this.fault(second.range[0], 'a second document starts here. Merge it into the first.');
    this.document = first;
  }

  /** Reads a mapping of options and hooks. The nodes of its `others` keys are handed back unread. */
  section<Other extends string>(
    mapping: Node | null | undefined,
    others: readonly Other[],
  ): { section: TypedSection; rest: Partial<Record<Other, Node>> } {
    const section: TypedSection = { options: [], hooks: [], base: dirname(this.file) };
    const rest: Partial<Record<Other, Node>> = {};
    const isOther = (key: string): key is Other => others.includes(key as Other);
    for (const [key, node] of this.fields(mapping, [...others, ...CONFIG_KEYS, 'hooks' as const], 'key')) {
      if (isOther(key)) rest[key] = node;
      else if (key === 'hooks') section.hooks.push(...this.hooks(node));
      else section.options.push({ key, typed: this.typed(key, node), place: this.yaml.placeOf(node) });
    }
    return { section, rest };
  }

  private typed(key: OptionKey, node: Node): string | string[] {
    if (MAPPING_KEYS.includes(key) && isMap(node))
      return node.items.map((pair) => `${this.text(pair.key, key)}=${this.literal(pair.value)}`);
    return optionFor(key).repeats ? this.items(node).map((item) => this.text(item, key)) : this.text(node, key).trim();
  }

  private hooks(node: Node): Hook[] {
    return this.fields(node, PHASES, 'phase').flatMap(([phase, list]) =>
      this.items(list).map((item): Hook => {
        const origin = this.yaml.placeOf(item);
        if (isScalar(item)) return { phase, origin, argv: shellCommand(this.text(item, 'a hook')) };
        const fields = Object.fromEntries(this.fields(item, ['run', 'timeout', 'allowFailure'], 'hook key'));
        const words = fields.run ? this.items(fields.run).map((word) => this.text(word, 'run')) : [];
        if (!words[0]?.trim()) throw this.fault(item, 'this hook has no command. Give it a "run" key.');
        return {
          phase,
          origin,
          argv: isSeq(fields.run) ? words : shellCommand(words[0]),
          timeout: this.parsed(fields.timeout, timeout, 'timeout'),
          allowFailure: this.parsed(fields.allowFailure, boolean, 'allowFailure'),
        };
      }),
    );
  }

  /** The filled-in fields of a mapping. Keys may be in camel, kebab or snake case. */
  private fields<K extends string>(node: Node | null | undefined, known: readonly K[], noun: string): [K, Node][] {
    if (isBlank(node)) return [];
    if (!isMap(node)) throw this.fault(node as Node, `expected lines of "${noun}: value".`);
    const bare = (name: string): string => name.replace(/[-_]/g, '').toLowerCase();
    const seen = new Set<K>();
    return node.items.flatMap((pair): [K, Node][] => {
      const name = this.text(pair.key, 'a key');
      const key =
        known.find((candidate) => candidate === name) ?? known.find((candidate) => bare(candidate) === bare(name));
      if (key === undefined) {
        const guess = closest(name, known);
        const listed = known.length < 10 ? `Use one of ${known.join(', ')}.` : '"tfbaton schema" lists the keys.';
        throw this.fault(
          pair.key as Node,
          `unknown ${noun} "${printable(name)}". ${guess ? `Did you mean "${guess}"?` : listed}`,
        );
      }
      if (seen.has(key)) throw this.fault(pair.key as Node, `"${key}" is set twice. Remove one.`);
      seen.add(key);
      const value = this.resolved(pair.value);
      return isBlank(value) ? [] : [[key, value as Node]];
    });
  }

  items(node: Node): Node[] {
    return isSeq(node) ? node.items.map((item) => this.resolved(item) as Node) : [node];
  }

  text(value: unknown, what: string): string {
    const node = this.resolved(value);
    if (!isScalar(node)) throw this.fault(node as Node, `${what} takes a single value, not a list or a mapping.`);
    return node.source ?? String(node.value);
  }

  /** A variable's value as the engine reads it on its command line: text as it is, and anything else as HCL. */
  private literal(value: unknown): string {
    const node = this.resolved(value);
    if (!node || isScalar(node)) return node ? this.text(node, 'a value') : '';
    return hclLiteral(node.toJS(this.document as Document));
  }

  private parsed<T>(node: Node | undefined, kind: Kind<T, unknown>, key: string): T | undefined {
    const value = node && kind.parse(this.text(node, key), '.');
    if (node && value === undefined) throw this.fault(node, `${key} is invalid. It takes ${kind.expects}.`);
    return value;
  }

  resolved(value: unknown): Node | undefined {
    if (!isAlias(value)) return (value as Node | null) ?? undefined;
    const target = value.resolve(this.document as Document);
    if (!target) throw this.fault(value, 'a value that starts with * needs quotes.');
    return target;
  }

  fault(at: Node | number, problem: string): BatonError {
    return new BatonError('invalid-config', `${this.yaml.placeOf(at)}: ${problem}`);
  }
}

export function isBlank(node: Node | null | undefined): boolean {
  return !node || (isScalar(node) && node.value === null);
}
