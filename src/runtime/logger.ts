import { type Logger as PinoLogger, pino } from 'pino';
import type { Level } from './events.ts';

export type Logger = PinoLogger;

export interface LogRecord {
  level: Level;
  message: string;
  /** The time, the stack, and whatever the message came with. */
  fields: Record<string, unknown>;
}

const LEVEL_NUMBERS: Record<Level, number> = { debug: 20, info: 30, warn: 40, error: 50 };

/** A logger that writes every level. Listeners filter, since the config file that sets the level is read mid-run. */
export function createLogger(write: (line: string) => void): Logger {
  return pino({ level: 'debug', base: undefined }, { write });
}

/** Reads a line back, or gives undefined if it is less severe than `least`. */
export function parseLogLine(line: string, least: Level): LogRecord | undefined {
  const { level: number, msg: message, ...fields } = JSON.parse(line);
  if (number < LEVEL_NUMBERS[least]) return undefined;
  const level = (Object.keys(LEVEL_NUMBERS) as Level[]).find((name) => LEVEL_NUMBERS[name] === number) ?? 'error';
  return { level, message, fields };
}
