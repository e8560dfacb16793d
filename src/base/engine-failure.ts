/** Why the engine failed. Scripts depend on these names, so one is never changed or removed. */
export type EngineCause =
  | 'stale-plan'
  | 'state-locked'
  | 'out-of-memory'
  | 'killed'
  | 'engine-crashed'
  | 'provider-crashed'
  | 'invalid-variable'
  | 'dependency-unavailable'
  | 'backend-failed'
  | 'condition-failed'
  | 'resource-failed'
  | 'invalid-configuration'
  | 'unknown';

/** One of the engine's errors. Its detail and its lines of source can hold values, so they stay in the engine's log. */
export interface Diagnostic {
  severity: 'error';
  summary: string;
  /** As the engine names it: relative to the stack's folder. */
  file?: string;
  line?: number;
  /** The resource that it is about. */
  address?: string;
}

/** Who holds a state's lock, in the backend's words. */
export interface StateLock {
  id: string;
  who?: string;
  operation?: string;
  created?: string;
}
