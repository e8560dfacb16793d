export type Level = 'debug' | 'info' | 'warn' | 'error';

/** The kind of program that wrote some output. */
export type OutputSource = 'engine' | 'hook' | 'git';

/** What a run reports, by type. Operations add their own in operations/events.ts. */
export interface EventTypes {
  /** `line` is the message as pino wrote it: one JSON object and a newline. */
  log: { line: string };
  /** A child writes to this file until `output-ended`. Listeners read it at their own pace, so none can block the child. */
  'output-started': { file: string; source: OutputSource };
  'output-ended': { file: string };
  'section-started': { title: string };
  'section-ended': object;
  /** Bytes of a part have moved. `bytes` is 0 when a transfer starts, and when it is `done`. */
  progress: { direction: 'stored' | 'fetched'; bytes: number; step: 'started' | 'moved' | 'done' };
}

export type RunEvent = {
  [Type in keyof EventTypes]: { type: Type; stack?: string } & EventTypes[Type];
}[keyof EventTypes];

export type EventSink = (event: RunEvent) => void;
