import { describe, expect, test } from 'vitest';
import { API_SERVER_TOOLS } from '../../support/api-server.ts';
import { S3_CREDENTIALS, Sandbox } from '../../support/sandbox.ts';
import { suite, tools } from '../../support/tools.ts';
import { useRestrictedCluster } from '../kubernetes/render/admission.ts';
import { argsOf, fromYaml, podOf, REF, repository, STORAGE, terraform, toYaml } from '../kubernetes/render/input.ts';
import { BACKEND, NODE_NEEDS, Node } from '../kubernetes/render/node.ts';
import { APPLICATION, expectRefusal, generate, runPlugin } from './plugin.ts';

/** A resource that leaves its namespace and path to the application. */
const resource = (spec, metadata) => terraform({ path: undefined, ...spec }, { namespace: undefined, ...metadata });
const app = (...objects) => ({ 'terraform.yaml': toYaml(...objects) });
const AUTO = resource({ approvePlan: 'auto' });
const jobsOf = (yaml) => fromYaml(yaml).filter(({ kind }) => kind === 'Job');
const outline = (yaml) =>
  fromYaml(yaml).map(({ metadata: { name, annotations = {} } }) =>
    [name, annotations['argocd.argoproj.io/sync-wave'], annotations['argocd.argoproj.io/hook']].join(' ').trim(),
  );

describe('drive mode', () => {
  test('only the revision changes the output, and it changes an object that is no hook', async () => {
    const revision = 'ab'.repeat(20);
    const [first, again, next] = await Promise.all(
      [{}, {}, { ARGOCD_APP_REVISION: revision }].map((env) => generate(app(AUTO), env)),
    );
    expect(again).toBe(first);
    expect(outline(next)).toEqual(['network-run 1 Sync', 'network-tfbaton 2']);
    expect(fromYaml(next)[1].data.revision).toBe(revision);
    expect(argsOf(jobsOf(next)[0])).toEqual(expect.arrayContaining(['network', `--git-ref=${revision}`]));
  });

  test('with FROM_CONTROLLER, Roles come before their Jobs, and a resource after its dependency', async () => {
    const network = resource({ approvePlan: 'auto', dependsOn: [{ name: 'dns' }] });
    const dns = { ...AUTO, metadata: { name: 'dns' } };
    const output = await generate(app(network, dns), { ARGOCD_ENV_FROM_CONTROLLER: 'true' });
    expect(outline(output).join(', ')).toBe(
      'dns-tfbaton 0, dns-tfbaton 0, dns-run 1 Sync, dns-tfbaton 2, network-tfbaton 2, network-tfbaton 2, network-run 3 Sync, network-tfbaton 4',
    );
    expect(podOf(jobsOf(output)[0]).serviceAccountName).toBe('tf-runner');
  });

  test("a claim shares its Job's wave, and waves follow the resource's", async () => {
    const planConfig = STORAGE.volumeClaimTemplates;
    const output = await generate(
      app(
        { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'runner' } },
        resource({ planConfig, approvePlan: REF }),
        resource({ planConfig: STORAGE.s3 }, { name: 'dns', annotations: { 'argocd.argoproj.io/sync-wave': '5' } }),
        resource({ planConfig, approvePlan: 'auto', suspend: true }, { name: 'paused' }),
      ),
    );
    expect(outline(output)).toEqual([
      ...['runner', 'plans-network 1', 'network-apply 1 Sync', 'network-plan 2 Sync', 'network-tfbaton 3'],
      ...['dns-plan 6 Sync', 'dns-tfbaton 7', 'paused-tfbaton 1'],
    ]);
  });

  test("takes the Application's settings, and the same repository by another address", async () => {
    const url = 'ssh://git@git.example.com:2222/platform';
    const env = { ARGOCD_ENV_FILE: 'prod.yaml', ARGOCD_ENV_WAIT: '1h', ARGOCD_ENV_IMAGE: 'runner:2' };
    const [job] = jobsOf(await generate({ 'prod.yaml': toYaml(repository({ url }), resource()) }, env));
    const pinned = [`--git-url=${url}`, `--git-ref=${APPLICATION.ARGOCD_APP_REVISION}`];
    expect(argsOf(job)).toEqual(expect.arrayContaining([...pinned, '--wait=3600s']));
    expect(argsOf(job)).not.toContain('--auto-approve');
    expect(podOf(job).containers[0].image).toBe('runner:2');
  });

  test.for([
    ['terraform.yaml does not exist', {}],
    ['has no Terraform resource', app(repository())],
    ['spec.approvePlan is not "auto"', app(resource())],
    ['spec.ref.commit is missing', app(repository({ url: 'https://git.example.com/other' }), AUTO)],
    ['holds credentials', app(AUTO), { ARGOCD_APP_SOURCE_REPO_URL: 'https://a:b@git.example.com/platform' }],
    ['do not name a git repository and a commit', app(AUTO), { ARGOCD_APP_REVISION: 'main' }],
    ["outside the application's folder", {}, { ARGOCD_ENV_FILE: '../other.yaml' }],
    ['Did you mean MODE?', app(AUTO), { ARGOCD_ENV_mode: 'export' }],
    ['MODE is invalid', app(AUTO), { ARGOCD_ENV_MODE: 'exprot' }],
    ['no plugin.parameters', app(AUTO), { ARGOCD_APP_PARAMETERS: '[{"name":"mode","string":"export"}]' }],
  ])('fails and prints nothing: %s', ([message, files, env]) => expectRefusal(runPlugin(files, env), 64, message));
});

