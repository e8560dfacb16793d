import { OWN } from './layout.ts';
import { fitted } from './names.ts';
import type { Resource } from './resource.ts';
import { asksForSomething } from './support.ts';

/** The service account that tofu-controller's chart makes, and its runners' home. */
export const CONTROLLER_ACCOUNT = 'tf-runner';
export const CONTROLLER_HOME = '/home/runner';
/** The CRD writes this into every resource that gives no grace period. */
const CRD_GRACE_SECONDS = 30;
const LONGEST_FOLDER_NAME = 255;

/** Gives a resource the defaults that it has under tofu-controller. */
export function withControllerDefaults(resource: Resource): Resource {
  const { name, namespace, spec, template, gracePeriod } = resource;
  const isDefaultGrace = gracePeriod === CRD_GRACE_SECONDS;
  if (isDefaultGrace) {
    spec
      .get('runnerTerminationGracePeriodSeconds')
      .warn("is the CRD's default, and too short for an engine to stop in. The Job takes its own default.");
  }
  if (/(^|\/)tf-runner\b/.test(template.image ?? '')) {
    spec
      .get('runnerPodTemplate')
      .get('spec')
      .get('image')
      .warn("is the controller's runner, which has no tfbaton. Replace it, or give --image.");
  }
  for (const valueFrom of spec
    .get('vars')
    .items()
    .map((item) => item.get('valueFrom'))) {
    if (valueFrom.isSet)
      valueFrom.warn('is read by the Job, though tofu-controller passes null for it. Check the first plan.');
  }
  return {
    ...resource,
    // A state may hold what abspath() gave there.
    checkout: namespace
      ? `${OWN.tmp.mountPath}/${fitted(`${namespace}-${name}`, LONGEST_FOLDER_NAME)}`
      : resource.checkout,
    gracePeriod: isDefaultGrace ? undefined : gracePeriod,
    template: { ...template, serviceAccountName: template.serviceAccountName ?? CONTROLLER_ACCOUNT },
  };
}

/** Says where a resource that is rendered without `--from-controller` means something else than it does there. */
export function warnOfDifferences({ spec, template, setup }: Resource): void {
  const has = (key: string): boolean => asksForSomething(spec.get(key));
  const warn = (key: string, difference: string, wayOut = ''): void =>
    spec.get(key).warn(`${difference} To move a resource from there, give --from-controller.${wayOut}`);
  if (!spec.get('backendConfig').isSet && !has('cloud')) {
    warn(
      'backendConfig',
      "is not set, so the Job uses the stack's own backend, where tofu-controller keeps the state in a Secret.",
      ' Otherwise set it to {disable: true}.',
    );
  }
  if (!template.serviceAccountName) {
    warn(
      'serviceAccountName',
      `is not set, so the Job runs as "default", where tofu-controller uses "${CONTROLLER_ACCOUNT}".`,
      ' Otherwise name an account.',
    );
  }
  if (has('varsFrom'))
    warn(
      'varsFrom',
      "loses to vars and the stack's terraform.tfvars in the Job, and wins over them in tofu-controller.",
    );
  if (has('tfVarsFiles') && (has('vars') || has('values')))
    warn('tfVarsFiles', 'loses to vars and values in the Job, and wins over them in tofu-controller.');
  if (has('writeOutputsToSecret'))
    warn('writeOutputsToSecret', 'has no effect on the Job, where tofu-controller writes that Secret.');
  if (has('readInputsFromSecrets') && !setup.inputs)
    spec.get('readInputsFromSecrets').warn('has no effect, since spec.values refers to none of its Secrets.');
}
