import { type ClientRequest, request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { after, onAbort } from '../../base/async.ts';
import { errnoOf, messageOf } from '../../base/errors.ts';
import type { Run } from '../../runtime/run.ts';
import { Connections, type Route } from './connections.ts';
import { Fault, isTransientStatus, quote } from './fault.ts';
import { type Call, noAnswer } from './store.ts';

export interface Outgoing {
  method: string;
  origin: string;
  /** With the query, and already escaped. It is sent as it is, since a signature may cover it. */
  path: string;
  headers: Record<string, string>;
  body?: Uint8Array | string;
  /** How much of a successful reply to read. */
  length?: number;
}

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

const LARGEST_PAGE = 16 << 20;
const LONGEST_ERROR = 1 << 16;

/** Carries the requests of a cloud's library: through a proxy, with private CAs, and with a bound on every reply. */
export class Transport {
  private readonly connections: Connections;
  private readonly caVariable: string;

  constructor(
    run: Run,
    private readonly timeout: number,
    caVariables: readonly string[] = [],
  ) {
    this.connections = new Connections(run, caVariables);
    this.caVariable = caVariables.at(-1) ?? 'NODE_EXTRA_CA_CERTS';
  }

  async send(outgoing: Outgoing, { signal, onProgress }: Call): Promise<Reply> {
    const route = await this.connections.routeTo(outgoing.origin);
    const { method, body, length = LARGEST_PAGE } = outgoing;
    const headers = { host: new URL(outgoing.origin).host, ...outgoing.headers, ...route.headers };
    signal.throwIfAborted();
    let request: ClientRequest | undefined;
    let unlisten = (): void => {};
    try {
      return await new Promise<Reply>((resolve, reject) => {
        unlisten = onAbort(signal, () => reject(signal.reason));
        const sent = httpRequest({ ...route.options, method, path: route.pathPrefix + outgoing.path, headers });
        request = sent;
        sent.on('error', reject).end(body);
        sent.on('proxyConnect', ({ statusCode }: { statusCode: number }) => {
          if (statusCode !== 200) reject(proxyRefusal(route, statusCode));
        });
        sent.on('response', (response) => {
          const status = response.statusCode ?? 0;
          if (status === 407 && route.proxy) return reject(proxyRefusal(route, status));
          // MinIO closes the connection after it refuses a write, without saying so.
          if (body && status >= 300) sent.shouldKeepAlive = false;
          readBody(response, status < 300 ? length : LONGEST_ERROR, onProgress).then(
            (bytes) => resolve({ status, headers: response.headers, body: bytes }),
            reject,
          );
        });
      });
    } catch (error) {
      request?.destroy();
      throw signal.aborted || error instanceof Fault ? error : this.faultOf(error, route);
    } finally {
      unlisten();
      // A server may answer before it has read the body, and the caller is about to reuse that buffer.
      if (!request?.writableFinished) request?.destroy();
    }
  }

  /** For a request that many calls wait for, such as one for credentials. It has a deadline of its own. */
  async sendShared(outgoing: Outgoing, timeout = this.timeout): Promise<Reply> {
    const controller = new AbortController();
    const timer = after(timeout, () => controller.abort(noAnswer(timeout))).unref();
    return this.send(outgoing, { signal: controller.signal, onProgress() {} }).finally(() => clearTimeout(timer));
  }

  private faultOf(error: unknown, { proxy }: Route): Fault {
    const reason =
      quote(messageOf(error) || (errnoOf(error) ?? '')) + (proxy ? `, through the proxy ${proxy.host}` : '');
    if (/CERT|UNABLE_TO_VERIFY|ERR_SSL|ERR_TLS|EPROTO/.test(errnoOf(error) ?? '')) {
      return new Fault(
        'permanent',
        reason,
        `Check the endpoint's scheme, and give a private CA with ${this.caVariable}.`,
      );
    }
    return new Fault('transient', reason, proxy && 'To go without it, add the host to NO_PROXY.');
  }
}

/** Splits a URL into what `Outgoing` wants. */
export function addressOf(url: string): Pick<Outgoing, 'origin' | 'path'> {
  const { origin, pathname, search } = new URL(url);
  return { origin, path: pathname + search };
}

export function headerOf({ headers }: Reply, name: string): string | undefined {
  return headers[name]?.toString();
}

function proxyRefusal({ proxy }: Route, status: number): Fault {
  return new Fault(
    isTransientStatus(status) ? 'transient' : 'permanent',
    `the proxy ${proxy?.host} refused with HTTP ${status}`,
    "Check the proxy's rules and password, or add the host to NO_PROXY.",
  );
}

/** Reads at most `length` bytes. A body that ends early is an error. */
function readBody(response: IncomingMessage, length: number, onProgress: () => void): Promise<Buffer> {
  const pieces: Buffer[] = [];
  let size = 0;
  return new Promise<void>((resolve, reject) => {
    response.on('error', reject).on('end', resolve);
    response.on('data', (piece: Buffer) => {
      onProgress();
      pieces.push(piece);
      size += piece.length;
      if (size <= length) return;
      resolve();
      response.destroy();
    });
  }).then(() => Buffer.concat(pieces, Math.min(size, length)));
}
