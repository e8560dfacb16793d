import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

export const basic = (user, password) => `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;

/**
 * Serves the repositories in a folder with git's own HTTP backend, on loopback, to those who send `authorization`.
 * `intercept` sees each request first, and returns true if it has dealt with it.
 */
export async function serveGit(folder, { authorization, tls, intercept } = {}) {
  const seen = [];
  const handle = async (request, response) => {
    seen.push(request.headers.authorization);
    if (intercept?.(request, response)) return;
    if (request.headers.authorization !== authorization)
      return response.writeHead(401, { 'WWW-Authenticate': 'Basic realm="git"' }).end();
    const [path, query = ''] = request.url.split('?');
    const backend = spawn('git', ['http-backend'], {
      stdio: ['pipe', 'pipe', 'ignore'],
      env: {
        PATH: process.env.PATH,
        GIT_PROJECT_ROOT: folder,
        GIT_HTTP_EXPORT_ALL: '1',
        GIT_PROTOCOL: request.headers['git-protocol'],
        PATH_INFO: path,
        QUERY_STRING: query,
        REQUEST_METHOD: request.method,
        CONTENT_TYPE: request.headers['content-type'],
        HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
      },
    });
    request.pipe(backend.stdin);
    const reply = await buffer(backend.stdout);
    const split = reply.indexOf('\r\n\r\n');
    const lines = reply.subarray(0, split).toString().split('\r\n');
    const { Status = '200', ...headers } = Object.fromEntries(lines.map((line) => line.split(': ')));
    response.writeHead(Number.parseInt(Status, 10), headers).end(reply.subarray(split + 4));
  };
  const server = (tls ? createTlsServer(tls, handle) : createServer(handle)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const close = () => void server.close().closeAllConnections();
  onTestFinished(close);
  return { url: `http${tls ? 's' : ''}://127.0.0.1:${server.address().port}`, seen, close };
}
