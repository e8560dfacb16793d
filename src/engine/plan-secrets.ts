import type { Bytes } from '../base/files.ts';
import type { Branch } from '../base/json-reader.ts';
import { readJson } from '../base/json-reader.ts';
import type { MarkedValues } from '../review/values/secrets.ts';

/** Where a tree of marks is true: everywhere, or below some members. */
type Marked = true | { [key: string]: Marked };

/** What the marks of all resources may take in memory, in characters. Equal ones are counted once. */
const ROOM_FOR_MARKS = 4 << 20;
const DEEPEST = 200;
/** For each member that holds marks, those that hold the marked values. Either side's mark covers both. */
const MARKED_BY: Record<string, string[]> = {
  before_sensitive: ['before', 'after'],
  after_sensitive: ['before', 'after'],
  sensitive_values: ['values'],
  sensitive: ['value'],
};

/** The way to each object that holds values beside their marks. `*` is any member. */
interface Route {
  [key: string]: Route;
}
const HOLDER: Route = {};
const MODULE: Route = { resources: { '*': HOLDER } };
MODULE.child_modules = { '*': MODULE };
const STATE: Route = { outputs: { '*': HOLDER }, root_module: MODULE };
const CHANGES: Route = { '*': { change: HOLDER } };
const PLAN: Route = {
  resource_changes: CHANGES,
  resource_drift: CHANGES,
  output_changes: { '*': HOLDER },
  planned_values: STATE,
  prior_state: { values: STATE },
  variables: { '*': HOLDER },
  configuration: { root_module: { variables: { '*': HOLDER } } },
};

/**
 * Adds every value that the plan marks sensitive. Marks come after their values, and a value can be of any size, so
 * one pass finds the marks and a second reads only what they cover.
 */
export async function collectSecrets(read: () => Bytes, secrets: MarkedValues): Promise<void> {
  const marks = await findMarks(read());
  if (!marks) return secrets.suspectEverything();
  if (marks.size === 0) return;
  const addScalar = (raw: unknown): void => {
    // A string that is too long to be read is also too long for any shown string to hold it.
    if (typeof raw === 'string' && /^["\d-]/.test(raw)) secrets.add(raw[0] === '"' ? JSON.parse(raw) : raw);
  };
  const everything: Branch = { member: () => everything, emit: addScalar, scalar: 'long' };
  const below = (marked: Marked | undefined): Branch | undefined =>
    marked === true ? everything : marked && { ...everything, member: (key) => below(marked[`.${key}`]) };
  await readJson(
    read(),
    toHolders(PLAN, '', (place) => {
      const marked = marks.get(place);
      return marked === undefined ? undefined : below(JSON.parse(marked));
    }),
  );
}

/** By the place of each holder, its marks as JSON. Undefined if there are too many to keep. */
async function findMarks(source: Bytes): Promise<Map<string, string> | undefined> {
  const marks = new Map<string, string>();
  const distinct = new Map<string, string>();
  let room = ROOM_FOR_MARKS;
  let [tree, treeSize]: [Marked, number] = [{}, 0];
  const note = (path: string[]): void => {
    treeSize += 32 * path.length;
    if (treeSize > room) return;
    let node = tree;
    for (const [index, key] of path.entries()) {
      if (node === true) return;
      // The dot keeps a key such as __proto__ from meaning anything.
      const child: Marked = index === path.length - 1 || (node[`.${key}`] ?? {});
      node[`.${key}`] = child;
      node = child;
    }
  };
  const marksAt = (holders: string[], path: string[]): Branch => ({
    scalar: 'digest',
    member: (key) => (path.length < DEEPEST ? marksAt(holders, [...path, key]) : 'digest'),
    emit(value: unknown, key) {
      if (value === 'true' || (path.length >= DEEPEST && value !== 'false'))
        for (const holder of holders) note([holder, ...path, key]);
    },
  });
  const holder: Branch = {
    scalar: 'digest',
    member: (key) => (Object.hasOwn(MARKED_BY, key) ? marksAt(MARKED_BY[key] as string[], []) : undefined),
    emit(value: unknown, key) {
      if (value === 'true') for (const name of MARKED_BY[key] as string[]) note([name]);
    },
  };
  const keep = (place: string): void => {
    if (treeSize === 0) return;
    const text = JSON.stringify(tree);
    if (treeSize > room) room = -1;
    else if (!distinct.has(text)) {
      distinct.set(text, text);
      room -= text.length;
    }
    // The configuration says which variables are sensitive, and another member has their values.
    if (room >= 0) marks.set(place.replace(/^\/configuration\/root_module/, ''), distinct.get(text) as string);
    [tree, treeSize] = [{}, 0];
  };
  await readJson(
    source,
    toHolders(PLAN, '', () => holder, keep),
  );
  return room < 0 ? undefined : marks;
}

/** Follows a route and keeps nothing. `select` says how to read each holder, and `done` hears when it has ended. */
function toHolders(
  route: Route,
  place: string,
  select: (place: string) => Branch | undefined,
  done?: (place: string) => void,
): Branch {
  const next = (key: string): Route | undefined => (Object.hasOwn(route, key) ? route[key] : route['*']);
  return {
    scalar: 'digest',
    member(key) {
      const way = next(key);
      return way === HOLDER ? select(`${place}/${key}`) : way && toHolders(way, `${place}/${key}`, select, done);
    },
    emit: (_, key) => next(key) === HOLDER && done?.(`${place}/${key}`),
  };
}
