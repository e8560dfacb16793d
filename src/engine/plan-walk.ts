import type { Bytes } from '../base/files.ts';
import type { Branch, Selector } from '../base/json-reader.ts';
import { each, fields, readJson } from '../base/json-reader.ts';

/** One element of a plan's `resource_changes` or `resource_drift`. `Values` is what a reader selected of its change. */
export interface ResourceChange<Values> {
  address: string;
  module_address?: string;
  previous_address?: string;
  deposed?: string;
  type: string;
  mode: string;
  action_reason?: string;
  change: { actions: string[]; replace_paths?: unknown[][]; importing?: object | null } & Values;
}

/** What a reader wants of a plan. Whatever has no callback is skipped. */
export interface PlanVisitor<Values> {
  /** Selects the members of a change that hold values. `actions` is undefined if they come later in the JSON. */
  values(actions: string[] | undefined): Record<string, Selector> | undefined;
  change(found: ResourceChange<Values>): void;
  drift?(found: ResourceChange<Values>): void;
  /** One call of a Terraform action. It has the members that `invocationValues` selects. */
  invocation?(found: { address: string } & Record<string, unknown>): void;
  invocationValues?: Record<string, Selector>;
  /** A change that the engine has put off to a later plan. */
  deferred?(address: string): void;
  /** A check, condition or validation that does not hold. Its message can hold values, and is not read. */
  failedCheck?(address: string): void;
  /** `digests` stands for the output's new value, and is filled only if `digestsOutputs` is set. */
  output?(name: string, actions: string[], digests: object): void;
  digestsOutputs?: boolean;
  /** Selectors for the plan's other top-level members, whose values the walk returns. */
  others?: Record<string, Selector>;
}

/** Selects that an object is there, and none of its members. */
export const PRESENCE = fields({});

const IDENTITY = ['address', 'module_address', 'previous_address', 'deposed', 'type', 'mode', 'action_reason'];

const DEFERRED = fields({
  resource_change: fields({ address: 'keep' }),
  action_invocation: fields({ address: 'keep' }),
});
const CHECK = fields({ status: 'keep', address: fields({ to_display: 'keep' }) });

/** Reads the output of `show -json` in one pass, at any size. Every reader of a plan's changes goes through this. */
export function walkPlan<Values, Others>(source: Bytes, visitor: PlanVisitor<Values>): Promise<Others> {
  const { change, drift, invocation, output, deferred, failedCheck } = visitor;
  // OpenTofu lists each ephemeral resource with the action "open". It is in no state, and changes nothing.
  const lasting = (visit: typeof change) => (found: ResourceChange<Values>) =>
    found?.mode === 'ephemeral' || visit(found);
  const visitDeferred = (found: Record<string, { address?: string }>): void =>
    deferred?.(String((found?.resource_change ?? found?.action_invocation)?.address));
  const visitCheck = (found: { status?: string; address?: { to_display?: string } }): void => {
    if (found?.status === 'fail' || found?.status === 'error') failedCheck?.(String(found.address?.to_display));
  };
  const changeMembers: Branch = {
    member(key, { actions }) {
      if (key === 'actions' || key === 'replace_paths') return 'keep';
      if (key === 'importing') return PRESENCE;
      const selectors = visitor.values(Array.isArray(actions) ? actions : undefined);
      return selectors && Object.hasOwn(selectors, key) ? selectors[key] : undefined;
    },
  };
  const resource = fields({ ...Object.fromEntries(IDENTITY.map((key) => [key, 'keep'])), change: changeMembers });
  const outputMembers = fields({
    actions: 'keep',
    ...(visitor.digestsOutputs && { after: 'digest', after_unknown: 'digest' }),
  });
  const visitOutput = (found: { actions: string[] }, name: string): void => {
    const { actions, ...digests } = found ?? {};
    output?.(name, actions, digests);
  };
  return readJson(
    source,
    fields({
      ...visitor.others,
      resource_changes: each(resource, lasting(change)),
      ...(drift && { resource_drift: each(resource, lasting(drift)) }),
      ...(invocation && {
        action_invocations: each(fields({ ...visitor.invocationValues, address: 'keep' }), invocation),
      }),
      ...(deferred && {
        deferred_changes: each(DEFERRED, visitDeferred),
        deferred_action_invocations: each(DEFERRED, visitDeferred),
      }),
      ...(failedCheck && { checks: each(CHECK, visitCheck) }),
      ...(output && { output_changes: each(outputMembers, visitOutput) }),
    }),
  );
}
