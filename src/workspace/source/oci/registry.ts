import { type IncomingMessage, request } from 'node:http';
import { join } from 'node:path';
import { BatonError, errnoOf, messageOf } from '../../../base/errors.ts';
import { collect, statIfPresent } from '../../../base/files.ts';
import { printable } from '../../../base/text.ts';
import type { Run } from '../../../runtime/run.ts';
import { Connections } from '../../../store/cloud/connections.ts';
import type { OciAddress } from './address.ts';
import { readLogin } from './login.ts';

const SILENCE_MS = 60_000;
const CA_VARIABLE = 'TFBATON_OCI_CA_BUNDLE';
const MOST_REDIRECTS = 5;
const LARGEST_TOKEN = 1 << 20;

export interface RegistryOptions {
  ociSecretDir: string | undefined;
  ociInsecure: boolean;
}

/** Reads from one repository of a registry, as the OCI distribution specification describes. */
export class Registry {
  private readonly origin: string;
  private readonly login: string | undefined;
  private readonly connections: Connections;
  private authorization: string | undefined;

  constructor(
    private readonly run: Run,
    readonly address: OciAddress,
    private readonly options: RegistryOptions,
  ) {
    this.origin = new URL(`${options.ociInsecure ? 'http' : 'https'}://${address.host}`).origin;
    const ca = options.ociSecretDir && join(options.ociSecretDir, 'ca.crt');
    this.connections = new Connections(ca && statIfPresent(ca) ? run.withEnvironment({ [CA_VARIABLE]: ca }) : run, [
      CA_VARIABLE,
    ]);
    this.login = readLogin(run, options.ociSecretDir, address.host);
  }

  /** Gives undefined for what the registry does not have. */
  async open(path: string, accept = '*/*'): Promise<IncomingMessage | undefined> {
    const url = new URL(`${this.origin}/v2/${this.address.repository}/${path}`);
    let response = await this.follow(url, accept, this.authorization);
    const challenge = response.headers['www-authenticate'];
    if (response.statusCode === 401 && challenge) {
      response.destroy();
      this.authorization = await this.answer(challenge);
      response = await this.follow(url, accept, this.authorization);
    }
    if (response.statusCode === 200) return response;
    response.destroy();
    if (response.statusCode === 404) return undefined;
    throw this.refusal(response);
  }

  /** A response's bytes, which end with `tooLarge` if there are more than `limit`. */
  async *read(response: IncomingMessage, limit: number, tooLarge: Error): AsyncGenerator<Buffer> {
    let size = 0;
    try {
      for await (const piece of response) {
        size += piece.length;
        if (size > limit) throw tooLarge;
        yield piece;
      }
    } catch (error) {
      throw error === tooLarge ? error : this.outage(error);
    }
  }

  private async answer(challenge: string): Promise<string | undefined> {
    if (!/^bearer /i.test(challenge)) return this.login;
    const { realm = '', service } = Object.fromEntries(
      [...challenge.matchAll(/(\w+)="([^"]*)"/g)].map((match) => match.slice(1)),
    );
    const url = this.usable(realm);
    if (service) url.searchParams.set('service', service);
    url.searchParams.set('scope', `repository:${this.address.repository}:pull`);
    const response = await this.follow(url, 'application/json', this.login);
    const noToken = this.failure('its token service gave no token.');
    const text = (await collect(this.read(response, LARGEST_TOKEN, noToken))).toString();
    if (response.statusCode !== 200) throw this.refusal(response);
    const token = /"(?:access_)?token"\s*:\s*("(?:[!#-[\]-~]|\\\/|\\u00[2-7][0-9a-f])+")/i.exec(text)?.[1];
    if (!token) throw noToken;
    return `Bearer ${JSON.parse(token)}`;
  }

  /** Registries send blobs from other servers, which must not get the credentials. */
  private async follow(first: URL, accept: string, authorization: string | undefined): Promise<IncomingMessage> {
    for (let url = first, hops = 0; hops <= MOST_REDIRECTS; hops++) {
      const response = await this.get(url, {
        accept,
        ...(authorization && url.origin === first.origin && { authorization }),
      });
      const { statusCode = 0, headers } = response;
      if (statusCode < 300 || statusCode >= 400 || !headers.location) return response;
      response.destroy();
      url = this.usable(headers.location, url);
    }
    throw this.failure('it redirects without end.');
  }

  private usable(location: string, base?: URL): URL {
    const url = URL.canParse(location, base?.href) ? new URL(location, base) : undefined;
    if (url?.protocol === 'https:' || (url?.protocol === 'http:' && this.options.ociInsecure)) return url;
    throw this.failure('it refers to an address that is not HTTPS. Only --oci-insecure allows plain HTTP.');
  }

  private async get(url: URL, given: Record<string, string>): Promise<IncomingMessage> {
    const route = await this.connections.routeTo(url.origin);
    const path = route.pathPrefix + url.pathname + url.search;
    const headers = { host: url.host, ...given, ...route.headers };
    return new Promise((resolve, reject) => {
      const sent = request({ ...route.options, path, headers, signal: this.run.stop, timeout: SILENCE_MS }, resolve);
      sent.on('timeout', () => sent.destroy(new Error('it has stopped answering')));
      sent.on('error', (error) => reject(this.outage(error))).end();
    });
  }

  private outage(error: unknown): unknown {
    if (this.run.stop.aborted) return this.run.stop.reason;
    const advice = /CERT|UNABLE_TO_VERIFY|ERR_SSL|EPROTO/.test(errnoOf(error) ?? '')
      ? 'Give a private CA as ca.crt in --oci-secret-dir, or --oci-insecure for plain HTTP.'
      : 'Check the address, and try again.';
    return this.failure(`${printable(messageOf(error).trim())}. ${advice}`);
  }

  private refusal({ statusCode }: IncomingMessage): BatonError {
    const isDenied = statusCode === 401 || statusCode === 403;
    return this.failure(
      `it answered ${statusCode}. ${isDenied ? 'Check the address, and the login in --oci-secret-dir.' : 'Try again.'}`,
    );
  }

  private failure(why: string): BatonError {
    return new BatonError('registry-failed', `Cannot fetch ${this.address.url}: ${why}`);
  }
}
