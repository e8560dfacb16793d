import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { PROJECT, Sandbox } from '../../support/sandbox.ts';
import { fromYaml } from '../kubernetes/render/input.ts';

const [{ spec }] = fromYaml(readFileSync(join(PROJECT, 'images/argocd/plugin.yaml'), 'utf8'));

export const APPLICATION = {
  ARGOCD_APP_NAME: 'network',
  ARGOCD_APP_NAMESPACE: 'infra',
  ARGOCD_APP_REVISION: 'c0ffee12'.repeat(5),
  ARGOCD_APP_SOURCE_REPO_URL: 'https://git.example.com/platform.git',
  ARGOCD_APP_SOURCE_PATH: 'network',
  ARGOCD_APP_SOURCE_TARGET_REVISION: 'HEAD',
  ARGOCD_APP_PARAMETERS: 'null',
};

/** Runs the command of plugin.yaml as Argo CD does, in a folder of these files. There is no engine, git or shell. */
export function runPlugin(files, env = {}) {
  const box = new Sandbox({ engine: null }).write({ 'app/.keep': '' });
  for (const [name, text] of Object.entries(files)) box.write({ [`app/${name}`]: text });
  const [program, ...args] = [...spec.generate.command, ...(spec.generate.args ?? [])];
  const sidecar = { PATH: box.path('bin'), HOME: undefined, TFBATON_STORE: undefined };
  return box.exec(program, args, { cwd: 'app', env: { ...sidecar, ...APPLICATION, ...env } });
}

export async function generate(files, env) {
  const { exitCode, stdout, stderr } = await runPlugin(files, env);
  expect(exitCode, stderr).toBe(0);
  return stdout;
}

/** Argo CD takes empty output with exit 0 for an application with no objects, so the status is what counts. */
export async function expectRefusal(running, status, message) {
  const { exitCode, stdout, stderr } = await running;
  expect({ exitCode, stdout, stderr }).toEqual({
    exitCode: status,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
}
