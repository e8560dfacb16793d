import { byLine } from '../../base/lines.ts';
import type { Render } from './sink.ts';

export type Level = 'debug' | 'info' | 'warn' | 'error';
export type Source = 'engine' | 'hook' | 'git';
export type Facts = Record<string, string | number | boolean | undefined>;

export interface Format {
  message(level: Level, text: string, facts: Facts): string;
  child(source: Source): Render;
  /** Opens a foldable section, or closes it when there is no title. */
  section(title?: string): string;
}

const LABELS: Record<Level, [label: string, colour: number]> = {
  debug: ['tfbaton: debug:', 2],
  info: ['tfbaton:', 36],
  warn: ['tfbaton: warning:', 33],
  error: ['tfbaton: error:', 31],
};

export function textFormat(colour: boolean): Format {
  return {
    message(level, text) {
      const [label, code] = LABELS[level];
      return `${colour ? `\x1b[${code}m${label}\x1b[0m` : label} ${text}\n`;
    },
    child: () => (bytes) => bytes ?? '',
    section: () => '',
  };
}

/** Breaks up whatever the GitHub Actions runner would read as a workflow command. */
export function defuseCommands(text: string): string {
  return text.replace(/(^|[\r\n])((?:[^\S\r\n]|\u0085)*):(?=:)/g, '$1$2\\:').replaceAll('##[', '##\\[');
}

export function githubFormat(colour: boolean): Format {
  const plain = textFormat(colour);
  const data = (text: string): string => text.replace(/[%\r\n]/g, encodeURIComponent);
  return {
    message(level, text, facts) {
      if (level === 'debug' || level === 'info') return defuseCommands(plain.message(level, text, facts));
      return `::${level === 'warn' ? 'warning' : 'error'} title=tfbaton::${data(defuseCommands(text))}\n`;
    },
    child: (source) =>
      // Defusing a hook's request to mask a secret would print that secret.
      byLine((line) => `${source === 'hook' && /^::add-mask::[^\r]*$/.test(line) ? line : defuseCommands(line)}\n`),
    section: (title) => (title ? `::group::${data(title)}\n` : '::endgroup::\n'),
  };
}

export async function jsonFormat(): Promise<Format> {
  const { pino } = await import('pino');
  let line = '';
  const capture = (text: string): void => {
    line = text;
  };
  const logger = pino({ level: 'debug', base: undefined }, { write: capture });
  const message = (level: Level, text: string, facts: Facts): string => {
    logger[level](facts, text);
    // GitHub Actions finds its older command syntax anywhere in a line.
    return line.replaceAll('##[', '##\\u005b');
  };
  return {
    message,
    child: (source) => byLine((text, partial) => message('info', text, partial ? { source, partial } : { source })),
    section: () => '',
  };
}
