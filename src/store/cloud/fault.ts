import { printable } from '../../base/text.ts';
import type { FailureKind } from '../store.ts';

const LONGEST_QUOTE = 600;

/** Why a call to a cloud failed, and what to do about it. The store adds its own name and what was being done. */
export class Fault extends Error {
  constructor(
    readonly kind: FailureKind,
    reason: string,
    readonly advice = '',
  ) {
    super(reason);
  }
}

/** What a server said when it refused a request. */
export interface Refusal {
  status: number;
  code: string | undefined;
  message: string | undefined;
  requestId: string | undefined;
}

/** Text from a server or a library, made fit for one line of a message. */
export function quote(text: string, longest = LONGEST_QUOTE): string {
  const line = text.replace(/\s+/g, ' ').trim().replace(/\.$/, '');
  return printable(line.length > longest ? `${line.slice(0, longest)}...` : line);
}

export function describeRefusal({ status, code, message, requestId }: Refusal): string {
  const name = code ? `${quote(code, 80)} (HTTP ${status})` : `HTTP ${status}`;
  return `${name}${message ? `: ${quote(message)}` : ''}${requestId ? ` (request ID ${quote(requestId, 80)})` : ''}`;
}

export function isTransientStatus(status: number): boolean {
  return status === 408 || status === 429 || (status >= 500 && status !== 501 && status !== 507);
}

/** Anything but a listing, such as a web console's page, must not pass for an empty store. */
export function notAListing(service: string, isCutShort: boolean): Fault {
  return new Fault(
    isCutShort ? 'transient' : 'permanent',
    `the reply is not a whole ${service} listing`,
    'Check the endpoint.',
  );
}
