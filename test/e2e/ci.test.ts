import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { forgeDouble } from '../support/forge-double.ts';
import { Monorepo } from '../support/monorepo.ts';
import { PROJECT, Sandbox } from '../support/sandbox.ts';
import { suite, tools } from '../support/tools.ts';

const read = (path) => readFileSync(join(PROJECT, path), 'utf8');
const variablesIn = (text) =>
  Object.fromEntries(
    text
      .split('\n')
      .filter(Boolean)
      .map((line) => line.split(/=(.*)/, 2)),
  );

/** A repository with a stack in infra/, and an S3 store that only the pipeline's own settings lead to. */
function pipeline(configuration) {
  const box = new Sandbox({ store: 's3' }).stack(configuration);
  box.write({
    'origin/infra/main.tf': box.read('stack/main.tf'),
    'origin/infra/backend.tf': box.read('stack/backend.tf'),
  });
  const sha = box.commit('origin');
  const newMachine = () => box.exec('sh', ['-c', 'rm -rf work && mkdir work']);
  const checkOut = () => box.git('.', 'clone', '--quiet', 'origin', 'work');
  return { box, sha, newMachine, checkOut };
}

/** A project of two stacks, in a repository with a branch that changes one of them. */
async function pullRequest(kind) {
  const box = new Monorepo({ store: 's3' })
    .addStack('a')
    .addStack('b')
    .change({ 'tfbaton.yaml': 'stacks: { a: {}, b: {} }\n' });
  await box.ok(['run', 'repo', '--all', '--auto-approve']);
  const base = box.git('repo', 'rev-parse', 'HEAD');
  box.git('repo', 'checkout', '--quiet', '-b', 'change');
  box.change({ 'a/new.tf': 'resource "terraform_data" "new" {}' });
  const squash = () => {
    box.git('repo', 'checkout', '--quiet', 'main');
    box.git('repo', 'merge', '--squash', 'change');
    box.commit('repo');
  };
  const newMachine = () => box.exec('sh', ['-c', 'rm -rf work && mkdir work']);
  const checkOut = () => box.git('.', 'clone', '--quiet', 'repo', 'work');
  return { box, base, forge: await forgeDouble(kind), squash, newMachine, checkOut };
}

/** Evaluates one of GitHub's expressions. Those of the examples mean the same in JavaScript. */
function evaluate(expression, context) {
  const code = expression.replace(/'[^']*'|\.([\w-]+)/g, (whole, name) => (name ? `?.['${name}']` : whole));
  return runInNewContext(code, { cancelled: () => false, fromJSON: JSON.parse, ...context });
}

const holds = ({ if: condition = 'true' }, context) =>
  Boolean(evaluate(condition.replace(/^\$\{\{|\}\}$/g, ''), context));

function expand(values = {}, context = {}) {
  const lookUp = (_, expression) => evaluate(expression, context) ?? '';
  return Object.fromEntries(
    Object.entries(values).map(([key, text]) => [key, String(text).replace(/\$\{\{(.+?)\}\}/g, lookUp)]),
  );
}

/** Runs the steps of action.yml as GitHub's runner does. */
async function runAction(box, given, env, github = {}) {
  const action = parse(read('action.yml'));
  const inputs = {
    ...expand(Object.fromEntries(Object.entries(action.inputs).map(([name, input]) => [name, input.default])), {
      github,
    }),
    ...given,
  };
  const steps = {};
  let log = '';
  for (const step of action.runs.steps) {
    if (!holds(step, { steps })) continue;
    if (step.uses) return { uses: step.uses };
    box.write({ output: '', summary: '' });
    const runner = {
      GITHUB_ACTIONS: 'true',
      GITHUB_ACTION_PATH: PROJECT,
      GITHUB_OUTPUT: box.path('output'),
      GITHUB_STEP_SUMMARY: box.path('summary'),
    };
    const options = { cwd: 'work', all: true, env: { ...env, ...runner, ...expand(step.env, { inputs }) } };
    const { all, exitCode } = await box.exec('/bin/bash', ['-eo', 'pipefail', '-c', step.run], options);
    log += `${all}\n`;
    if (exitCode !== 0) return { log, exitCode };
    steps[step.id] = { outputs: variablesIn(box.read('output')) };
  }
  const values = Object.fromEntries(Object.entries(action.outputs).map(([name, { value }]) => [name, value]));
  return { log, exitCode: 0, outputs: expand(values, { steps }) };
}

