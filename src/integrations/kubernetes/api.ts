import { readFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { sleep } from '../../base/async.ts';
import { BatonError, messageOf } from '../../base/errors.ts';
import { collect } from '../../base/files.ts';
import type { Run } from '../../runtime/run.ts';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const TRIES = 4;
const REQUEST_MS = 10_000;

export interface ApiCall {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH';
  path: string;
  /** For PATCH, a JSON patch. */
  body?: unknown;
}

/** With no response, the status is 0 and the text says why. A refusal's text can quote values, so it is never shown. */
export interface ApiAnswer {
  status: number;
  text: string;
}

/** A collection of a namespace, or one object in it. */
export function apiPath(namespace: string, plural: string, name?: string): string {
  const group = plural === 'jobs' ? '/apis/batch/v1' : '/api/v1';
  const collection = `${group}/namespaces/${encodeURIComponent(namespace)}/${plural}`;
  return name === undefined ? collection : `${collection}/${encodeURIComponent(name)}`;
}

/** Calls the API server as the pod's service account, and tries again after a failure that may pass. */
export async function callApi(run: Run, call: ApiCall): Promise<ApiAnswer> {
  for (let tries = 1; ; tries++) {
    const answer = await send(run, call).catch((error) => ({ status: 0, text: messageOf(error) }));
    run.stop.throwIfAborted();
    const mayPass = answer.status === 0 || answer.status === 429 || answer.status >= 500;
    if (!mayPass || tries === TRIES) return answer;
    await sleep(250 * 2 ** tries, run.stop);
  }
}

/** Says what went wrong, with the advice for that status. */
export function explainAnswer({ status, text }: ApiAnswer, advice: Record<number, string>): string {
  const known = status === 401 ? "The pod's service account token was not accepted." : (advice[status] ?? '');
  return status === 0 ? `${text}.` : `the API server answered ${status}. ${known}`.trim();
}

/** Gives undefined for an object that does not exist. `what` names it in an error. */
export async function readObject<T>(run: Run, path: string, what: string): Promise<T | undefined> {
  const answer = await callApi(run, { method: 'GET', path });
  if (answer.status === 200) return JSON.parse(answer.text);
  if (answer.status === 404) return undefined;
  const why = explainAnswer(answer, { 403: 'Apply the Role and RoleBinding that "tfbaton k8s render" prints.' });
  throw new BatonError('cluster-unavailable', `Cannot read ${what}: ${why}`);
}

async function send({ env, stop }: Run, { method, path, body }: ApiCall): Promise<ApiAnswer> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port, TFBATON_SERVICE_ACCOUNT_DIR } = env;
  if (!host) throw new Error('KUBERNETES_SERVICE_HOST is not set');
  const read = (file: string): string =>
    readFileSync(join(TFBATON_SERVICE_ACCOUNT_DIR || SERVICE_ACCOUNT, file), 'utf8').trim();
  const type = method === 'PATCH' ? 'application/json-patch+json' : 'application/json';
  const headers = { Authorization: `Bearer ${read('token')}`, 'Content-Type': type };
  const signal = AbortSignal.any([stop, AbortSignal.timeout(REQUEST_MS)]);
  return new Promise((resolve, reject) => {
    request({ host, port, path, method, headers, ca: read('ca.crt'), signal }, (response) =>
      collect(response).then(
        (bytes) => resolve({ status: response.statusCode as number, text: bytes.toString() }),
        reject,
      ),
    )
      .on('error', reject)
      .end(JSON.stringify(body));
  });
}
