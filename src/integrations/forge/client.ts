import { after, onAbort, sleep } from '../../base/async.ts';
import { BatonError, messageOf, rootCause } from '../../base/errors.ts';
import { printable } from '../../base/text.ts';
import { formatDuration } from '../../base/units.ts';
import type { Run } from '../../runtime/run.ts';

export const TOKEN_VARIABLE = 'TFBATON_FORGE_TOKEN';

const REQUEST_TIMEOUT_MS = 60_000;
/** GitHub's limits last up to an hour. */
const LONGEST_THROTTLING_MS = 65 * 60_000;
/** What GitHub asks for when a refusal names no time. */
const DEFAULT_THROTTLE_MS = 60_000;
const MOST_REDIRECTS = 5;
export const MOST_TRIES = 4;

export interface ForgeReply {
  status: number;
  headers: Headers;
  /** Undefined unless the reply is JSON. */
  body: unknown;
}

/** Calls one forge's API. It waits out throttling, and sends the token to no other origin. */
export class ForgeClient {
  private throttledFor = 0;
  private readonly origin: string;

  constructor(
    readonly run: Run,
    private readonly api: string,
    private readonly token: string,
    private readonly headers: Record<string, string>,
  ) {
    if (!URL.canParse(api))
      throw new BatonError(
        'no-pull-request',
        "CI's variables hold no valid URL of the forge. Give --pull-request URL.",
      );
    this.origin = new URL(api).origin;
  }

  /** For a request that does no harm when repeated. `path` starts at the API's root, or is a URL that a reply gave. */
  async send(method: string, path: string, body?: object): Promise<ForgeReply> {
    for (let tries = 1; ; tries++) {
      const reply = await this.sendOnce(method, path, body);
      if (typeof reply !== 'string') return reply;
      await this.backOff(tries, reply);
    }
  }

  /** Gives a string when it is unknown whether the request took effect. The string says why. */
  async sendOnce(method: string, path: string, body?: object): Promise<ForgeReply | string> {
    let url = new URL(path.startsWith('/') ? this.api + path : path);
    for (let redirects = 0; ; ) {
      if (url.origin !== this.origin || redirects > MOST_REDIRECTS) {
        throw new BatonError(
          'forge-unavailable',
          `${this.origin} points on to ${url.origin}, and the token is not sent there. Give the pull request's present URL as --pull-request.`,
        );
      }
      const reply = await this.exchange(method, url, body);
      if (typeof reply === 'string') return reply;
      const location = reply.status >= 300 && reply.status < 400 && reply.headers.get('location');
      const pause = throttleOf(reply);
      if (location) {
        url = new URL(location, url);
        redirects++;
      } else if (pause !== undefined) await this.waitOut(pause);
      else return reply.status >= 500 ? `it answers ${this.describe(reply)}` : reply;
    }
  }

  /** Waits before the next try, or gives up. */
  async backOff(tries: number, problem: string): Promise<void> {
    if (tries >= MOST_TRIES)
      throw new BatonError(
        'forge-unavailable',
        `Cannot use ${this.origin}: ${problem}. Gave up after ${tries} tries. Run it again later.`,
      );
    await sleep(250 * 2 ** tries, this.run.stop);
  }

  /** A reply's status and message, without the token should the server repeat it. */
  describe({ status, body }: ForgeReply): string {
    const message = messageIn(body).replaceAll(this.token, '***').slice(0, 300);
    return printable(message ? `${status} (${message})` : String(status));
  }

  private async waitOut(pause: number): Promise<void> {
    this.throttledFor += pause;
    const time = formatDuration(pause);
    if (this.throttledFor > LONGEST_THROTTLING_MS)
      throw new BatonError(
        'forge-unavailable',
        `${this.origin} throttles this token for another ${time}. Run it again after that.`,
      );
    this.run.log.warn(`${this.origin} throttles this token. Waiting ${time}.`);
    await sleep(pause, this.run.stop);
  }

  private async exchange(method: string, url: URL, body: object | undefined): Promise<ForgeReply | string> {
    const { stop } = this.run;
    stop.throwIfAborted();
    const request = new AbortController();
    const unlisten = onAbort(stop, () => request.abort());
    const timer = after(REQUEST_TIMEOUT_MS, () => request.abort(new Error('it does not answer')));
    try {
      const response = await fetch(url, {
        method,
        redirect: 'manual',
        signal: request.signal,
        body: body && JSON.stringify(body),
        headers: {
          accept: 'application/json',
          authorization: `Bearer ${this.token}`,
          'user-agent': 'tfbaton',
          ...(body && { 'content-type': 'application/json' }),
          ...this.headers,
        },
      });
      return { status: response.status, headers: response.headers, body: parsed(await response.text()) };
    } catch (error) {
      stop.throwIfAborted();
      return messageOf(rootCause(error));
    } finally {
      unlisten();
      clearTimeout(timer);
    }
  }
}

/** How long the reply asks us to wait, if it is a throttling. GitHub also uses 403 for that. */
export function throttleOf({ status, headers, body }: ForgeReply): number | undefined {
  const retryAfter = headers.get('retry-after');
  const exhausted = (headers.get('x-ratelimit-remaining') ?? headers.get('ratelimit-remaining')) === '0';
  if (status !== 429 && !(status === 403 && (retryAfter || exhausted || /rate limit/i.test(messageIn(body)))))
    return undefined;
  const now = Date.parse(headers.get('date') ?? '') || Date.now();
  const reset = exhausted ? (headers.get('x-ratelimit-reset') ?? headers.get('ratelimit-reset')) : null;
  const asked = retryAfter
    ? /^\d+$/.test(retryAfter)
      ? Number(retryAfter) * 1000
      : Date.parse(retryAfter) - now
    : reset
      ? Number(reset) * 1000 - now
      : Number.NaN;
  return Number.isNaN(asked) ? DEFAULT_THROTTLE_MS : Math.max(1000, asked);
}

function messageIn(body: unknown): string {
  const { message, error } = (body ?? {}) as Record<string, unknown>;
  const found = message ?? error ?? '';
  return typeof found === 'string' ? found : JSON.stringify(found);
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
