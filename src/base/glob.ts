/**
 * Matches resource addresses and file paths. `*` is any run of characters and `?` is one; all else is literal, since
 * addresses are full of brackets and quotes. A pattern also matches what lies below its match, that is, whatever
 * continues with one of `separators`.
 */
export function globMatcher(patterns: readonly string[], separators: string): (text: string) => boolean {
  const literal = (text: string): string => text.replace(/[.+^${}()|[\]\\/]/g, '\\$&');
  const translate = (pattern: string): string =>
    literal(pattern).replace(/\*\*\\\/|\*+|\?/g, (token) =>
      token === '?' ? '.' : token.endsWith('/') ? '(.*/)?' : '.*',
    );
  const expressions = patterns.map((pattern) => new RegExp(`^${translate(pattern)}($|[${literal(separators)}])`, 's'));
  return (text) => expressions.some((expression) => expression.test(text));
}
