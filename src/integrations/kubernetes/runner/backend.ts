import { BatonError } from '../../../base/errors.ts';
import { hclLiteral } from '../../../engine/hcl-literal.ts';
import type { RunnerSetup } from './setup.ts';

/** Backend settings that are no strings. The engine reads their values as expressions. */
const EXPRESSIONS =
  /^(assume_role(_with_web_identity)?|endpoints|labels|headers|config_paths|shared_(config|credentials)_files|(allowed|forbidden)_account_ids|impersonate_service_account_delegates)$/;

/** An override file, whose backend takes the place of any that the stack declares. */
export function backendOverride(backend: NonNullable<RunnerSetup['backend']>, namespace: string): string {
  if (typeof backend === 'string') return `terraform {\n${backend}\n}\n`;
  const { secretSuffix, inCluster, configPath, labels } = backend;
  const settings = {
    secret_suffix: secretSuffix,
    namespace,
    in_cluster_config: inCluster,
    config_path: configPath,
    labels,
  };
  const lines = Object.entries(settings).flatMap(([key, value]) =>
    value === undefined ? [] : `    ${key} = ${hclLiteral(value)}\n`,
  );
  return `terraform {\n  backend "kubernetes" {\n${lines.join('')}  }\n}\n`;
}

/** A file for `-backend-config`, which keeps the values out of the engine's argument list. */
export function backendFileText(settings: Map<string, string>): string {
  const lines = [...settings].map(([key, value]) => {
    if (/^[A-Za-z_][\w-]*$/.test(key)) return `${key} = ${EXPRESSIONS.test(key) ? value : hclLiteral(value)}\n`;
    throw new BatonError(
      'invalid-resource',
      `spec.backendConfigsFrom has the key ${key}, which is no backend setting. List the wanted ones in "keys".`,
    );
  });
  return lines.join('');
}
