/** What a run needs from the process that it lives in. Only `cli/` may touch `process`, so it supplies this. */
export interface Host {
  readonly pid: number;
  readonly uid: number;
  readonly platform: NodeJS.Platform;
  /** Free bytes, within a container's limit. */
  availableMemory(): number;
  /** Sends a signal to a process, or to a group if `pid` is negative. Throws if there is none. */
  kill(pid: number, signal: NodeJS.Signals | 0): void;
}
