// Many stacks in one project, beside the bare engine and Terragrunt.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { ensureTool, writeEngineConfig } from '../scripts/tools.js';
import { COMMIT } from './isolation.js';
import { print, printRace, race } from './measure.js';
import { RUNNERS } from './workbench.js';

const SMALL = 'resource "terraform_data" "a" {\n  count = 20\n  input = count.index\n}\n';
const AWS = `provider "aws" {
  region                      = "us-east-1"
  access_key                  = "none"
  secret_key                  = "none"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
}
resource "aws_sqs_queue" "a" {}
`;
const RANDOM = 'resource "random_id" "a" { byte_length = 4 }\n';
const BARE = `ls stacks | xargs -P2 -I{} sh -ec 'cd stacks/{}; tofu init; tofu plan -out=plan; tofu show -json plan > plan.json'`;
const PLAN_ALL = ['plan', '--all', '--concurrency', '2'];

/** A repository of stacks that share one module. */
async function makeProject(bench, folder, count, own = '') {
  const names = Array.from({ length: count }, (_, index) => `s${index}`);
  const files = {
    'tfbaton.yaml': `stacks:\n${names.map((name) => `  ${name}: stacks/${name}\n`).join('')}`,
    'modules/service/main.tf': SMALL,
  };
  for (const name of names) {
    const backend = `terraform {\n  backend "local" { path = "${bench.path(`${name}.tfstate`)}" }\n}\n`;
    files[`stacks/${name}/main.tf`] = `${backend}module "service" { source = "../../modules/service" }\n${own}`;
  }
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(bench.path(folder, name)), { recursive: true });
    writeFileSync(bench.path(folder, name), text);
  }
  await bench.run(COMMIT, { cwd: folder });
}

/** Times a command in a clean checkout, with no memory of an earlier init unless `warm` is set. */
async function fresh(bench, command, { cwd = 'repo', warm = false, env } = {}) {
  await bench.run('git clean -qfdx', { cwd });
  bench.remove('store', 'out', ...(warm ? [] : ['.cache/tfbaton/init']));
  return bench.time(command, { cwd, env });
}

/** Commits one lock file in every stack. */
function lockProviders(bench, options) {
  const copy = 'for to in stacks/s[1-9]*; do cp stacks/s0/.terraform.lock.hcl $to; done';
  return bench.run(`tofu -chdir=stacks/s0 init; rm -r stacks/s0/.terraform; ${copy}; ${COMMIT}`, options);
}

export async function manyStacks(bench) {
  bench.env.TF_CLI_CONFIG_FILE = writeEngineConfig(bench.path('mirror.tfrc'), [ensureTool('providers')]);
  await raceSmallStacks(bench, 'with no provider', '');
  await raceSmallStacks(bench, 'with the random provider', RANDOM);
  await raceOnLargeModule(bench);
}

/** Finding a stack's inputs means reading all of its configuration. */
async function raceOnLargeModule(bench) {
  bench.remove('repo');
  await makeProject(bench, 'repo', 24);
  const variable = (_, index) => `variable "v${index}" {
  description = "What setting ${index} of the service is for, at the length that published modules give it"
  type        = object({ a = string, b = optional(list(string), []) })
  default     = { a = "value-${index}" }
}
`;
  writeFileSync(bench.path('repo/modules/service/variables.tf'), Array.from({ length: 1000 }, variable).join(''));
  await bench.run(COMMIT, { cwd: 'repo' });
  const results = await race(3, {
    engine: () => fresh(bench, BARE),
    ...bench.runners((runner) => fresh(bench, [...runner, ...PLAN_ALL])),
  });
  printRace('planning 24 stacks that share a module of 1,000 variables, two at a time', results);
}

async function raceSmallStacks(bench, title, own) {
  bench.remove('repo', 'units', 'warm');
  for (const cwd of ['repo', 'units']) {
    await makeProject(bench, cwd, 24, own);
    if (own) await lockProviders(bench, { cwd });
  }
  await bench.run(
    `for unit in stacks/*; do echo "terraform { source = \\"../..//$unit\\" }" > $unit/terragrunt.hcl; done; ${COMMIT}`,
    { cwd: 'units' },
  );
  const out = ['--out-dir', bench.path('out/plans'), '--json-out-dir', bench.path('out/json')];
  const terragrunt = [
    ensureTool('terragrunt'),
    'run',
    '--all',
    '--non-interactive',
    '--parallelism',
    '2',
    ...out,
    '--',
    'plan',
  ];
  const warm = { warm: true, env: { XDG_CACHE_HOME: bench.path('warm') } };
  await fresh(bench, [...RUNNERS.script, ...PLAN_ALL], warm);
  const results = await race(5, {
    engine: () => fresh(bench, BARE),
    Terragrunt: () => fresh(bench, terragrunt, { cwd: 'units' }),
    ...bench.runners((runner) => fresh(bench, [...runner, ...PLAN_ALL])),
    "script, with init's inputs unchanged": () => fresh(bench, [...RUNNERS.script, ...PLAN_ALL], warm),
    "script, with Go's default GOGC": () => fresh(bench, [...RUNNERS.script, ...PLAN_ALL], { env: { GOGC: '100' } }),
  });
  printRace(`planning 24 small stacks ${title}, two at a time`, results);
}

/** Nothing is in the states, so the provider makes no request. */
export async function awsStacks(bench) {
  await makeProject(bench, 'repo', 8, AWS);
  const env = {
    TF_CLI_CONFIG_FILE: writeEngineConfig(bench.path('aws.tfrc'), [ensureTool('aws-provider')]),
    TF_PLUGIN_CACHE_DIR: bench.path('plugins'),
    TFBATON_ISOLATE_DIR: bench.path('private'),
    AWS_ENDPOINT_URL: bench.minio.endpoint,
  };
  mkdirSync(env.TF_PLUGIN_CACHE_DIR);
  await lockProviders(bench, { cwd: 'repo', env });
  const results = await race(3, {
    engine: () => fresh(bench, BARE, { env }),
    script: () => fresh(bench, [...RUNNERS.script, ...PLAN_ALL], { env }),
    "script, with init's inputs unchanged": () => fresh(bench, [...RUNNERS.script, ...PLAN_ALL], { env, warm: true }),
  });
  printRace('planning 8 stacks that use the AWS provider, with a plugin cache', results);
  await bench.run("find -L . -type f -size +100M -printf '%i\\n' | sort -u | wc -l > copies");
  print('copies of the provider on disk', readFileSync(bench.path('copies'), 'utf8').trim());
}

export async function changedStacks(bench) {
  const among = async (count) => {
    const cwd = `repo${count}`;
    await makeProject(bench, cwd, count);
    await bench.run('echo >> stacks/s0/main.tf', { cwd });
    return (...flags) =>
      () =>
        bench.time([...RUNNERS.script, 'stacks', '--changed', ...flags], { cwd });
  };
  const [few, many] = [await among(100), await among(1000)];
  printRace(
    'stacks --changed --base',
    await race(5, { '100 stacks': few('--base', 'HEAD'), '1,000': many('--base', 'HEAD') }),
  );
  printRace('stacks --changed, by the store', await race(5, { '100 stacks': few(), '1,000': many() }));
}

export async function stacksMemory(bench) {
  await makeProject(bench, 'repo', 200);
  const { peak } = await bench.run([...RUNNERS.script, 'plan', '--all'], { cwd: 'repo', memory: true });
  print("the runner's peak memory while it plans 200 stacks", `${peak.toFixed(0)} MiB`);
}
