import type { Field } from './field.ts';

/** How a spec's fields are treated. Any field that is not listed is refused as unknown. */
export interface Support {
  honoured: readonly string[];
  /** A Job does the same to the infrastructure without these, so they get a warning. */
  ignored: readonly string[];
  /** Dropping these would change what is applied, where, or on whose word. Each has its way out. */
  refused: Record<string, string>;
}

const USE_A_BACKEND = "Declare the backend in the stack's own files, with credentials from runnerPodTemplate.spec.env.";

export const TERRAFORM_SUPPORT: Support = {
  honoured: `approvePlan backendConfig destroy parallelism path planConfig planOnly runnerPodTemplate
    runnerTerminationGracePeriodSeconds serviceAccountName sourceRef suspend targets tfVarsFiles values vars varsFrom
    workspace`.split(/\s+/),
  ignored: `alwaysCleanupRunnerPod branchPlanner breakTheGlass destroyResourcesOnDeletion disableDriftDetection
    enableInventory enterprise healthChecks interval maxRetryInterval plan refreshBeforeApply remediation retryInterval
    retryStrategy storeReadablePlan tfstate upgradeOnInit writeOutputsToSecret`.split(/\s+/),
  refused: {
    backendConfigsFrom: USE_A_BACKEND,
    cloud: USE_A_BACKEND,
    cliConfigSecretRef: 'Mount the Secret as an extra volume, and set TF_CLI_CONFIG_FILE to its file.',
    dependsOn: 'Remove it, and start the Jobs in order.',
    fileMappings: 'Mount the Secret as an extra volume.',
    force: 'Use approvePlan: auto.',
    readInputsFromSecrets: 'Use varsFrom.',
    webhooks: 'Use a post-plan hook.',
  },
};

export const REPOSITORY_SUPPORT: Support = {
  honoured: ['url', 'ref', 'secretRef', 'recurseSubmodules'],
  ignored: ['accessFrom', 'gitImplementation', 'ignore', 'interval', 'sparseCheckout', 'suspend', 'timeout'],
  refused: {
    include: 'Use a module with a git source.',
    provider: 'Give a token or a key in secretRef.',
    proxySecretRef: 'Set HTTPS_PROXY in runnerPodTemplate.spec.env.',
    serviceAccountName: 'Give a token or a key in secretRef.',
    verify: 'Verify the commit beforehand, and pin it in ref.commit.',
  },
};

/** Reports every field that the Jobs will not act on. One that is switched off asks for nothing. */
export function checkSupport(spec: Field, { honoured, ignored, refused }: Support): void {
  spec.only([...honoured, ...ignored, ...Object.keys(refused)]);
  const asks = (key: string): boolean =>
    !['null', 'false', '""', '[]', '{}', '"generic"'].includes(JSON.stringify(spec.get(key).value));
  for (const key of spec.keys().filter(asks)) {
    if (key in refused) throw spec.get(key).fault(`is not supported. ${refused[key]}`);
    if (ignored.includes(key)) spec.get(key).warn('is not supported, and has no effect on the Jobs.');
  }
}

/** The controller writes a backend into the stack unless this is disabled. A Job never does. */
export function checkBackend(backendConfig: Field): void {
  if (backendConfig.isSet && !backendConfig.get('disable').flag()) {
    throw backendConfig.fault(`is not supported. ${USE_A_BACKEND}`);
  }
}
