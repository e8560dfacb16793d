import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { BatonError } from '../../../base/errors.ts';
import { isWithin, lstatIfPresent, realPath } from '../../../base/files.ts';
import type { Environment } from '../../../base/variables.ts';
import { childEnvironment } from '../../../runtime/environment.ts';
import type { Run } from '../../../runtime/run.ts';
import type { Layer } from '../../../settings/settings.ts';
import { backendFileText, backendOverride } from './backend.ts';
import { readData, readSources } from './data.ts';
import type { RunnerSetup } from './setup.ts';
import { namespaceFor } from './setup.ts';
import { gatherVariables, variableFileText } from './variables.ts';

/** The controller's names. Files are read in the order of their names, so these decide what wins over what. */
const BACKEND_FILE = 'backend_override.tf';
const VARIABLE_FILE = 'generated.auto.tfvars.json';
const TEMPLATE_FILE = 'main.tf.tpl';

/** What the command gets beside its own environment and options. */
export interface Additions {
  env: Environment;
  options: Layer;
}

/** Writes the backend, the variables and the mapped files into a freshly fetched stack. Only the backend is stored. */
export async function prepareToPlan(run: Run, setup: RunnerSetup, dir: string): Promise<Additions> {
  if (setup.fromController && lstatIfPresent(join(dir, TEMPLATE_FILE))) {
    throw new BatonError(
      'invalid-resource',
      `The stack has a ${TEMPLATE_FILE}, a Go template that tfbaton does not expand. Commit the main.tf that it gives, and remove it.`,
    );
  }
  if (setup.backend !== undefined) writeInside(dir, BACKEND_FILE, backendOverride(setup.backend, namespaceFor(run)));
  const unstored = await writeMappedFiles(run, setup, dir);
  const variables = await gatherVariables(run, setup);
  if (variables.size > 0) unstored.push(writeInside(dir, VARIABLE_FILE, variableFileText(variables)));
  const settings = await readSources(run, setup.backendFrom);
  const backendConfig =
    settings.size > 0 ? [writeInside(run.scratch.folder, 'from-secrets.tfbackend', backendFileText(settings))] : [];
  const listed = [run.env.TFBATON_CREDENTIAL_FILES ?? [], unstored, backendConfig].flat().join('\n');
  return {
    env: { ...(await cliConfiguration(run, setup)), TFBATON_CREDENTIAL_FILES: listed },
    options: backendConfig.length > 0 ? { backendConfig } : {},
  };
}

/** Supplies again what no plan stores. `planned` are the variables that were set when it was made. */
export async function prepareToApply(run: Run, setup: RunnerSetup, planned: readonly string[]): Promise<Additions> {
  const options: Layer = {};
  const staged = run.scratch.file('mapped');
  // The stack's folder is restored later, and only then can files be added to it.
  if ((await writeMappedFiles(run, setup, staged)).length > 0) {
    options.hooks = [{ phase: 'pre-apply', argv: ['cp', '-R', '-f', `${staged}/.`, '.'], origin: 'spec.fileMappings' }];
  }
  // Apply holds to the planned values. These serve ephemeral variables, and those that a plan is encrypted with.
  const variables = await gatherVariables(run, setup);
  if (variables.size > 0)
    options.varFile = [writeInside(run.scratch.folder, 'resource.tfvars.json', variableFileText(variables, planned))];
  return { env: await cliConfiguration(run, setup), options };
}

/** Returns the files that went into `dir`. */
async function writeMappedFiles(run: Run, { files = [] }: RunnerSetup, dir: string): Promise<string[]> {
  const inStack: string[] = [];
  for (const { name, key, location, path } of files) {
    const content = (await readData(run, { kind: 'Secret', name })).get(key);
    if (!content)
      throw new BatonError(
        'object-not-found',
        `spec.fileMappings names the key ${key}, which the Secret ${name} lacks. Add it.`,
      );
    if (location === 'workspace') inStack.push(writeInside(dir, path, content));
    else writeInside(childEnvironment(run).HOME as string, path, content);
  }
  return inStack;
}

async function cliConfiguration(run: Run, { cliConfig }: RunnerSetup): Promise<Environment> {
  if (!cliConfig) return {};
  const [only, another] = await readData(run, { kind: 'Secret', ...cliConfig });
  if (only?.[0].endsWith('.tfrc') && !another)
    return { TF_CLI_CONFIG_FILE: writeInside(run.scratch.folder, 'cli.tfrc', only[1]) };
  throw new BatonError(
    'invalid-resource',
    `The Secret ${cliConfig.name} of spec.cliConfigSecretRef must have one key, ending in .tfrc.`,
  );
}

/** A link in the fetched source must not lead a Secret elsewhere, such as onto the store's volume. */
function writeInside(folder: string, path: string, content: string | Buffer): string {
  const file = join(realPath(dirname(join(folder, path))), basename(path));
  if (!isWithin(realPath(folder), file)) {
    throw new BatonError(
      'invalid-resource',
      `${path} leads out of ${folder}, perhaps through a link. Choose another path.`,
    );
  }
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  rmSync(file, { force: true });
  writeFileSync(file, content, { mode: 0o600, flag: 'wx' });
  return file;
}
