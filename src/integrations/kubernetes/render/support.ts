import type { Field } from './field.ts';

/** How a spec's fields are treated. Any field that is not listed is refused as unknown. */
export interface Support {
  honoured: readonly string[];
  /** A Job does the same to the infrastructure without these, so they get a warning. */
  ignored: readonly string[];
  /** Dropping these would change what is applied, where, or on whose word. Each has its way out. */
  refused: Record<string, string>;
}

export const TERRAFORM_SUPPORT: Support = {
  honoured: `approvePlan backendConfig backendConfigsFrom cliConfigSecretRef cloud dependsOn destroy fileMappings
    parallelism path planConfig planOnly readInputsFromSecrets runnerPodTemplate runnerTerminationGracePeriodSeconds
    serviceAccountName sourceRef suspend targets tfVarsFiles values vars varsFrom workspace
    writeOutputsToSecret`.split(/\s+/),
  ignored: `alwaysCleanupRunnerPod branchPlanner breakTheGlass destroyResourcesOnDeletion disableDriftDetection
    enableInventory enterprise healthChecks interval maxRetryInterval plan refreshBeforeApply remediation retryInterval
    retryStrategy storeReadablePlan tfstate upgradeOnInit`.split(/\s+/),
  refused: {
    force: 'Use approvePlan: auto.',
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

export const ARTIFACT_SUPPORT: Support = {
  honoured: ['url', 'ref', 'secretRef', 'certSecretRef', 'insecure', 'layerSelector'],
  ignored: ['ignore', 'interval', 'suspend', 'timeout'],
  refused: {
    provider: 'Give a login in secretRef.',
    proxySecretRef: 'Set HTTPS_PROXY in runnerPodTemplate.spec.env.',
    serviceAccountName: "Name that account's pull Secret in secretRef.",
    verify: 'Verify the signature beforehand, and pin the artifact in ref.digest.',
  },
};

/** Reports every field that the Jobs will not act on. */
export function checkSupport(spec: Field, { honoured, ignored, refused }: Support): void {
  spec.only([...honoured, ...ignored, ...Object.keys(refused)]);
  for (const key of spec.keys().filter((key) => asksForSomething(spec.get(key)))) {
    if (key in refused) throw spec.get(key).fault(`is not supported. ${refused[key]}`);
    if (ignored.includes(key)) spec.get(key).warn('is not supported, and has no effect on the Jobs.');
  }
}

/** A field that is empty or switched off asks for nothing. */
export function asksForSomething(field: Field): boolean {
  return field.isSet && !['false', '""', '[]', '{}', '"generic"'].includes(JSON.stringify(field.value));
}
