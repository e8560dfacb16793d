import { type ClientRequest, request as httpRequest, type IncomingMessage } from 'node:http';
import { after } from '../../base/async.ts';
import { formatDuration } from '../../base/units.ts';
import type { S3Location } from '../location.ts';
import { escapeUri, sign } from './sign.ts';
import { findTarget, type Target } from './target.ts';
import { textOf } from './xml.ts';

export interface Call {
  method: 'GET' | 'PUT' | 'DELETE';
  /** Empty for a call to the bucket. */
  key: string;
  query?: Record<string, string | number | undefined>;
  headers?: Record<string, string>;
  body?: Uint8Array;
  /** How much of a successful reply to read. */
  most: number;
}

export interface Reply {
  status: number;
  /** S3's name for the error, if the reply is one. */
  code: string;
  body: Buffer;
}

/** An upload shows no progress, so its deadline allows for a link this slow, in bytes a millisecond. */
const SLOWEST_UPLOAD = 128;
const LONGEST_ERROR = 1 << 16;

/** Makes signed calls to one bucket. Each has a deadline that covers its body too. Nothing is retried here. */
export class S3Client {
  private target: Promise<Target> | undefined;
  private region: string | undefined;
  private clockOffset = 0;

  constructor(
    private readonly location: S3Location,
    private readonly timeout: number,
  ) {}

  async send(call: Call): Promise<Reply> {
    for (let corrected = false; ; corrected = true) {
      // A failure to find credentials may pass, so it is not remembered.
      this.target ??= findTarget(this.location, this.region);
      const target = await this.target.catch((error) => {
        this.target = undefined;
        throw error;
      });
      const { reply, headers } = await this.exchange(target, call);
      if (corrected || !this.learnFrom(reply, headers, target)) return reply;
    }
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

  private async exchange(target: Target, call: Call): Promise<{ reply: Reply; headers: IncomingMessage['headers'] }> {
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
    const headers = sign(unsigned, await target.credentials(), target.region, new Date(Date.now() + this.clockOffset));
    const start = url.protocol === 'https:' ? (await import('node:https')).request : httpRequest;

    let request: ClientRequest | undefined;
    let timer: NodeJS.Timeout | undefined;
    try {
      return await new Promise((resolve, reject) => {
        const allowance = this.timeout + (body?.length ?? 0) / SLOWEST_UPLOAD;
        timer = after(allowance, () => reject(new Error(`no answer for ${formatDuration(this.timeout)}`)));
        const length = body && { 'content-length': body.length };
        request = start(url, { method, path: query ? `${path}?${query}` : path, headers: { ...headers, ...length } });
        request.on('error', reject).end(body);
        request.on('response', (response) => {
          const status = response.statusCode ?? 0;
          // MinIO closes the connection after it refuses a write, without saying so.
          if (body && status >= 300) (request as ClientRequest).shouldKeepAlive = false;
          readBody(response, status < 300 ? call.most : LONGEST_ERROR, () => timer?.refresh()).then((bytes) => {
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

/** Reads at most `most` bytes. A body that ends early is an error. */
function readBody(response: IncomingMessage, most: number, onProgress: () => void): Promise<Buffer> {
  const pieces: Buffer[] = [];
  let size = 0;
  return new Promise<void>((resolve, reject) => {
    response.on('error', reject).on('end', resolve);
    response.on('data', (piece: Buffer) => {
      onProgress();
      pieces.push(piece);
      size += piece.length;
      if (size <= most) return;
      resolve();
      response.destroy();
    });
  }).then(() => Buffer.concat(pieces, Math.min(size, most)));
}
