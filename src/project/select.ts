import { relative } from 'node:path';
import { BatonError } from '../base/errors.ts';
import { realPath } from '../base/files.ts';
import { globMatcher } from '../base/glob.ts';
import { bulleted, printable } from '../base/text.ts';
import type { Project, ProjectStack } from './project.ts';
import { suggest } from './project.ts';

export function checkEnvironment({ file, environments }: Project, environment: string | undefined): void {
  if (environment === undefined || environments.has(environment)) return;
  throw new BatonError(
    'unknown-environment',
    `${file} has no environment "${printable(environment)}". ${suggest(environment, [...environments.keys()])}`,
  );
}

/** The stacks of the environment whose full name, short name or folder one of the globs matches. No glob means all. */
export function matchingStacks(
  project: Project,
  environment: string | undefined,
  globs: readonly string[],
): ProjectStack[] {
  checkEnvironment(project, environment);
  const stacks = [...project.stacks.values()].filter(
    (stack) => environment === undefined || stack.environment === environment,
  );
  const matches = globs.map((glob) => {
    const isMatch = globMatcher([glob.replace(/^\.\/|\/$/g, '')], '/');
    const found = stacks.filter(({ name, shortName, dir }) =>
      [name, shortName, relative(project.root, dir)].some(isMatch),
    );
    if (found.length > 0) return new Set(found);
    const names = [...new Set(stacks.flatMap(({ name, shortName }) => [glob.includes('/') ? name : shortName]))];
    throw new BatonError(
      'unknown-stack',
      `--select "${printable(glob)}" matches no stack of ${project.file}. ${suggest(glob, names)}`,
    );
  });
  return stacks.filter((stack) => globs.length === 0 || matches.some((found) => found.has(stack)));
}

/** The stacks that a command in this folder could mean. */
export function stacksIn(project: Project, dir: string, environment: string | undefined): ProjectStack[] {
  return matchingStacks(project, environment, []).filter((stack) => stack.dir === dir || realPath(stack.dir) === dir);
}

/** Why a command that needs one stack has none in this folder. */
export function noSingleStack(project: Project, dir: string, environment: string | undefined): BatonError {
  const names = stacksIn(project, dir, undefined).map(({ name }) => name);
  if (names.length === 0) {
    return new BatonError(
      'unknown-stack',
      `${dir} is no stack of ${project.file}. Name a stack's folder, add this one to "stacks", or give --all, --select or --stack.`,
    );
  }
  const problem = stacksIn(project, dir, environment).length === 0 ? `no stack of ${environment}` : 'several stacks';
  return new BatonError(
    'unknown-stack',
    `${dir} holds ${problem}. Pick one with --environment or --stack:${bulleted(names)}`,
  );
}
