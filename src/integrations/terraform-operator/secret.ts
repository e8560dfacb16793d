import { readFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { sleep } from '../../base/async.ts';
import { BatonError, messageOf } from '../../base/errors.ts';
import type { Run } from '../../runtime/run.ts';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const TRIES = 4;
const REQUEST_MS = 10_000;

const TOO_LARGE =
  'A Secret holds 1 MiB, under names of letters, digits, dashes and underscores. Use spec.outputsToOmit.';
const ADVICE: Record<number, string> = {
  401: "The pod's service account token was not accepted.",
  403: 'Let the service account patch Secrets, as with policyRules in spec.taskOptions.',
  404: 'The operator creates that Secret. Check spec.outputsSecret.',
  413: TOO_LARGE,
  422: TOO_LARGE,
};

/** Replaces all data of an existing Secret, as the pod's service account. */
export async function replaceSecretData(
  run: Run,
  namespace: string,
  name: string,
  data: Record<string, string>,
): Promise<void> {
  const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/secrets/${encodeURIComponent(name)}`;
  // An empty Secret has no data to "replace", and "add" does both.
  const body = JSON.stringify([{ op: 'add', path: '/data', value: data }]);
  for (let tries = 1; ; tries++) {
    const answer = await patch(run, path, body).catch(messageOf);
    run.stop.throwIfAborted();
    if (answer === 200) return;
    const mayPass = typeof answer === 'string' || answer === 429 || answer >= 500;
    if (mayPass && tries < TRIES) {
      await sleep(250 * 2 ** tries, run.stop);
      continue;
    }
    // The server's own message can quote the values.
    const why =
      typeof answer === 'string' ? `${answer}.` : `the API server answered ${answer}. ${ADVICE[answer] ?? ''}`;
    throw new BatonError('outputs-not-saved', `Cannot write the Secret ${namespace}/${name}: ${why}`.trim());
  }
}

/** Gives the response's status. */
async function patch({ env, stop }: Run, path: string, body: string): Promise<number> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port, TFBATON_SERVICE_ACCOUNT_DIR } = env;
  if (!host) throw new Error('KUBERNETES_SERVICE_HOST is not set');
  const read = (file: string): string =>
    readFileSync(join(TFBATON_SERVICE_ACCOUNT_DIR || SERVICE_ACCOUNT, file), 'utf8').trim();
  const headers = { Authorization: `Bearer ${read('token')}`, 'Content-Type': 'application/json-patch+json' };
  const options = { host, port, path, method: 'PATCH', headers, ca: read('ca.crt') };
  return new Promise((resolve, reject) => {
    request({ ...options, signal: AbortSignal.any([stop, AbortSignal.timeout(REQUEST_MS)]) }, (response) =>
      resolve(response.resume().statusCode as number),
    )
      .on('error', reject)
      .end(body);
  });
}
