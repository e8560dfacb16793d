import { resolve } from 'node:path';
import { readTextIfPresent } from '../base/files.ts';
import type { Environment } from '../base/variables.ts';
import { flagValues } from './arguments.ts';
import { bareExpression, outline } from './hcl.ts';
import { hclLiteral } from './hcl-literal.ts';
import { readJsonIfValid } from './stack-files.ts';
import { assignedName } from './variables.ts';
/** Variable flags as `TF_VAR_` variables, for a command that needs the variables and takes no such flag. */
export function variablesAsEnvironment(flags: readonly string[], dir: string): Environment {
  const assignments = flagValues(flags, 'var', 'var-file').flatMap(({ flag, value }): [string, string][] =>
    flag === 'var' ? [[assignedName(value), value.slice(value.indexOf('=') + 1)]] : valuesIn(resolve(dir, value)),
  );
  // Linux refuses to start a program with a longer variable.
  const usable = assignments.filter(([, value]) => Buffer.byteLength(value) < 100_000 && !value.includes('\0'));
  return Object.fromEntries(usable.map(([name, value]) => [`TF_VAR_${name}`, value]));
}

/** In the environment a string stands bare, and anything else as HCL. */
function valuesIn(file: string): [string, string][] {
  if (file.endsWith('.json')) {
    const values = Object.entries(readJsonIfValid<object>(file) ?? {}).filter(([, value]) => value !== null);
    return values.map(([name, value]) => [name, typeof value === 'string' ? value : hclLiteral(value)]);
  }
  return [...outline(readTextIfPresent(file) ?? '').attributes].flatMap(([name, source]): [string, string][] => {
    const value = plainValue(source.trim());
    return value === undefined ? [] : [[name, value]];
  });
}

function plainValue(source: string): string | undefined {
  const [, indented, text] = /^<<(-?)[\w-]+\r?\n(.*\n)[^\n]*$/s.exec(source) ?? [];
  if (text !== undefined) {
    const margin = indented ? Math.min(...(text.match(/^[ \t]*(?=\S)/gm) ?? ['']).map(({ length }) => length)) : 0;
    return unescapeTemplate(text.replace(new RegExp(`^[ \\t]{${margin}}`, 'gm'), ''));
  }
  const quoted = /^"(?:[^"\\]|\\.)*"/.exec(source)?.[0];
  if (quoted === undefined) {
    const bare = /^[[{]/.test(source) ? source : bareExpression(source);
    return bare === 'null' ? undefined : bare;
  }
  const escapes: Record<string, string> = { n: '\n', r: '\r', t: '\t' };
  const inner = quoted
    .slice(1, -1)
    .replace(/\\(?:u([\da-fA-F]{4})|U([\da-fA-F]{8})|(.))/g, (_, short, long, char) =>
      char ? (escapes[char] ?? char) : String.fromCodePoint(Math.min(Number.parseInt(short ?? long, 16), 0x10ffff)),
    );
  return unescapeTemplate(inner);
}

function unescapeTemplate(text: string): string {
  return text.replace(/([$%])\1\{/g, '$1{');
}
