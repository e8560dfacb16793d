// `.terraformignore`, as Terraform's go-slug reads it. That is not `.gitignore`: each path is judged by itself, by the
// last rule that matches it, so a rule can let files back in below a folder that is left out.

export const IGNORE_FILE = '.terraformignore';

interface Rule {
  pattern: RegExp;
  negated: boolean;
}

/** `entry` leaves out a folder's own entry, and what is in it must still be judged. `tree` leaves out all of it. */
export type Ignored = 'entry' | 'tree' | undefined;

/** Returns the test for paths that are relative to the file's folder. */
export function parseIgnoreFile(text: string): (path: string, isFolder: boolean) => Ignored {
  const lines = text.split('\n').map((line) => line.trim());
  const rules = lines.filter((line) => !/^(#|!?$)/.test(line)).flatMap(parseRule);
  const lastNegation = rules.findLastIndex(({ negated }) => negated);
  const ignoringRule = (path: string): number => {
    const index = rules.findLastIndex(({ pattern }) => pattern.test(path));
    return rules[index]?.negated ? -1 : index;
  };
  return (path, isFolder) => {
    const composed = path.normalize('NFC');
    if (!isFolder) return ignoringRule(composed) === -1 ? undefined : 'tree';
    if (ignoringRule(composed) !== -1) return 'entry';
    const rule = ignoringRule(`${composed}/`);
    return rule === -1 ? undefined : rule > lastNegation ? 'tree' : 'entry';
  };
}

function parseRule(line: string): Rule[] {
  const negated = line.startsWith('!');
  const glob = line
    .slice(negated ? 1 : 0)
    .normalize('NFC')
    .replace(/\/$/, '/**');
  const anchored = glob.startsWith('/') ? glob.slice(1) : `**/${glob}`;
  // Every other character goes into the expression as it is, so brackets are a class there too.
  const source = anchored.replace(/\\.?|\*\*\/?|[*?.$]/gs, (token, at) => {
    if (token.startsWith('**')) return at + token.length === anchored.length ? '.*' : '(.*/)?';
    return { '*': '[^/]*', '?': '(?:[\\ud800-\\udbff][^/]|[^/])', '.': '\\.', $: '\\$' }[token] ?? token;
  });
  try {
    return [{ pattern: new RegExp(`^${source}$`), negated }];
  } catch {
    // Terraform skips a rule that it cannot compile, and applies the others.
    return [];
  }
}