/** Runs the jobs of a workflow that an event starts, each on a new machine, and returns the steps of the last. */
async function runWorkflow({ box, forge, newMachine, checkOut }, file, event_name) {
  const workflow = parse(read(file));
  const { TFBATON_STORE, TFBATON_S3_ACCESS_KEY_ID, TFBATON_S3_SECRET_ACCESS_KEY, ...bare } = box.env;
  const { TFBATON_FORGE_TOKEN: token, ...job } = forge.env;
  const secrets = { PLAN_STORE_KEY_ID: TFBATON_S3_ACCESS_KEY_ID, PLAN_STORE_SECRET: TFBATON_S3_SECRET_ACCESS_KEY };
  const context = {
    vars: { PLAN_STORE: TFBATON_STORE },
    secrets,
    github: { event_name, token },
    runner: { temp: box.path('tmp') },
    needs: {},
  };
  const env = {
    ...job,
    ...(event_name === 'push' && { GITHUB_REF: 'refs/heads/main' }),
    ...expand(workflow.env, context),
  };
  const artifacts = {};
  const runStep = async (step) => {
    const given = expand(step.with, context);
    if (step.uses?.startsWith('actions/checkout')) checkOut();
    if (step.uses?.startsWith('actions/upload')) artifacts[given.name] = box.read(given.path);
    if (step.uses?.startsWith('actions/download'))
      for (const [name, text] of Object.entries(artifacts)) box.write({ [`work/${given.path}/${name}/ref`]: text });
    if (step.uses) return step.uses.includes('tfbaton') ? runAction(box, given, env, context.github) : { exitCode: 0 };
    const runner = { GITHUB_OUTPUT: box.write({ output: '' }).path('output'), RUNNER_TEMP: context.runner.temp };
    const { exitCode } = await box.exec('bash', ['-ec', step.run], {
      cwd: 'work',
      env: { ...runner, ...expand(step.env, context) },
    });
    return { exitCode, outputs: variablesIn(box.read('output')) };
  };
  const whole = box.env;
  box.env = bare;
  for (const [name, { steps, strategy, outputs, ...rest }] of Object.entries(workflow.jobs)) {
    if (!holds(rest, context)) continue;
    for (const [index, matrix] of (strategy
      ? evaluate(strategy.matrix.include.slice(3, -2), context)
      : [{}]
    ).entries()) {
      await newMachine();
      Object.assign(context, { steps: {}, matrix, strategy: { 'job-index': index } });
      for (const step of steps) {
        if (!holds(step, context)) continue;
        const result = await runStep(step);
        expect(result.exitCode, result.log).toBe(0);
        context.steps[step.id] = { ...result, summary: box.exists('summary') && box.read('summary') };
      }
    }
    context.needs[name] = { result: 'success', outputs: expand(outputs, context) };
  }
  box.env = whole;
  return context.steps;
}

