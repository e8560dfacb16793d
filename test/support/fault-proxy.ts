import { once } from 'node:events';
import { createServer, request as httpRequest } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { PutObjectCommand } from '@aws-sdk/client-s3';
import { inject, onTestFinished } from 'vitest';
import { MINIO, s3Client } from '../../scripts/minio.js';
import { s3Url } from './sandbox.ts';

/**
 * A proxy on loopback in front of the tests' MinIO. A request is described as `PUT <key>`, `GET <key>`, `DELETE <key>`
 * or `LIST <prefix>`, and rules match that text.
 */
export class FaultProxy {
  /** The description of every request so far. */
  seen = [];
  rules = [];
  /** A `--store` that goes through the proxy, and one for the same keys that does not. */
  url;
  directUrl;

  /** With a store from `useClouds`, it stands in front of that. Only S3's requests are described by their keys. */
  static async start(cloud) {
    const proxy = new FaultProxy();
    proxy.upstream = cloud?.endpoint ?? inject('s3Endpoint');
    const server = createServer((request, response) => proxy.handle(request, response).catch(() => response.destroy()));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    proxy.directUrl = cloud?.url ?? s3Url();
    proxy.url = proxy.directUrl.replace(/endpoint=.*/, `endpoint=http://127.0.0.1:${server.address().port}`);
    return proxy;
  }

  /** Applies the fault to the next `times` requests that match. The returned rule counts them as `fired`. */
  inject(pattern, fault, times = Number.POSITIVE_INFINITY) {
    const rule = { pattern, fault, times, fired: 0 };
    this.rules.push(rule);
    return rule;
  }

  heal() {
    this.rules = [];
  }

  async handle(request, response) {
    const { pathname, searchParams } = new URL(request.url, 'http://127.0.0.1');
    const key = decodeURIComponent(pathname).slice(MINIO.bucket.length + 2);
    const call = searchParams.has('list-type') ? `LIST ${searchParams.get('prefix')}` : `${request.method} ${key}`;
    this.seen.push(call);
    const rule = this.rules.find(({ pattern, fired, times }) => fired < times && pattern.test(call));
    if (rule) rule.fired++;
    const body = await buffer(request);
    await (rule?.fault ?? pass)({ request, response, key, body, forward: () => forward(this.upstream, request, body) });
  }
}

async function forward(origin, { method, url, headers }, body) {
  const upstream = httpRequest(origin + url, { method, headers, agent: false }).end(body);
  const [reply] = await once(upstream, 'response');
  const { 'transfer-encoding': _, connection, ...kept } = reply.headers;
  return { status: reply.statusCode, headers: kept, body: await buffer(reply) };
}

function send(response, { status, headers = {}, body }) {
  response.writeHead(status, { ...headers, 'content-length': Buffer.byteLength(body) }).end(body);
}

export async function pass({ response, forward }) {
  send(response, await forward());
}

/** Answers with an S3 error, and leaves MinIO out of it. */
export function refuse(status, code) {
  const body = `<?xml version="1.0" encoding="UTF-8"?><Error><Code>${code}</Code><Message>Injected</Message></Error>`;
  return ({ response }) => send(response, { status, headers: { 'content-type': 'application/xml' }, body });
}

/** The error page of a load balancer, which is not S3's XML. */
export function badGateway({ response }) {
  send(response, { status: 502, headers: { 'content-type': 'text/html' }, body: '<html><hr>502 Bad Gateway</html>' });
}

export function reset({ request }) {
  request.socket.resetAndDestroy();
}

export function neverAnswer() {}

/** The request takes effect, and its reply never arrives. */
export async function loseReply(exchange) {
  await exchange.forward();
  reset(exchange);
}

/** Sends the headers and half of the body. Then the connection hangs, or `after` deals with it. */
export function halfBody(after = () => {}) {
  return async (exchange) => {
    const { status, headers, body } = await exchange.forward();
    exchange.response.writeHead(status, { ...headers, 'content-length': body.length });
    exchange.response.write(body.subarray(0, body.length >> 1), () => after(exchange));
  };
}

/** Changes the text of MinIO's reply. */
export function rewrite(change) {
  return async ({ response, forward }) => {
    const reply = await forward();
    send(response, { ...reply, body: change(reply.body.toString()) });
  };
}

/** A server that overwrites whatever If-None-Match says. The header is signed, so the write is made anew without it. */
export async function ignoreCondition({ response, key, body }) {
  await s3Client(inject('s3Endpoint')).send(new PutObjectCommand({ Bucket: MINIO.bucket, Key: key, Body: body }));
  send(response, { status: 200, body: '' });
}

export function rejectCondition(exchange) {
  return (exchange.request.headers['if-none-match'] ? refuse(501, 'NotImplemented') : pass)(exchange);
}
