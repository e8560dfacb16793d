import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request as httpRequest } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { execaSync } from 'execa';
import { onTestFinished } from 'vitest';
import { temporaryFolder } from './sandbox.ts';

/** Serves on loopback until the test ends, and gives the server's origin. */
export async function serve(handler, tls) {
  return listen(tls ? createTlsServer(tls, handler) : createServer(handler), tls);
}

async function listen(server, tls) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}`;
}

/** A handler that passes each request on as it is. */
export function relayTo(origin) {
  return (request, response) => {
    const { method, headers } = request;
    const onward = httpRequest(new URL(request.url, origin), { method, headers, agent: false }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    request.pipe(onward.on('error', () => response.destroy()));
  };
}

/** A certificate for 127.0.0.1 that is its own CA. `file` holds it. */
export function privateCertificate() {
  const cwd = temporaryFolder();
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1 -keyout key -out ca.pem';
  execaSync('openssl', [...request.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1'], { cwd });
  const file = join(cwd, 'ca.pem');
  return { file, key: readFileSync(join(cwd, 'key')), cert: readFileSync(file) };
}

/** A forward proxy that wants a password, and reaches loopback alone. `seen` has the hosts that it was asked for. */
export async function startForwardProxy() {
  const seen = [];
  const admits = ({ headers }, host) =>
    seen.push(host) && host.startsWith('127.0.0.1:') && headers['proxy-authorization'] === `Basic ${btoa('user:p@ss')}`;
  const server = createServer((request, response) => {
    const { host, origin } = new URL(request.url);
    if (admits(request, host)) relayTo(origin)(request, response);
    else response.writeHead(407).end();
  });
  server.on('connect', (request, client) => {
    client.on('error', () => {});
    if (!admits(request, request.url)) return client.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    const onward = connect(Number(request.url.split(':')[1]), '127.0.0.1', () =>
      client.write('HTTP/1.1 200 OK\r\n\r\n'),
    );
    client.pipe(onward.on('error', () => client.destroy())).pipe(client);
  });
  return { url: (await listen(server)).replace('//', '//user:p%40ss@'), seen };
}
