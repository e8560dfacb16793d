import type { ValueChanges } from './value-lines.ts';

export interface Change {
  address: string;
  deposed?: string;
  module?: string;
  /** create, update, replace, delete, forget or no-op; anything else is the engine's own words, joined with "+". */
  action: string;
  reason?: string;
  forcedBy?: string[];
  /** The top-level attributes that an update changes. */
  attributes?: string[];
  movedFrom?: string;
  imported?: boolean;
  /** Only in a view with `--values`, and never stored. */
  values?: ValueChanges;
}

/** What a plan does, in addresses, actions and attribute names. It holds no values. */
export interface Summary {
  resources: Change[];
  drift: Change[];
  outputs: { name: string; action: string; values?: ValueChanges }[];
  /** Whether the stack has any outputs, changed or not. */
  hasOutputs: boolean;
  /** Whether it manages Kubernetes objects. */
  hasKubernetes: boolean;
}

export interface Counts {
  create: number;
  update: number;
  replace: number;
  delete: number;
  import: number;
  move: number;
  forget: number;
  outputs: number;
  /** Actions that this release does not know. Present only when there are some. */
  other?: number;
}

export const CREATE_AND_FORGET = 'create+forget';
/** The call of a Terraform action. It is a change, counted under `other`, and removes nothing from the state. */
export const INVOKE = 'invoke';
const KNOWN_ACTIONS = ['create', 'update', 'replace', 'delete', 'forget', CREATE_AND_FORGET, 'no-op'];

export function isUnknownAction(action: string): boolean {
  return !KNOWN_ACTIONS.includes(action);
}

export function labelOf({ address, deposed }: Pick<Change, 'address' | 'deposed'>): string {
  return deposed ? `${address} (deposed ${deposed})` : address;
}

export function countChanges({ resources, outputs }: Pick<Summary, 'resources' | 'outputs'>): Counts {
  const count = (test: (change: Change) => unknown): number => resources.filter(test).length;
  const doing = (...actions: string[]): number => count(({ action }) => actions.includes(action));
  const other = count(({ action }) => isUnknownAction(action));
  return {
    create: doing('create', CREATE_AND_FORGET),
    update: doing('update'),
    replace: doing('replace'),
    delete: doing('delete'),
    import: count(({ imported }) => imported),
    move: count(({ movedFrom }) => movedFrom),
    forget: doing('forget', CREATE_AND_FORGET),
    outputs: outputs.length,
    ...(other > 0 && { other }),
  };
}

export function noChanges(): Counts {
  return countChanges({ resources: [], outputs: [] });
}

export function hasChanges({ resources, outputs }: Summary): boolean {
  return resources.length > 0 || outputs.length > 0;
}
