import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { APPLICATION } from '../integrations/argocd/plugin.ts';
import { fromYaml, terraform, toYaml } from '../integrations/kubernetes/render/input.ts';
import { Sandbox } from '../support/sandbox.ts';
import { images, runContainer } from './container.ts';

test("the sidecar runs its own plugin.yaml's command as Argo CD's user", async () => {
  const { root, config } = images.argocd;
  expect(config).toMatchObject({ User: '999:999', Entrypoint: ['/var/run/argocd/argocd-cmp-server'] });
  const [{ spec }] = fromYaml(readFileSync(join(root, 'home/argocd/cmp-server/config/plugin.yaml'), 'utf8'));

  // Argo CD's server is not in the image, so the command takes its place.
  images.plugin = { root, config: { ...config, Entrypoint: spec.generate.command } };
  const box = new Sandbox().write({ 'app/terraform.yaml': toYaml(terraform({ approvePlan: 'auto' })) });
  const options = { env: APPLICATION, volumes: { [config.WorkingDir]: 'app' } };
  const { exitCode, stdout, stderr } = await runContainer(box, 'plugin', [], options);
  expect(exitCode, stderr).toBe(0);
  expect(fromYaml(stdout).map(({ kind }) => kind)).toEqual(['Job', 'ConfigMap']);
});
