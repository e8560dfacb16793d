import { resolve } from 'node:path';
import type { Environment } from '../base/variables.ts';

/** Variables through which tools are told where a credential is. Some hold a list of paths. */
const VARIABLES = `
  AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE
  GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CREDENTIALS GOOGLE_BACKEND_CREDENTIALS GOOGLE_CLOUD_KEYFILE_JSON
  GOOGLE_GHA_CREDS_PATH GCLOUD_KEYFILE_JSON CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE CLOUDSDK_CONFIG
  AZURE_FEDERATED_TOKEN_FILE AZURE_CLIENT_CERTIFICATE_PATH AZURE_CONFIG_DIR
  ARM_CLIENT_CERTIFICATE_PATH ARM_CLIENT_SECRET_FILE_PATH ARM_OIDC_TOKEN_FILE_PATH
  KUBECONFIG KUBE_CONFIG_PATH KUBE_CONFIG_PATHS DOCKER_CONFIG CONSUL_HTTP_TOKEN_FILE VAULT_CLIENT_KEY
  SOPS_AGE_KEY_FILE NETRC PGPASSFILE TF_CLI_CONFIG_FILE TFBATON_CREDENTIAL_FILES TFBATON_OCI_SECRET_DIR
  TFBATON_IDENTITY TFBATON_GIT_TOKEN_FILE TFBATON_GIT_SSH_KEY TFBATON_GIT_SECRET_DIR TFBATON_GCS_CREDENTIALS`
  .trim()
  .split(/\s+/);

const WELL_KNOWN =
  /^(gha-creds-.*\.json|application_default_credentials\.json|credentials\.tfrc\.json|id_(rsa|dsa|ecdsa|ed25519)|\.(netrc|git-credentials|pgpass|vault-token|terraformrc|tofurc|ssh|aws|azure|kube|gnupg))$/;

const SUSPICIOUS =
  /^\.env($|\.(?!example|sample|template))|\.(pem|key|p12|pfx|jks|kdbx)$|^\.(npmrc|pypirc)$|kubeconfig|(^|[._-])(secrets?|credentials?)\.(json|ya?ml|txt|env)$/i;

/** The paths that credential variables name. A relative one is tried from each of `bases`. */
export function credentialFiles(env: Readonly<Environment>, bases: string[]): string[] {
  // Some of these variables may hold the credential itself.
  const values = VARIABLES.flatMap((name) =>
    name !== 'TFBATON_CREDENTIAL_FILES' && /^\s*\{|.{1000}/s.test(env[name] ?? '')
      ? []
      : (env[name]?.split(/[:\n]/) ?? []),
  );
  return values
    .filter((value) => value && !/[^/]{256}/.test(value))
    .flatMap((value) => bases.map((base) => resolve(base, value)));
}

/** A name that only a credential has. Such a file is never stored. */
export function isCredentialName(name: string): boolean {
  return WELL_KNOWN.test(name);
}

/** A name that a secret often has. Such a file is stored, with a warning if nothing needs it. */
export function looksSecret(name: string): boolean {
  return SUSPICIOUS.test(name);
}
