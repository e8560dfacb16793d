import type { Kind } from '../option.ts';
import { count, defaulted, optional, repeated, text, toggle } from '../option.ts';

const flagOnly = { sources: [] } as const;

const atLeastOne: Kind<number> = {
  ...count,
  expects: 'a whole number above zero',
  schema: { type: 'integer', minimum: 1 },
  parse: (value, base) => count.parse(value, base) || undefined,
};

/** Options for the many stacks of a project. `all` and `environment` are declared with their other uses. */
export const PROJECT_OPTIONS = {
  select: repeated(text('glob'), 'replacing', "take the project's stacks whose name or folder matches", flagOnly),
  changed: toggle('take the stacks that differ from their last applied plan, and all that depend on them', flagOnly),
  base: optional(text('ref'), 'with --changed, compare with the merge base of this git ref instead', flagOnly),
  concurrency: defaulted(atLeastOne, '4', 'how many stacks to work on at once'),
  graph: toggle('print the stacks and their edges as Mermaid', flagOnly),
  discover: toggle('print a first project file for the stacks below the folder', flagOnly),
};
