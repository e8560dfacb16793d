import { Agent, type ClientRequest, request as httpRequest, type IncomingMessage } from 'node:http';
import { abandonOnAbort, after, awaitedLater } from '../../base/async.ts';
import { formatDuration } from '../../base/units.ts';
import type { Run } from '../../runtime/run.ts';
import type { S3Location, Target } from './location.ts';
import { escapeUri, sign } from './sign.ts';
import { findTarget } from './target.ts';
import { textOf } from './xml.ts';

export interface S3Call {
  method: 'GET' | 'PUT' | 'DELETE';
  /** Empty for a call to the bucket. */
  key: string;
  query?: Record<string, string | number | undefined>;
  headers?: Record<string, string>;
  body?: Uint8Array;
  /** How much of a successful reply to read. */
  maxBytes: number;
  signal: AbortSignal;
}

export interface Reply {
  status: number;
  /** S3's name for the error, if the reply is one. */
  code: string;
  body: Buffer;
}

/** An upload shows no progress, so its deadline allows for a link this slow, in bytes a millisecond. */
const SLOWEST_UPLOAD = 128;
const IDLE_CONNECTION_MS = 5000;
const LONGEST_ERROR = 1 << 16;

/** Makes signed calls to one bucket. Each has a deadline that covers its body too. Nothing is retried here. */
export class S3Client {
  private target: Promise<Target> | undefined;
  private region: string | undefined;
  private clockOffset = 0;

  private readonly agents = new Map<string, Agent>();

  constructor(
    private readonly run: Run,
    private readonly location: S3Location,
    private readonly timeout: number,
  ) {}

  async send(call: S3Call): Promise<Reply> {
    for (let corrected = false; ; corrected = true) {
      // A failure to find credentials may pass, so it is not remembered.
      this.target ??= awaitedLater(findTarget(this.run, this.location, this.region));
      const target = await abandonOnAbort(call.signal, () => this.target as Promise<Target>).catch((error) => {
        this.target = undefined;
        throw error;
      });
      const { reply, headers } = await this.exchange(target, call);
      if (corrected || !this.learnFrom(reply, headers, target)) return reply;
    }
  }

  /** Node's global agent would keep connections open after the run has ended. */
  private async agentFor({ protocol }: URL): Promise<Agent> {
    const Kind = protocol === 'https:' ? (await import('node:https')).Agent : Agent;
    const known = this.agents.get(protocol);
    if (known) return known;
    const agent = new Kind({ keepAlive: true, timeout: IDLE_CONNECTION_MS });
    this.agents.set(protocol, agent);
    this.run.defer(() => agent.destroy());
    return agent;
  }

  /** A refusal says when the bucket is in another region or our clock is wrong. Both can be put right at once. */
  private learnFrom({ status, code, body }: Reply, headers: IncomingMessage['headers'], target: Target): boolean {
    if (code === 'RequestTimeTooSkewed' && headers.date) {
      this.clockOffset = Date.parse(headers.date) - Date.now() || 0;
      return true;
    }
    if (status !== 301 && status !== 400) return false;
    const region = String(headers['x-amz-bucket-region'] ?? textOf(body.toString(), 'Region') ?? '');
    if (!/^[\w-]+$/.test(region) || region === target.region) return false;
    this.region = region;
    this.target = undefined;
    return true;
  }

  private async exchange(target: Target, call: S3Call): Promise<{ reply: Reply; headers: IncomingMessage['headers'] }> {
    const url = new URL(target.base);
    const { method, body } = call;
    const bucketPath = url.pathname.replace(/\/$/, '');
    const path = `${bucketPath}/${call.key.split('/').map(escapeUri).join('/')}`;
    const parameters = Object.entries(call.query ?? {}).filter(([, value]) => value !== undefined);
    const query = parameters
      .map(([name, value]) => `${name}=${escapeUri(String(value))}`)
      .sort()
      .join('&');
    const unsigned = { method, path, query, body, headers: { ...call.headers, host: url.host } };
    const credentials = await abandonOnAbort(call.signal, target.credentials);
    const headers = sign(unsigned, credentials, target.region, new Date(Date.now() + this.clockOffset));
    const options = { method, agent: await this.agentFor(url), signal: call.signal };

    let request: ClientRequest | undefined;
    let timer: NodeJS.Timeout | undefined;
    try {
      return await new Promise((resolve, reject) => {
        const allowance = this.timeout + (body?.length ?? 0) / SLOWEST_UPLOAD;
        timer = after(allowance, () => reject(new Error(`no answer for ${formatDuration(this.timeout)}`)));
        const length = body && { 'content-length': body.length };
        request = httpRequest(url, {
          ...options,
          path: query ? `${path}?${query}` : path,
          headers: { ...headers, ...length },
        });
        request.on('error', reject).end(body);
        request.on('response', (response) => {
          const status = response.statusCode ?? 0;
          // MinIO closes the connection after it refuses a write, without saying so.
          if (body && status >= 300) (request as ClientRequest).shouldKeepAlive = false;
          readBody(response, status < 300 ? call.maxBytes : LONGEST_ERROR, () => timer?.refresh()).then((bytes) => {
            const code = status < 300 ? '' : (textOf(bytes.toString(), 'Code') ?? '');
            resolve({ reply: { status, code, body: bytes }, headers: response.headers });
          }, reject);
        });
      });
    } catch (error) {
      request?.destroy();
      throw error;
    } finally {
      clearTimeout(timer);
      // A server may answer before it has read the body, and the caller is about to reuse that buffer.
      if (!request?.writableFinished) request?.destroy();
    }
  }
}

/** Reads at most `maxBytes` bytes. A body that ends early is an error. */
function readBody(response: IncomingMessage, maxBytes: number, onProgress: () => void): Promise<Buffer> {
  const pieces: Buffer[] = [];
  let size = 0;
  return new Promise<void>((resolve, reject) => {
    response.on('error', reject).on('end', resolve);
    response.on('data', (piece: Buffer) => {
      onProgress();
      pieces.push(piece);
      size += piece.length;
      if (size <= maxBytes) return;
      resolve();
      response.destroy();
    });
  }).then(() => Buffer.concat(pieces, Math.min(size, maxBytes)));
}
