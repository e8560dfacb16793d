import { errnoOf, messageOf } from '../../base/errors.ts';
import { printable } from '../../base/text.ts';
import type { Run } from '../../runtime/run.ts';
import { type Listed, type ListOptions, type Store, StoreError, surelyPrecedes } from '../store.ts';
import { type Reply, type S3Call, S3Client } from './client.ts';
import type { S3Location } from './location.ts';
import { keysFrom } from './target.ts';
import { elements, textOf } from './xml.ts';

const LARGEST_PAGE = 16 << 20;
const SMALL_REPLY = 1 << 16;
const MOST_EMPTY_PAGES = 1000;
const TRANSIENT_CODES = /^(SlowDown|RequestTimeout|Throttl|IncompleteBody|XAmzContentSHA256Mismatch)/;
const REJECTS_CONDITION = /^(NotImplemented|InvalidArgument|InvalidRequest)$/;
const NEEDS_CREDENTIALS =
  'Set TFBATON_S3_ACCESS_KEY_ID and TFBATON_S3_SECRET_ACCESS_KEY, or the usual AWS credentials.';
const NEEDS_REGION = "Add the bucket's region to --store, as ?region=NAME.";
const ADVICE: Record<string, string> = {
  NoSuchBucket: 'Create the bucket, or correct its name in --store.',
  AccessDenied: 'The credentials need s3:GetObject, s3:PutObject, s3:DeleteObject and s3:ListBucket.',
  InvalidAccessKeyId: NEEDS_CREDENTIALS,
  SignatureDoesNotMatch: NEEDS_CREDENTIALS,
  ExpiredToken: 'Renew the credentials.',
  PermanentRedirect: NEEDS_REGION,
  AuthorizationHeaderMalformed: NEEDS_REGION,
};

/** Keeps each object under the bucket's prefix. Create-if-absent is a PUT with `If-None-Match: *`. */
export class S3Store implements Store {
  readonly url: string;
  private readonly client: S3Client;
  private readonly root: string;

  constructor(run: Run, location: S3Location, timeout: number) {
    // Half a pair of keys is a mistake in the settings, and is reported as one.
    keysFrom(run.env, 'TFBATON_S3');
    this.url = location.url;
    this.root = location.prefix;
    this.client = new S3Client(run, location, timeout);
  }

  async put(key: string, body: Uint8Array, signal: AbortSignal): Promise<void> {
    await this.call('write to', { method: 'PUT', key: this.root + key, body, maxBytes: SMALL_REPLY, signal });
  }

  async create(key: string, body: Uint8Array, signal: AbortSignal): Promise<boolean> {
    const call: S3Call = {
      method: 'PUT',
      key: this.root + key,
      body,
      headers: { 'if-none-match': '*' },
      maxBytes: SMALL_REPLY,
      signal,
    };
    const rejects = ({ status, code }: Reply): boolean => status === 501 || REJECTS_CONDITION.test(code);
    const reply = await this.call('write to', call, (refusal) => refusal.status === 412 || rejects(refusal));
    if (rejects(reply))
      throw new StoreError('unsupported', `The store ${this.url} rejects If-None-Match (${causeOf(reply)}).`);
    return reply.status !== 412;
  }

  async get(key: string, maxBytes: number, signal: AbortSignal): Promise<Buffer | undefined> {
    const reply = await this.call(
      'read',
      { method: 'GET', key: this.root + key, maxBytes: maxBytes + 1, signal },
      isMissingKey,
    );
    return isMissingKey(reply) ? undefined : reply.body;
  }

