import type { Bytes } from '../../base/files.ts';
import { each, fields, readJson } from '../../base/json-reader.ts';

const STRING_OR_INDENT = /"[^"\\]*(?:\\.[^"\\]*)*"|\n {4}/g;

/** The data of the outputs Secret, from the engine's `output -json`: strings as they are, other types as JSON. */
export async function secretData(outputs: Bytes, include = '', omit = ''): Promise<Record<string, string>> {
  const [included, omitted] = [namesIn(include), namesIn(omit)];
  const entries: [string, string][] = [];
  const add = ({ value = 'null' }: { value?: string }, name: string): void => {
    if ((included.length > 0 && !included.includes(name)) || omitted.includes(name)) return;
    const text = value.startsWith('"') ? JSON.parse(value) : asJqPrints(value);
    entries.push([name, Buffer.from(text).toString('base64')]);
  };
  await readJson(outputs, each(fields({ value: 'raw' }), add));
  return Object.fromEntries(entries);
}

function namesIn(list: string): string[] {
  return list.split(/[,\s]+/).filter(Boolean);
}

/**
 * The operator's own script used jq, and the same bytes spare whatever watches the Secret a restart. Working on the
 * text keeps large numbers exact.
 */
function asJqPrints(value: string): string {
  return value.replace(STRING_OR_INDENT, (found) => (found[0] === '"' ? JSON.stringify(JSON.parse(found)) : '\n'));
}
