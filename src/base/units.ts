const MILLISECONDS: Record<string, number> = { ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5, w: 6048e5 };
const DURATION_TERM = /(\d+(?:\.\d+)?)\s*(ms|s|m|h|d|w)\s*/g;
const SIZE_PREFIXES = ['', 'k', 'm', 'g', 't'];

/** Reads `90s`, `1h30m` or `0` as milliseconds. Any other bare number is ambiguous and gives undefined. */
export function parseDuration(text: string): number | undefined {
  if (text === '0') return 0;
  if (text === '' || text.replace(DURATION_TERM, '') !== '') return undefined;
  let total = 0;
  for (const [, amount, unit] of text.matchAll(DURATION_TERM)) {
    total += Number(amount) * (MILLISECONDS[unit as string] as number);
  }
  return Math.round(total);
}

/** Reads `500MB`, `2GiB`, `2Gi` or a count of bytes. */
export function parseSize(text: string): number | undefined {
  const match = /^(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?$/i.exec(text);
  if (!match) return undefined;
  const power = SIZE_PREFIXES.indexOf((match[2] ?? '').toLowerCase());
  return Math.round(Number(match[1]) * (match[3] ? 1024 : 1000) ** power);
}

export function formatDuration(ms: number): string {
  for (const unit of ['d', 'h', 'm', 's']) {
    const length = MILLISECONDS[unit] as number;
    if (ms >= 2 * length || (ms > 0 && ms % length === 0)) return `${Math.floor(ms / length)}${unit}`;
  }
  return `${Math.max(0, Math.round(ms))}ms`;
}

export function formatSize(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${'KMGT'[power - 1]}iB`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
