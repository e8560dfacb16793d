import * as z from 'zod/mini';
import type { Change, Summary } from '../review/summary.ts';

export const FORMAT = 1;
/** How a try ended. `released` means that the engine was never started. */
export const OUTCOMES = ['applied', 'failed', 'interrupted', 'state-lost', 'released'] as const;
export type Outcome = (typeof OUTCOMES)[number];

/** No release writes a larger chunk, so no manifest can make a reader allocate more. */
const LARGEST_CHUNK = 16 << 20;

const count = z.int().check(z.gte(0));
const names = z.array(z.string());
const time = z.string().check(z.refine((text) => !Number.isNaN(Date.parse(text))));

const chunk = z.object({
  size: count.check(z.lte(LARGEST_CHUNK)),
  storedSize: count.check(z.lte(2 * LARGEST_CHUNK)),
  sha256: z.string(),
});

export const partSchema = z.object({
  size: count,
  codec: z.literal('brotli'),
  encryption: z.optional(z.literal('age')),
  chunks: z.array(chunk),
});

const counts = z.object({
  create: count,
  update: count,
  replace: count,
  delete: count,
  import: count,
  move: count,
  forget: count,
  outputs: count,
  /** Actions that this release does not know. Present only when there are some. */
  other: z.optional(count),
});

/** Where and how the plan was made. A plan that `put` stored has none. */
const origin = z.object({
  root: z.string(),
  /** The stack's folder, relative to the root. */
  dir: z.string(),
  /** TF_DATA_DIR, as it was set. */
  dataDir: z.optional(z.string()),
  /** The config file, relative to the root. */
  config: z.optional(z.string()),
  /** The state file of a local backend, relative to the stack's folder unless it was given as absolute. */
  localState: z.optional(z.string()),
  variables: z.object({ declared: names, ephemeral: names, set: names }),
});

export const manifestSchema = z.object({
  format: z.literal(FORMAT),
  tfbaton: z.string(),
  stack: z.string(),
  id: z.string(),
  createdAt: time,
  engine: z.object({
    name: z.optional(z.enum(['tofu', 'terraform'])),
    version: z.string(),
    platform: z.optional(z.string()),
    path: z.optional(z.string()),
  }),
  workspace: z.optional(z.string()),
  commit: z.optional(z.string()),
  origin: z.optional(origin),
  hasChanges: z.boolean(),
  changes: counts,
  /** The engine encrypted the plan, so nothing that holds its values is stored in clear. */
  valuesWithheld: z.optional(z.boolean()),
  recipients: z.optional(names),
  /** Prefixes of the shared provider packages that the plan uses. */
  providers: z.optional(names),
  parts: z.record(z.string(), partSchema),
});

// The manifest's hashes vouch for the rows, and checking each would take longer than all else that `show` does.
const changes = z.custom<Change[]>(Array.isArray);

export const summarySchema: z.ZodMiniType<Summary> = z.object({
  resources: changes,
  drift: changes,
  outputs: z.array(z.object({ name: z.string(), action: z.string() })),
  hasOutputs: z.boolean(),
  hasKubernetes: z.boolean(),
});

/** What every record holds. The token makes each record's bytes unique to its writer. */
const stamp = { at: time, user: z.string(), host: z.string(), token: z.string() };

export const noteSchema = z.object({ ...stamp, ref: z.optional(z.string()), reason: z.optional(z.string()) });
export const attachmentSchema = z.object({ ...stamp, ref: z.string(), part: partSchema });
export const resultSchema = z.object({
  ...stamp,
  ref: z.string(),
  outcome: z.enum(OUTCOMES),
  startedAt: z.optional(time),
  durationMs: z.optional(count),
  exitCode: z.optional(z.int()),
  /** The engine was killed or forced to stop, and may not have saved its state. */
  stateUnsure: z.optional(z.boolean()),
});

export type Chunk = z.infer<typeof chunk>;
export type Part = z.infer<typeof partSchema>;
export type Origin = z.infer<typeof origin>;
export type Manifest = z.infer<typeof manifestSchema>;
export type Note = z.infer<typeof noteSchema>;
export type Result = z.infer<typeof resultSchema>;