suite("drive mode's hooks", NODE_NEEDS, () => {
  test('a sync applies the revision that was generated for, though the branch has moved on', async () => {
    const node = new Node();
    const stack = (value) => ({ 'network/main.tf': `${BACKEND}output "revision" { value = "${value}" }` });
    const { url, commit } = await node.publish(stack('synced'));
    await node.publish(stack('later'));
    const files = app(repository({ url, secretRef: { name: 'platform-git' } }), AUTO);
    const output = await generate(files, { ARGOCD_APP_SOURCE_REPO_URL: url, ARGOCD_APP_REVISION: commit });
    const { exitCode, stderr } = await node.apply(fromYaml(output));
    expect(exitCode, stderr).toBe(0);
    expect(node.outputs()).toEqual({ revision: 'synced' });
  });
});

suite('with a real API server', [...API_SERVER_TOOLS, 'kustomize', 'tofu', 'cluster-providers', 'minio'], () => {
  const { cluster, admit } = useRestrictedCluster();

  test("drive mode's output is admitted", async () => {
    const stored = resource({ planConfig: STORAGE.volumeClaimTemplates, approvePlan: REF }, { name: 'x'.repeat(253) });
    const { stdout } = await admit(await generate(app(AUTO, stored)));
    expect(stdout.match(/^pod\//gm)).toHaveLength(3);
  });

  test('the component adds a sidecar that is admitted beside the repo server', async () => {
    const labels = { app: 'repo-server' };
    const securityContext = {
      runAsNonRoot: true,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
      seccompProfile: { type: 'RuntimeDefault' },
    };
    const pod = {
      containers: [{ name: 'argocd-repo-server', image: 'argocd', securityContext }],
      volumes: ['tmp', 'var-files', 'plugins'].map((name) => ({ name, emptyDir: {} })),
    };
    const box = new Sandbox().copy('images/argocd', 'argocd').write({
      'install.yaml': toYaml({
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        metadata: { name: 'argocd-repo-server' },
        spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
      }),
      'kustomization.yaml': toYaml({
        namespace: 'infra',
        resources: ['install.yaml'],
        components: ['argocd'],
        images: [{ name: 'tfbaton-argocd', newTag: '1' }],
      }),
    });
    const { stdout } = await box.exec(tools.kustomize, ['build', '.'], { reject: true });
    expect(podOf(fromYaml(stdout)[0]).containers).toMatchObject([
      pod.containers[0],
      {
        image: 'tfbaton-argocd:1',
        command: ['/var/run/argocd/argocd-cmp-server'],
        securityContext: { runAsUser: 999 },
      },
    ]);
    await admit(stdout);
  });

  test('export mode prints the last apply, whatever is planned or the repository says', async () => {
    const box = new Sandbox({ store: 's3', mirrors: ['cluster-providers'] }).stack(`
      provider "kubernetes" { config_path = "${cluster.kubeconfig}" }
      variable "colour" {}
      resource "kubernetes_config_map_v1" "shop" {
        metadata {
          name      = "shop"
          namespace = "infra"
        }
        data = { colour = var.colour }
      }
      resource "kubernetes_manifest" "secret" {
        manifest = {
          apiVersion = "v1"
          kind       = "Secret"
          metadata   = { name = "shop", namespace = "infra" }
          data       = { password = base64encode("hunter2") }
        }
      }`);
    const plan = (colour) => box.plan('--stack', 'shop', '--var', `colour=${colour}`);
    const sidecar = { ...S3_CREDENTIALS, TFBATON_STORE: box.env.TFBATON_STORE };
    const env = { ...sidecar, ARGOCD_ENV_MODE: 'export', ARGOCD_ENV_STACK: 'shop' };
    const ref = await plan('blue');
    await expectRefusal(runPlugin({}, env), 66, 'no applied plan');

    await box.ok(['apply', ref]);
    await plan('green');
    const output = await generate({ 'tfbaton.yaml': 'store: ./elsewhere' }, env);
    expect(output).toBe(await box.ok(['k8s', 'export', '--stack', 'shop']));
    expect(fromYaml(output)).toMatchObject([{ kind: 'ConfigMap', data: { colour: 'blue' } }]);

    await expectRefusal(runPlugin({}, { ...env, ARGOCD_ENV_INCLUDE_SECRETS: 'true' }), 64, 'is unknown');
    await expectRefusal(runPlugin({}, { ...env, ARGOCD_ENV_STACK: '' }), 64, 'STACK is missing');
    await expectRefusal(runPlugin({}, { ...env, TFBATON_STORE: '' }), 64, 'TFBATON_STORE');
  });

  test('export mode prints nothing only for an Application that allows it', async () => {
    const box = new Sandbox().stack();
    await box.ok(['run', 'stack', '--stack', 'bare', '--auto-approve']);
    const env = { TFBATON_STORE: box.env.TFBATON_STORE, ARGOCD_ENV_MODE: 'export', ARGOCD_ENV_STACK: 'bare' };
    const refused = await runPlugin({}, { ...env, TFBATON_ALLOW_EMPTY: 'true' });
    expect([refused.failed, refused.stderr]).toEqual([true, expect.stringContaining('prune everything')]);
    expect(await generate({}, { ...env, ARGOCD_ENV_ALLOW_EMPTY: 'true' })).toBe('');
  });
});
