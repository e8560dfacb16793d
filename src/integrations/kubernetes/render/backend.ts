import { outline, stringLiteral } from '../../../engine/hcl.ts';
import { hclLiteral } from '../../../engine/hcl-literal.ts';
import type { RunnerSetup } from '../runner/setup.ts';
import type { Field } from './field.ts';
import { verbatim } from './layout.ts';
import type { EnvVar } from './manifest.ts';
import { objectName } from './names.ts';
import { asksForSomething } from './support.ts';

type Backend = RunnerSetup['backend'];

/** Where a `kubernetes` backend keeps its state. No namespace means the pod's. */
export interface StateSecret {
  suffix: string;
  namespace?: string;
}

/** The backend that takes the place of the stack's own, if any, in the controller's order of precedence. */
export function readBackend(spec: Field, name: string, fromController: boolean): Backend {
  if (asksForSomething(spec.get('cloud'))) return cloudBlock(spec.get('cloud'));
  const config = spec.get('backendConfig');
  if (!config.isSet) return fromController ? { secretSuffix: name, inCluster: true, labels: {} } : undefined;
  if (config.get('disable').flag()) return undefined;
  config.only(['disable', 'secretSuffix', 'inClusterConfig', 'customConfiguration', 'configPath', 'labels']);
  return (
    config.get('customConfiguration').optionalText() ?? {
      secretSuffix: objectName(config.get('secretSuffix')),
      inCluster: config.get('inClusterConfig').flag(),
      configPath: config.get('configPath').optionalText(),
      labels: config.get('labels').strings(),
    }
  );
}

/** The state that the pod's own service account must reach, as far as the resource shows it. */
export function stateSecretOf(backend: Backend): StateSecret | undefined {
  if (typeof backend !== 'string') return backend && !backend.configPath ? { suffix: backend.secretSuffix } : undefined;
  const block = outline(`${backend}\n`).blocks.find(
    ({ type, labels }) => type === 'backend' && labels[0] === 'kubernetes',
  );
  const settings = block?.body.attributes;
  const suffix = stringLiteral(settings?.get('secret_suffix'));
  if (!suffix || settings?.has('config_path')) return undefined;
  return { suffix, namespace: stringLiteral(settings?.get('namespace')) ?? 'default' };
}

/** `spec.cloud.token` as the engine's variable for that host. In the block, it would be stored with every plan. */
export function cloudToken(cloud: Field): EnvVar[] {
  const token = cloud.get('token').optionalText();
  if (!token) return [];
  cloud.get('token').warn('is in the Job for all to read. Move it to a Secret, in cliConfigSecretRef.');
  return [{ name: `TF_TOKEN_${hostOf(cloud).replaceAll('-', '__').replaceAll('.', '_')}`, value: verbatim(token) }];
}

function cloudBlock(cloud: Field): string {
  const workspaces = cloud
    .only(['organization', 'workspaces', 'hostname', 'token'])
    .get('workspaces')
    .only(['name', 'tags']);
  const name = workspaces.get('name').optionalText();
  const tags = workspaces
    .get('tags')
    .items()
    .map((tag) => tag.text());
  if (Boolean(name) === tags.length > 0) throw workspaces.fault('needs either a name or tags.');
  return [
    'cloud {',
    `  hostname = ${hclLiteral(hostOf(cloud))}`,
    `  organization = ${hclLiteral(cloud.get('organization').text())}`,
    `  workspaces { ${name ? 'name' : 'tags'} = ${hclLiteral(name ?? tags)} }`,
    '}',
  ].join('\n');
}

/** Terraform's default. OpenTofu has none. */
function hostOf(cloud: Field): string {
  return cloud.get('hostname').optionalText() ?? 'app.terraform.io';
}
