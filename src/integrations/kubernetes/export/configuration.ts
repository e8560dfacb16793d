import { type Branch, each, fields } from '../../../base/json-reader.ts';
import { isKubernetesType } from '../../../engine/plan-json.ts';
import { type Fields, member } from './values.ts';

/** The parts of a module in a plan's `configuration` that tell what the author wrote. */
export interface Module {
  resources?: { address: string; expressions?: Fields }[];
  variables?: Record<string, { sensitive?: boolean }>;
  outputs?: Record<string, { sensitive?: boolean; expression?: Expression }>;
  module_calls?: Record<string, { expressions?: Record<string, Expression>; module?: Module }>;
}

interface Expression {
  references?: string[];
}

const REFERENCES = fields({ references: 'keep' });

const RESOURCE: Branch = {
  member(key, { type }) {
    if (key === 'address' || key === 'type') return 'keep';
    if (key !== 'expressions' || type === 'kubernetes_manifest') return undefined;
    if (type === 'kubectl_manifest') return fields({ yaml_body: REFERENCES });
    return type === undefined || isKubernetesType(type as string) ? 'keep' : undefined;
  },
};

export const MODULE: Branch = fields({
  resources: each(RESOURCE),
  variables: each(fields({ sensitive: 'keep' })),
  outputs: each(fields({ sensitive: 'keep', expression: REFERENCES })),
  module_calls: each(fields({ expressions: each(REFERENCES), module: { member: (key) => MODULE.member(key, {}) } })),
});

/** An address or a reference without its instance keys. */
export function withoutKeys(address: string): string {
  return address.replace(/\[(?:"(?:[^"\\]|\\.)*"|\d+)\]/g, '');
}

export class Configuration {
  private readonly expressions = new Map<string, Fields>();
  /** By the prefix of their addresses, such as `module.a.`. */
  private readonly modules = new Map<string, Module>();

  /** `sensitiveAttributes` holds `<address without keys>.<attribute>`. */
  constructor(
    root: Module,
    private readonly sensitiveAttributes: Set<string>,
  ) {
    this.index('', root);
  }

  /** The arguments and blocks that the resource was written with. The engine leaves out `dynamic` blocks. */
  written(address: string): Fields | undefined {
    return this.expressions.get(withoutKeys(address));
  }

  /**
   * Whether an argument draws on something sensitive. This stands in for a mask that marks it either way. Where the plan
   * does not say what a value is made of, `looksSecret` decides.
   */
  drawsOnSecret(address: string, argument: string, looksSecret: boolean): boolean {
    if (!this.written(address)) return looksSecret;
    const prefix = /^(?:module\.[^.]+\.)*/.exec(withoutKeys(address))?.[0] ?? '';
    const seen = new Set<string>();
    const follow = (at: string, expression: Expression | undefined): boolean =>
      (expression?.references ?? []).map(withoutKeys).some((reference) => {
        if (seen.has(`${at} ${reference}`)) return false;
        seen.add(`${at} ${reference}`);
        const [kind, name = '', attribute = ''] = reference.split('.');
        if (kind === 'module') {
          const child = `${at}module.${name}.`;
          const output = this.modules.get(child)?.outputs?.[attribute];
          return output?.sensitive === true || follow(child, output?.expression);
        }
        if (kind !== 'var') return looksSecret || this.sensitiveAttributes.has(at + reference);
        if (this.modules.get(at)?.variables?.[name]?.sensitive) return true;
        const [, parent, call = ''] = /^(.*)module\.([^.]+)\.$/.exec(at) ?? [];
        return (
          parent !== undefined && follow(parent, this.modules.get(parent)?.module_calls?.[call]?.expressions?.[name])
        );
      });
    return follow(prefix, member(this.written(address), argument) as Expression | undefined);
  }

  private index(prefix: string, module: Module): void {
    this.modules.set(prefix, module);
    for (const { address, expressions } of module.resources ?? [])
      if (expressions) this.expressions.set(prefix + address, expressions);
    for (const [name, call] of Object.entries(module.module_calls ?? {}))
      this.index(`${prefix}module.${name}.`, call.module ?? {});
  }
}
