import { BatonError } from '../../base/errors.ts';
import type { Run } from '../../runtime/run.ts';
import { apiPath, callApi, explainAnswer } from '../kubernetes/api.ts';

const TOO_LARGE =
  'A Secret holds 1 MiB, under names of letters, digits, dashes and underscores. Use spec.outputsToOmit.';
const ADVICE: Record<number, string> = {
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
  // An empty Secret has no data to "replace", and "add" does both.
  const body = [{ op: 'add', path: '/data', value: data }];
  const answer = await callApi(run, { method: 'PATCH', path: apiPath(namespace, 'secrets', name), body });
  if (answer.status === 200) return;
  throw new BatonError(
    'outputs-not-saved',
    `Cannot write the Secret ${namespace}/${name}: ${explainAnswer(answer, ADVICE)}`,
  );
}
