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

export function parseConfig(text: string, file: string): Config {
  return { ...new ConfigReader(text, file).read(), text };
}

/** Works on YAML's syntax tree, so that errors have line numbers and `1.10` stays as it was typed. */
class ConfigReader {
  private readonly yaml: LocatedYaml;
  private readonly document: Document.Parsed | undefined;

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

  read(): Omit<Config, 'text'> {
    const values: Record<string, unknown> = {};
    const hooks: Hook[] = [];
    const keys = [...CONFIG_KEYS, 'hooks' as const, '$schema' as const];
    for (const [key, node] of this.fields(this.document?.contents, keys, 'key')) {
      if (key === 'hooks') hooks.push(...this.hooks(node));
      else if (key !== '$schema') values[key] = this.option(key, node);
    }
    return { file: this.file, values, hooks };
  }

  private option(key: OptionKey, node: Node): unknown {
    const base = dirname(this.file);
    let typed: string | string[];
    if (MAPPING_KEYS.includes(key) && isMap(node)) {
      typed = node.items.map((pair) => `${this.text(pair.key, key)}=${this.literal(pair.value)}`);
    } else if (optionFor(key).repeats) {
      typed = this.items(node).map((item) => this.text(item, key));
      const isFile = (item: string): boolean => key === 'varFile' || (key === 'backendConfig' && !item.includes('='));
      typed = typed.map((item) => (isFile(item) ? resolve(base, item) : item));
    } else {
      typed = this.text(node, key).trim();
    }
    return parseOption(key, typed, `${this.yaml.placeOf(node)}: ${key}`, base);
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
      const key = known.find((candidate) => bare(candidate) === bare(name));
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

  private items(node: Node): Node[] {
    return isSeq(node) ? node.items.map((item) => this.resolved(item) as Node) : [node];
  }

  private text(value: unknown, what: string): string {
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

  private resolved(value: unknown): Node | undefined {
    if (!isAlias(value)) return (value as Node | null) ?? undefined;
    const target = value.resolve(this.document as Document);
    if (!target) throw this.fault(value, 'a value that starts with * needs quotes.');
    return target;
  }

  private fault(at: Node | number, problem: string): BatonError {
    return new BatonError('invalid-config', `${this.yaml.placeOf(at)}: ${problem}`);
  }
}

function isBlank(node: Node | null | undefined): boolean {
  return !node || (isScalar(node) && node.value === null);
}
