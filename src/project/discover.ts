import { dirname, join, relative, resolve } from 'node:path';
import { stringify } from 'yaml';
import { BatonError } from '../base/errors.ts';
import { commonFolder, filesIn, isWithin, lstatIfPresent } from '../base/files.ts';
import { printable } from '../base/text.ts';
import { backendBlock, blocksIn, localModules, looksLikeStack } from '../engine/configuration.ts';
import { stringLiteral } from '../engine/hcl.ts';
import { hasConfiguration } from '../engine/stack-files.ts';
import { findWorkTree } from '../workspace/git.ts';
import { levelsOf } from './graph.ts';

const SKIPPED = /^(\.|node_modules$|vendor$|tests?$)/;

/** A first project file for the stacks below a folder. What it cannot be sure of goes into comments. */
export function discoverProject(root: string): string {
  const folders = configuredFolders(root);
  const modules = new Set(folders.flatMap((folder) => localModules(folder)));
  const isStack = (dir: string): boolean =>
    backendBlock(dir) !== undefined ||
    (!modules.has(dir) && (looksLikeStack(dir) || !/(^|\/)modules?\//.test(`${relative(root, dir)}/`)));
  const dirs = folders.filter(isStack);
  if (dirs.length === 0)
    throw new BatonError('no-configuration', `There is no stack at or below ${root}. Name the repository's folder.`);
  const names = namesOf(root, dirs);
  const states = new Map(dirs.map((dir) => [dir, ownState(dir)]));
  const after = new Map<string, string[]>(dirs.map((dir) => [dir, []]));
  const lines = ['stacks:'];
  for (const dir of dirs) {
    const notes: string[] = [];
    for (const { label, state } of remoteStates(dir)) {
      const owners = dirs.filter((other) => other !== dir && isSameState(state, states.get(other) as State));
      const edges = after.get(dir) as string[];
      if (owners.length === 1 && !edges.includes(owners[0] as string)) edges.push(owners[0] as string);
      const closesCycle = owners.length === 1 && 'cycle' in levelsOf(dirs, (node) => after.get(node) ?? []);
      if (closesCycle) edges.pop();
      if (owners.length !== 1 || closesCycle)
        notes.push(
          `It reads terraform_remote_state.${printable(label)}. If a stack here owns that state, add it to "after".`,
        );
    }
    const { type, settings } = states.get(dir) as State;
    const keepsStateHere = type === 'local' && isWithin(findWorkTree(root)?.root ?? root, settings.path ?? dir);
    if (keepsStateHere) notes.push('Its state is in the checkout. Give it a backend, and then remove "isolate".');
    else if (Object.keys(settings).length === 0)
      notes.push('Its backend has no settings here. Give them with "backendConfig".');
    const needs = (after.get(dir) ?? []).map((other) => names.get(other));
    const entry = {
      dir: relative(root, dir) || '.',
      after: needs.length > 0 ? needs : undefined,
      isolate: keepsStateHere ? false : undefined,
    };
    lines.push(
      ...[
        ...notes.map((note) => `# ${note}`),
        ...stringify({ [names.get(dir) as string]: entry }, { lineWidth: 0 })
          .trimEnd()
          .split('\n'),
      ].map((line) => `  ${line}`),
    );
  }
  return lines.join('\n');
}

interface State {
  type: string;
  /** Those that are plain strings. */
  settings: Record<string, string>;
}

function configuredFolders(folder: string): string[] {
  const below = filesIn(folder)
    .sort()
    .filter((name) => !SKIPPED.test(name) && lstatIfPresent(join(folder, name))?.isDirectory());
  return [
    ...(hasConfiguration(folder) ? [folder] : []),
    ...below.flatMap((name) => configuredFolders(join(folder, name))),
  ];
}

/** Each folder's path from the one that they all share, in the letters that a name may have. */
function namesOf(root: string, dirs: string[]): Map<string, string> {
  const shared = commonFolder(...(dirs.map((dir) => (dir === root ? dir : dirname(dir))) as [string]));
  const taken = new Set<string>();
  return new Map(
    dirs.map((dir) => {
      const words = (relative(shared, dir) || 'root').split('/');
      const plain = words.map((word) => word.replace(/[^\w.-]+/g, '-').replace(/^\W+|-$/g, '') || 'stack').join('/');
      let name = plain;
      for (let serial = 2; taken.has(name); serial++) name = `${plain}-${serial}`;
      taken.add(name);
      return [dir, name];
    }),
  );
}

function ownState(dir: string): State {
  const block = backendBlock(dir);
  return stateIn(dir, block ? (block.labels[0] ?? block.type) : 'local', [...(block?.body.attributes ?? [])]);
}

function remoteStates(dir: string): { label: string; state: State }[] {
  const blocks = [dir, ...localModules(dir)].flatMap((folder) => blocksIn(folder));
  return blocks
    .filter(({ type, labels }) => type === 'data' && labels[0] === 'terraform_remote_state')
    .map(({ labels, body: { attributes } }) => {
      const config = (attributes.get('config') ?? '').replaceAll(/\$\{path\.(module|root)\}/g, '.');
      const pairs = [...config.matchAll(/"?([\w-]+)"?\s*[=:]\s*("(?:[^"\\\n]|\\.)*")/g)].map(
        ([, key = '', value = '']): [string, string] => [key, value],
      );
      return { label: labels[1] ?? '', state: stateIn(dir, stringLiteral(attributes.get('backend')) ?? '', pairs) };
    });
}

function stateIn(dir: string, type: string, attributes: [string, string][]): State {
  const settings = Object.fromEntries(
    attributes.flatMap(([key, expression]) =>
      stringLiteral(expression) ? [[key, stringLiteral(expression) as string]] : [],
    ),
  );
  return { type, settings: type === 'local' ? { path: resolve(dir, settings.path ?? 'terraform.tfstate') } : settings };
}

/** The settings that tell one state from another in the same place. */
const DISTINGUISHING = ['key', 'path', 'prefix', 'address', 'secret_suffix', 'schema_name'];
const PLACE = ['bucket', 'container_name', 'storage_account_name', 'namespace'];

function isSameState(read: State, owned: State): boolean {
  const known = [...DISTINGUISHING, ...PLACE].filter((key) => read.settings[key] && owned.settings[key]);
  return (
    read.type === owned.type &&
    known.some((key) => DISTINGUISHING.includes(key)) &&
    known.every((key) => read.settings[key] === owned.settings[key])
  );
}
