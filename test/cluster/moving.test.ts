import { expect, test } from 'vitest';
import { fromManual } from './manual.ts';
import { cluster, IMAGE, Namespace } from './namespace.ts';

const STACK = `variable "password" {}
resource "terraform_data" "a" { input = var.password }
output "id" { value = terraform_data.a.id }`;

test("a moved resource's first plan is empty, with the pod's own token and only the printed Role", async () => {
  const files = { 'network/main.tf': STACK, 'network/terraform.tfvars': 'password = "changeme"' };
  const namespace = await Namespace.create({ ...files, 'network/backend.tf': '' });
  const { box, name } = namespace;
  namespace.installEngine();
  const backend = `secret_suffix = "network"\n namespace = "${name}"\n config_path = "${cluster.kubeconfig}"`;
  box.write({ 'platform/before/main.tf': `${STACK}\nterraform {\n backend "kubernetes" {\n ${backend}\n }\n}` });
  const id = await namespace.shell(
    'cd before; tofu init >&2; tofu apply -auto-approve -var password=from-a-5ecret >&2; tofu output -raw id',
  );
  await namespace.add(
    { kind: 'ServiceAccount', metadata: { name: 'tf-runner' } },
    { kind: 'Secret', metadata: { name: 'credentials' }, stringData: { password: 'from-a-5ecret' } },
  );
  namespace.describe({
    planConfig: namespace.s3,
    varsFrom: [{ kind: 'Secret', name: 'credentials' }],
    writeOutputsToSecret: { name: 'network-outputs' },
  });

  const command = fromManual('moving.md', '--from-controller --image').replace(/--image \S+/, `--image ${IMAGE}`);
  const [, job] = /(\S+) created$/.exec(await namespace.shell(command));
  const { message: ref } = await namespace.succeeded(job);
  expect(await box.json(['show', ref])).toMatchObject({ hasChanges: false });
  await namespace.succeeded(await namespace.start(`--from-controller --phase apply --plan ${ref}`));
  expect(atob(await namespace.kubectl(['get', 'secret/network-outputs', '-o=jsonpath={.data.id}']))).toBe(id);
});
