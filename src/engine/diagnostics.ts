import { stripVTControlCharacters } from 'node:util';
import type { Diagnostic } from '../base/engine-failure.ts';

/** An error as the engine printed it. Any of its text can hold a secret. */
export interface PrintedError extends Omit<Diagnostic, 'severity'> {
  body: string;
}

const LONGEST_SUMMARY = 160;
/** Shorter values, such as "1" or "dev", would blank out ordinary words and protect nothing. */
const SHORTEST_SECRET = 4;

/** Reads the errors in the engine's text, with or without colours. Its JSON output would replace the log that people read. */
export function parseErrors(output: string): PrintedError[] {
  const text = stripVTControlCharacters(output).replace(/^(?:[╷╵]$|│ ?)/gm, '');
  const blocks = text.split(/(?<=^|\n\n)(?=\n?(?:Error|Warning): )/).map((block) => block.trimStart());
  return blocks.flatMap((block) => {
    const [, summary, body = ''] = /^Error: ([^\n]*)\n?(.*)$/s.exec(block) ?? [];
    if (summary === undefined) return [];
    const [, file, line] = /^ {2}on (.+?) line (\d+)(?:, in .*)?:$/m.exec(body) ?? [];
    const isInFile = file !== undefined && !file.startsWith('<');
    const address = /^ {2}with (.+),$/m.exec(body)?.[1];
    return [{ summary, body, address, ...(isInFile && { file, line: Number(line) }) }];
  });
}

/**
 * What may be said of an error outside the log. Providers put values into their summaries, after a colon or within
 * quotes or brackets, so only the words before those are kept, and none that was given as a secret.
 */
export function toDiagnostic({ summary, file, line, address }: PrintedError, secrets: readonly string[]): Diagnostic {
  const hidden = secrets
    .filter((secret) => secret.length >= SHORTEST_SECRET && summary.includes(secret))
    .map((secret) => summary.indexOf(secret));
  const end = Math.min(summary.search(/[:="'`([{<]|$/), LONGEST_SUMMARY, ...hidden);
  const words = summary.slice(0, end).trim();
  return { severity: 'error', summary: end < summary.length ? `${words} …`.trim() : words, file, line, address };
}

export function describeDiagnostic({ summary, file, line, address }: Diagnostic): string {
  return `${file ? `${file}:${line}: ` : ''}${summary}${address ? ` (${address})` : ''}`;
}
