import { BatonError } from '../base/errors.ts';
import type { Call } from '../library/call.ts';

/** For commands whose only views are the summary and Markdown. `TFBATON_FORMAT` is meant for `show`, so only the flag counts. */
export function wantsMarkdown({ settings }: Call): boolean {
  const format = settings.given.at(-1)?.format ?? 'summary';
  if (format === 'summary' || format === 'markdown') return format === 'markdown';
  throw new BatonError('invalid-option', 'Here --format takes summary or markdown. For JSON, give --json.');
}
