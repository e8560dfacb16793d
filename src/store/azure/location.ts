import type { Environment } from '../../base/variables.ts';
import { parseCloudUrl, prefixOf } from '../cloud/location.ts';
import type { CloudLocation } from '../cloud/store.ts';
import { malformedStoreUrl } from '../location.ts';

export interface AzureLocation extends CloudLocation {
  account: string;
  container: string;
  /** The account's URL, without a final slash. */
  endpoint: string;
}

export function parseAzureLocation(text: URL, env: Readonly<Environment>): AzureLocation {
  const { url, segments, endpoint } = parseCloudUrl(text, env, {
    variablePrefix: 'TFBATON_AZURE_',
    parameters: [],
    credentialVariables: 'TFBATON_AZURE_ACCOUNT_KEY or TFBATON_AZURE_SAS',
  });
  const account = text.host;
  const [container = '', ...below] = segments;
  if (!/^[a-z0-9]+$/.test(account))
    throw malformedStoreUrl('it does not start with the name of a storage account, in lower-case letters and digits');
  if (!/^[a-z0-9$][a-z0-9-]*$/.test(container))
    throw malformedStoreUrl('it names no container, in lower-case letters, digits and dashes');
  return { url, account, container, prefix: prefixOf(below), endpoint: accountUrl(account, endpoint) };
}

/** An emulator, which is reached by address or by a bare name, has the account in its path. */
function accountUrl(account: string, endpoint: string | undefined): string {
  if (!endpoint) return `https://${account}.blob.core.windows.net`;
  const { hostname, pathname } = new URL(endpoint);
  return pathname === '/' && /^([\d.]+|[^.]+)$/.test(hostname) ? `${endpoint}/${account}` : endpoint;
}