suite('GitHub Actions', ['tofu', 'minio', 'actionlint'], () => {
  test('the example and the action pass actionlint', async () => {
    const box = new Sandbox();
    const workflow = read('examples/github/workflow.yml');
    // Only for a local action does actionlint check the inputs and outputs.
    const local = workflow.replaceAll('OWNER/tfbaton@main', './');
    box.write({
      'repo/action.yml': read('action.yml'),
      'repo/.github/workflows/example.yml': workflow,
      'repo/.github/workflows/local.yml': local,
      'repo/.github/workflows/matrix.yml': read('examples/github/matrix.yml').replaceAll('OWNER/tfbaton@main', './'),
    });
    box.commit('repo');
    expect(await box.exec(tools.actionlint, [], { cwd: 'repo' })).toMatchObject({ stdout: '', exitCode: 0 });
  });

  test('a plan job and an apply job with no checkout share nothing but the store', async () => {
    const { box, sha, newMachine, checkOut } = pipeline();
    await newMachine();
    checkOut();
    const planned = await runAction(box, { command: 'plan', dir: 'infra', args: '--max-deletes=5\n' });
    expect(planned.log).toMatch(/^::group::Engine: plan$.*^::endgroup::$/ms);
    expect(box.read('summary')).toMatch(/^### 1 to create.*`terraform_data\.a`/s);
    expect(planned.outputs).toMatchObject({ 'has-changes': 'true', create: '1', delete: '0', status: 'ready' });
    await newMachine();
    const applied = await runAction(box, {
      command: 'apply',
      ref: planned.outputs.ref,
      args: `--expect-commit=${sha}\n--max-age=1d`,
    });
    expect(applied.exitCode, applied.log).toBe(0);
    expect(applied.log).toMatch(/^::group::Engine: apply$.*^::endgroup::$/ms);
    expect(box.resources()).toEqual(['terraform_data.a']);
  });

  test('a runner with no Node gets one', async () => {
    const box = new Sandbox().write({ 'work/.keep': '' });
    expect(await runAction(box, { command: 'plan' }, { PATH: box.path('work') })).toEqual({
      uses: 'actions/setup-node@v4',
    });
  });

  test.each(['workflow', 'matrix'])(
    '%s.yml plans what changed and comments, and the merge applies that',
    async (example) => {
      const pull = await pullRequest('github');
      const { box, forge } = pull;
      if (example === 'matrix') box.change({ 'b/new.tf': 'resource "terraform_data" "other" {}' });
      await runWorkflow(pull, `examples/github/${example}.yml`, 'pull_request');
      expect(forge.comments).toMatchObject([{ body: expect.stringMatching(/Planned.*terraform_data\.new/s) }]);
      expect(forge.comments[0].body.includes('terraform_data.other')).toBe(example === 'matrix');
      const planned = (await box.json(['list'])).filter(({ status }) => status === 'ready');
      pull.squash();
      const { apply } = await runWorkflow(pull, 'examples/github/workflow.yml', 'push');
      expect(apply.outputs.status).toBe('applied');
      for (const { ref } of planned) expect(await box.status(ref)).toBe('applied');
      expect(box.resources('state/a.tfstate')).toContain('terraform_data.new');
      expect(forge.comments).toMatchObject([{ body: expect.stringContaining('Applied') }]);
    },
  );

  test('text from a plan becomes no workflow command and no second output', async () => {
    const evil = '"x\\n::set-output name=ref::evil\\r::error::evil ##[error]evil\\nref=evil"';
    const { box, newMachine, checkOut } = pipeline(
      `resource "terraform_data" "a" {\n for_each = toset([${evil}])\n input = "first\\n::warning::evil\\n"\n provisioner "local-exec" { command = "echo '##[error]evil'" }\n}\noutput "o" { value = ${evil} }`,
    );
    await newMachine();
    checkOut();
    const echo = '--hook=post-plan=tfbaton show --format text; printf "::error::evil\\n::add-mask::kept\\n"';
    const applied = await runAction(box, { command: 'run', dir: 'infra', args: `--auto-approve\n${echo}` });
    expect(Object.keys(variablesIn(box.read('output')))).toEqual(
      Object.keys(applied.outputs).filter((name) => name !== 'stacks'),
    );
    expect(applied.outputs.ref).not.toContain('evil');
    const refused = await runAction(box, { command: 'plan', dir: 'infra', args: '--destroy\n--deny-destroy' });
    const shown = await box.exec('sh', ['-c', 'tfbaton show; tfbaton show --format text; tfbaton output'], {
      cwd: 'work/infra',
      env: { GITHUB_ACTIONS: 'true' },
    });

    const log = [applied.log, refused.log, shown.stdout].join('\n');
    expect(log.match(/evil/g).length).toBeGreaterThan(10);
    expect(log).not.toContain('##[');
    const commands = log.split(/[\r\n]/).flatMap((line) => /^\s*::([^:]*)::/.exec(line)?.[1] ?? []);
    expect([...new Set(commands)].sort()).toEqual(['add-mask', 'endgroup', 'error title=tfbaton', 'group']);
    expect(refused.log).toMatch(/^::error title=tfbaton::The plan is refused\.%0A--deny-destroy/m);
  });
});

suite('GitLab CI', ['tofu', 'minio'], () => {
  test('the example plans what changed and comments, and the merge applies that from another folder', async () => {
    const { box, base, forge, squash } = await pullRequest('gitlab');
    const { plan, apply } = parse(read('examples/gitlab/gitlab-ci.yml'));
    const runJob = async ({ script }, cwd, env) => {
      box.git('.', 'clone', '--quiet', 'repo', cwd);
      const { exitCode, stderr } = await box.exec('sh', ['-ec', script.join('\n')], {
        cwd,
        env: { ...forge.env, CI_PROJECT_DIR: box.path(cwd), ...env },
      });
      expect(exitCode, stderr).toBe(0);
    };
    await runJob(plan, 'work', { CI_MERGE_REQUEST_DIFF_BASE_SHA: base });
    expect(JSON.parse(box.read(`work/${plan.artifacts.reports.terraform}`))).toEqual({
      create: 1,
      update: 0,
      delete: 0,
    });
    expect(forge.comments).toMatchObject([{ body: expect.stringMatching(/Planned.*terraform_data\.new/s) }]);
    box.remove('work');
    squash();
    await runJob(apply, 'elsewhere', { CI_MERGE_REQUEST_IID: '' });
    expect(box.resources('state/a.tfstate')).toEqual(['terraform_data.a', 'terraform_data.new']);
    expect(forge.comments).toMatchObject([{ body: expect.stringContaining('Applied') }]);
  });
});
