import * as z from 'zod/mini';
import { BatonError } from '../../../base/errors.ts';
import type { Run } from '../../../runtime/run.ts';

const texts = z.record(z.string(), z.string());
const named = { name: z.string(), namespace: z.optional(z.string()) };

/** A Secret or a ConfigMap, whole or by `[key, name that it goes by]`. */
const dataSource = z.strictObject({
  kind: z.enum(['Secret', 'ConfigMap']),
  ...named,
  keys: z.optional(z.array(z.tuple([z.string(), z.string()]))),
  optional: z.optional(z.boolean()),
});

/** Unknown keys are refused, so that an older image never passes over what a newer `k8s render` asks for. */
const runnerSetup = z.strictObject({
  /** The stack is tofu-controller's, and must mean what it means there. */
  fromController: z.optional(z.boolean()),
  dependsOn: z.optional(z.array(z.strictObject(named))),
  /** The body of a `terraform` block, or a `kubernetes` backend in the pod's namespace. */
  backend: z.optional(
    z.union([
      z.string(),
      z.strictObject({
        secretSuffix: z.string(),
        inCluster: z.boolean(),
        configPath: z.optional(z.string()),
        labels: texts,
      }),
    ]),
  ),
  backendFrom: z.optional(z.array(dataSource)),
  cliConfig: z.optional(z.strictObject(named)),
  files: z.optional(
    z.array(
      z.strictObject({ name: z.string(), key: z.string(), location: z.enum(['home', 'workspace']), path: z.string() }),
    ),
  ),
  /** Secrets by the names under which `values` refers to them. */
  inputs: z.optional(texts),
  /** This and each of `vars` is JSON text, which keeps large numbers exact. */
  values: z.optional(z.string()),
  vars: z.optional(texts),
  varsFrom: z.optional(z.array(dataSource)),
  outputs: z.optional(
    z.strictObject({ name: z.string(), labels: texts, annotations: texts, keys: dataSource.shape.keys }),
  ),
  /** The pod is one of several that apply a set. */
  sharesSet: z.optional(z.boolean()),
});

/** What a rendered pod does around its command. It names Secrets, and never holds their values. */
export type RunnerSetup = z.infer<typeof runnerSetup>;
export type DataSource = z.infer<typeof dataSource>;

/** The label by which a resource's Jobs are found. */
export const RESOURCE_LABEL = 'tfbaton/resource';
export const PHASE_LABEL = 'app.kubernetes.io/component';
/** In an outputs Secret, a key with this ending holds the type of an output that is not a string. */
export const TYPE_SUFFIX = '__type';
/** `${{ .input.key }}` in `spec.values`. */
export const INPUT_REFERENCE = /\$\{\{\s*((?:\.\w+){2,})\s*\}\}/g;

export function parseRunnerSetup(text: string): RunnerSetup {
  try {
    return runnerSetup.parse(JSON.parse(text));
  } catch {
    throw new BatonError(
      'invalid-option',
      '--runner-setup is not one that this release writes. Render the Job with the release that is in its image.',
    );
  }
}

/** The namespace that an object is in: its own, or else the pod's. */
export function namespaceFor({ env }: Run, { namespace }: { namespace?: string } = {}): string {
  const found = namespace ?? env.POD_NAMESPACE;
  if (found) return found;
  throw new BatonError(
    'invalid-option',
    '--runner-setup needs POD_NAMESPACE. It is for the pods of "tfbaton k8s render".',
  );
}
