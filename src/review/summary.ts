import * as z from 'zod/mini';
import { collect } from '../base/files.ts';
import { decodeDocument } from '../repository/records.ts';
import type { Counts } from '../repository/schema.ts';
import type { StoredPlan } from '../repository/stored-plan.ts';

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
}

// The manifest's hashes vouch for the rows, and checking each would take longer than all else that `show` does.
const changes = z.custom<Change[]>(Array.isArray);

const summarySchema = z.object({
  resources: changes,
  drift: changes,
  outputs: z.array(z.object({ name: z.string(), action: z.string() })),
  /** Whether the stack has any outputs, changed or not. */
  hasOutputs: z.boolean(),
  /** Whether it manages Kubernetes objects. */
  hasKubernetes: z.boolean(),
});

/** What a plan does, in addresses, actions and attribute names. It holds no values. */
export type Summary = z.infer<typeof summarySchema>;

export const CREATE_AND_FORGET = 'create+forget';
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

export function hasChanges({ resources, outputs }: Summary): boolean {
  return resources.length > 0 || outputs.length > 0;
}

export function encodeSummary(summary: Summary): Buffer[] {
  return [Buffer.from(JSON.stringify(summary))];
}

export async function storedSummary(plan: StoredPlan): Promise<Summary> {
  return decodeDocument(`The summary of ${plan.ref}`, await collect(plan.read('summary')), summarySchema);
}