  async *list(
    prefix: string,
    signal: AbortSignal,
    { after, pageSize, folders }: ListOptions = {},
  ): AsyncGenerator<Listed> {
    let last = after ?? '';
    let token: string | undefined;
    for (let emptyPages = 0; ; emptyPages++) {
      const start = token
        ? { 'continuation-token': token }
        : { 'max-keys': pageSize, 'start-after': after && this.root + after };
      const page = await this.page(
        { 'list-type': 2, prefix: this.root + prefix, delimiter: folders ? '/' : undefined, ...start },
        signal,
      );
      for (const folder of elements(page, 'CommonPrefixes'))
        yield { key: (textOf(folder, 'Prefix') ?? '').slice(this.root.length), size: 0, modifiedAt: 0 };
      for (const object of elements(page, 'Contents')) {
        const key = (textOf(object, 'Key') ?? '').slice(this.root.length);
        // `latest` is the first key of a listing, so a store that does not sort cannot be used at all.
        if (surelyPrecedes(key, last))
          throw new StoreError('permanent', `The store ${this.url} does not list keys in order.`);
        if (key === last || key.endsWith('/')) continue;
        last = key;
        emptyPages = 0;
        yield {
          key,
          size: Number(textOf(object, 'Size')),
          modifiedAt: Date.parse(textOf(object, 'LastModified') ?? '') || Date.now(),
        };
      }
      if (textOf(page, 'IsTruncated') !== 'true') return;
      const next = textOf(page, 'NextContinuationToken');
      if (!next || next === token || emptyPages > MOST_EMPTY_PAGES) {
        throw new StoreError('permanent', `Listing the store ${this.url} makes no progress from page to page.`);
      }
      token = next;
    }
  }

  async delete(key: string, signal: AbortSignal): Promise<void> {
    await this.call(
      'delete from',
      { method: 'DELETE', key: this.root + key, maxBytes: SMALL_REPLY, signal },
      isMissingKey,
    );
  }

  private async page(query: S3Call['query'], signal: AbortSignal): Promise<string> {
    const page = (
      await this.call('list', { method: 'GET', key: '', query, maxBytes: LARGEST_PAGE, signal })
    ).body.toString();
    // Anything else, such as a web console's page, must not pass for an empty store.
    if (/<\/ListBucketResult>\s*$/.test(page)) return page;
    const kind = page.includes('<ListBucketResult') || page.includes('<Error>') ? 'transient' : 'permanent';
    throw new StoreError(
      kind,
      `Cannot list the store ${this.url}: the reply is not a whole S3 listing. Check the endpoint.`,
    );
  }

  /** Returns a successful reply, or a refusal that the caller `expects`. */
  private async call(action: string, call: S3Call, expects?: (refusal: Reply) => boolean): Promise<Reply> {
    const failure = (transient: boolean, cause: string, advice = ''): StoreError =>
      new StoreError(
        transient ? 'transient' : 'permanent',
        `Cannot ${action} the store ${this.url}: ${cause}. ${advice}`.trim(),
      );
    const reply = await this.client.send(call).catch((error) => {
      call.signal.throwIfAborted();
      const cause = messageOf(error).trim().replace(/\.$/, '');
      if (error.name === 'CredentialsProviderError') throw failure(false, cause, NEEDS_CREDENTIALS);
      if (!/CERT|UNABLE_TO_VERIFY|ERR_SSL|ERR_TLS|EPROTO/.test(errnoOf(error) ?? '')) throw failure(true, cause);
      throw failure(false, cause, "Check the endpoint's scheme, and give a private CA with NODE_EXTRA_CA_CERTS.");
    });
    const { status, code } = reply;
    if (status < 300 || expects?.(reply)) return reply;
    const transient =
      TRANSIENT_CODES.test(code) ||
      [408, 409, 429].includes(status) ||
      (status >= 500 && status !== 501 && status !== 507);
    throw failure(transient, causeOf(reply), ADVICE[code]);
  }
}

function isMissingKey({ status, code }: Reply): boolean {
  return status === 404 && code !== 'NoSuchBucket';
}

function causeOf({ status, code }: Reply): string {
  return code ? `${printable(code.slice(0, 80))} (HTTP ${status})` : `HTTP ${status}`;
}
