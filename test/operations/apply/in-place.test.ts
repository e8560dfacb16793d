import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { logged } from '../../support/gated-sandbox.ts';
import { Monorepo, runs } from '../../support/monorepo.ts';
import { planJson } from '../../support/plan-json.ts';
import { Sandbox, until } from '../../support/sandbox.ts';
import { ENGINES, suite } from '../../support/tools.ts';

for (const engine of ENGINES) {
  suite(`applying in a shared checkout, with ${engine}`, [engine, 'providers'], () => {
    test('only inputs are compared, and other files stay as they are', async () => {
      const box = new Monorepo({ engine });
      box
        .addStack('a', runs(`sh ../tools/deploy.sh > ${box.path('ran')}; ls src`))
        .addStack('b')
        .addStack('c');
      box.change({ 'tools/deploy.sh': 'echo reviewed', 'a/src/app': '', 'b/code.out': 'one' });
      const ref = await box.ok(['plan', 'repo/a']);
      expect((await box.json(['show', ref])).inputs.digest).toBe((await box.json(['inputs', 'repo/a'])).digest);

      box.write({ 'repo/tools/deploy.sh': 'echo edited', 'repo/a/src/added': '' }).remove('repo/a/src/app');
      const { stdout } = await box.run(['apply', ref, '--json']);
      expect(JSON.parse(stdout).error).toMatchObject({
        code: 'workspace-changed',
        files: ['a/src/app', 'tools/deploy.sh', 'a/src/added'],
      });

      box.git('repo', 'checkout', '.');
      box.remove('repo/a/src/added');
      box.remove('repo/c');
      box.write({ 'repo/README.md': 'two', 'repo/b/code.out': 'two', 'repo/a/report.txt': '' });
      const { exitCode, stderr } = await box.run(['apply', ref]);
      expect(exitCode, stderr).toBe(0);
      expect(stderr).toContain('Left README.md and ');
      expect(box.read('ran')).toBe('reviewed\n');
      expect(box.read('repo/README.md') + box.read('repo/b/code.out')).toBe('twotwo');
      expect(box.exists('repo/c')).toBe(false);
    });

    test("a lasting runner gets each plan's inputs exactly, and keeps state files", async () => {
      const box = new Monorepo({ engine });
      box.addStack('s', runs(`find src ../shared -type f | sort | xargs cat > ${box.path('packed')}`));
      const name = Buffer.concat([Buffer.from(`${box.path('repo/s/src')}/caf`), Buffer.of(0xe9)]);
      box.change({ 's/src/app': '1', 's/src/debug/x': 'x', 'shared/old': 'o' });
      writeFileSync(name, 'e');
      const first = await box.ok(['plan', 'repo/s']);
      box.remove('repo/s/src');
      box.remove('repo/shared');
      const second = await box
        .change({ 's/src/app': '2', 's/src/debug': 'd', 'shared/new': 'n' })
        .ok(['plan', 'repo/s']);
      box.remove('repo');

      await box.ok(['apply', first]);
      expect(box.read('packed')).toBe('o1ex');
      box.write({ 'repo/s/errored.tfstate': '{"serial": 1}' }).remove('state/s.tfstate');
      await box.ok(['apply', second]);
      expect(box.read('packed')).toBe('n2d');
      expect(box.exists('repo/s/errored.tfstate')).toBe(true);
    });

    test('a file outside the workspace is named at plan, and checked before the claim', async () => {
      const box = new Monorepo({ engine }).write({ 'build/code.zip': 'reviewed' });
      box
        .addStack(
          's',
          `variable "zip" {}\nresource "local_file" "a" {\n source = var.zip\n filename = "${box.path('uploaded')}"\n}`,
        )
        .change();
      const { stdout: ref, stderr } = await box.run(['plan', 'repo/s', '--var', `zip=${box.path('build/code.zip')}`]);
      expect(stderr).toMatch(/do not travel.*\n.*build\/code\.zip/);
      box.write({ 'build/code.zip': 'another' });
      expect(await box.fails(['apply', ref], 77, 'workspace-changed')).toContain('code.zip (changed)');
      box.remove('build/code.zip');
      expect(await box.fails(['apply', ref], 77, 'workspace-changed')).toContain('code.zip (missing)');
      await box.ok(['apply', ref, '--hook', `pre-apply=printf reviewed > ${box.path('build/code.zip')}`]);
      expect(box.read('uploaded')).toBe('reviewed');
    });

    test('a second run in the folder waits and says for whom, while other stacks go on', async () => {
      const box = new Monorepo({ engine });
      box.addStack('a', runs(box.pause)).addStack('b').change();
      const ref = await box.ok(['plan', 'repo/a']);
      const applying = box.run(['apply', ref]);
      await until(() => box.exists('busy'));
      await box.ok(['run', 'repo/b', '--auto-approve']);
      const holder = `process ${applying.pid} of .* has been applying ${ref}`;
      expect(await box.fails(['plan', 'repo/a', '--lock-timeout', '0'], 69, 'folder-busy')).toMatch(new RegExp(holder));

      // The engine outlives a tfbaton that is killed, and the lock lasts exactly as long.
      applying.kill('SIGKILL');
      await applying;
      const waiting = box.run(['plan', 'repo/a']);
      await logged(waiting, 'Waiting up to');
      box.write({ go: '' });
      expect((await waiting).exitCode).toBe(0);
    });
  });
}

suite('what a plan in a checkout stores', ['tofu', 'providers'], () => {
  test('a module beside the repository travels alone, and a credential never does', async () => {
    const box = new Monorepo().write({ 'modules/m/main.tf': '', 'private.txt': '' });
    box.addStack('s', 'module "m" { source = "../../modules/m" }').change();
    box.write({ 'repo/login.json': '', 'repo/.env': '', 'repo/video.bin': Buffer.alloc(6 << 20) });
    const { stdout: ref, stderr } = await box.run(['plan', 'repo/s'], {
      env: { GOOGLE_APPLICATION_CREDENTIALS: box.path('repo/login.json') },
    });
    expect(await box.stored(ref)).toEqual([
      'modules/m/main.tf',
      ...['.env', '.gitignore', 'README.md', 's/backend.tf', 's/main.tf', 'video.bin'].map((name) => `repo/${name}`),
    ]);
    expect(stderr).toMatch(/Stored the workspace .*: 6\.0 MiB in \d+ files/);
    expect(stderr).toMatch(/look like secrets.*--isolate.*\n {2}- repo\/\.env/);
    expect(stderr).toMatch(/not an input.*--isolate.*\n {2}- repo\/video\.bin/);
    box.remove('repo');
    box.remove('modules');
    await box.ok(['apply', ref]);
  });

  test('.terraformignore can let a tree back in, and a folder without its slash gets a warning', async () => {
    const box = new Monorepo()
      .addStack('infra')
      .change({ 'infra/sql/seed.sql': '', 'infra/cache/x': '', '.terraformignore': '*\n!infra/\ncache' });
    const { stdout: ref, stderr } = await box.run(['plan', 'repo/infra']);
    expect(await box.stored(ref)).toEqual([
      '.terraformignore',
      'infra/backend.tf',
      'infra/cache/x',
      'infra/main.tf',
      'infra/sql/seed.sql',
    ]);
    expect(stderr).toMatch(/without a final slash.*\n {2}- infra\/cache$/m);
  });

  test.for(['git checkout -q draft', 'echo edited > deploy.sh'])(
    '"%s" while the engine plans stores no plan',
    async (command) => {
      const box = new Monorepo().addStack('s', runs('sh deploy.sh')).change({ 's/deploy.sh': 'echo reviewed' });
      box.git('repo', 'checkout', '-qb', 'draft');
      box.change({ 's/deploy.sh': 'echo draft' }).git('repo', 'checkout', '-q', 'main');
      box.write({ engine: `#!/bin/sh\ntofu "$@"; status=$?; [ "$1" != plan ] || ${command}; exit $status` });
      expect(await box.fails(['plan', 'repo/s', '--engine', './engine'], 77, 'workspace-changed')).toContain(
        's/deploy.sh',
      );
      expect(await box.json(['list'])).toEqual([]);
    },
  );

  test('a tracked file that a hook rewrote is not put over a checkout, but a lock file is', async () => {
    const box = new Monorepo()
      .addStack('s', 'resource "random_id" "a" { byte_length = 1 }')
      .change({ 's/version': '1', 's/.terraform.lock.hcl': '' });
    const { stdout: ref, stderr } = await box.run(['plan', 'repo/s', '--hook', 'pre-plan=echo 2 > version']);
    expect(stderr).toMatch(/files that git tracks.*\n {2}- s\/version$/m);
    box.git('repo', 'checkout', '.');
    expect(await box.fails(['apply', ref], 77, 'workspace-changed')).toMatch(/:\n {2}- s\/version$/);
    await box.write({ 'repo/s/version': '2\n' }).ok(['apply', ref]);
  });

  test("a stack that rebuilds a shared module's product waits for an apply that uses it", async () => {
    const box = new Monorepo();
    for (const name of ['a', 'b'])
      box.addStack(name, runs(`${box.pause}; cat ../shared/code.out > ${box.path(`${name}.got`)}`));
    const build = (name) => box.run(['plan', `repo/${name}`, '--hook', `pre-plan=echo ${name} > ../shared/code.out`]);
    box.change({ 'shared/source': '' }).write({ 'repo/shared/code.out': '' });
    const applying = box.ok(['apply', (await build('a')).stdout]);
    await until(() => box.exists('busy'));
    const planning = build('b');
    await logged(planning, 'Waiting up to');
    box.write({ go: '' });
    await Promise.all([applying, planning]);
    expect(box.read('a.got')).toBe('a\n');
  });
});

suite('checks and hooks come from the plan', ['tofu'], () => {
  test('an edited config file lifts nothing, and the carried closing hooks run on the planned files', async () => {
    const box = new Monorepo().addStack('s');
    const hooks = 'hooks: { on-error: ./note.sh on-error, always: ./note.sh always }';
    box.change({
      's/tfbaton.yaml': `requireApproval: true\n${hooks}`,
      's/note.sh': `#!/bin/sh\necho $1 $TFBATON_ERROR >> ${box.path('notes')}`,
    });
    const ref = await box.ok(['plan', 'repo/s']);
    box.write({ 'repo/s/tfbaton.yaml': 'allowChanged: "*"', 'repo/s/note.sh': '#!/bin/sh\nexit 1' }).remove('notes');
    await box.fails(['apply', ref], 77, 'approval-required', { cwd: 'repo/s' });
    expect(box.read('notes')).toBe('on-error approval-required\nalways approval-required\n');
    await box.ok(['approve', ref]);
    await box.fails(['apply', ref], 77, 'workspace-changed', { cwd: 'repo/s' });
  });

  test('a hook that was added to the carried hooks folder does not run', async () => {
    const box = new Monorepo()
      .addStack('s')
      .change({ 's/tfbaton.yaml': 'hooksDir: ../hooks', 'hooks/post-apply': 'true' });
    const ref = await box.ok(['plan', 'repo/s']);
    box.write({ 'repo/hooks/always': `touch ${box.path('ran')}` });
    expect(await box.fails(['apply', ref], 77, 'workspace-changed')).toContain('hooks/always (added)');
    expect(box.exists('ran')).toBe(false);
  });

  test("the current folder's engine is not used for another stack's plan", async () => {
    const box = new Monorepo().addStack('a').addStack('b').change({ 'b/tfbaton.yaml': 'engine: /bin/false' });
    await box.ok(['apply', await box.ok(['plan', 'repo/a'])], { cwd: 'repo/b' });
  });

  test("a hook's tfbaton works on its own stack without waiting, and stores another under its own name", async () => {
    const box = new Monorepo().addStack('a').addStack('b').change({ 'b/tfbaton.yaml': 'stack: b' });
    const store = ['--store', box.env.TFBATON_STORE];
    delete box.env.TFBATON_STORE;
    await box.ok([
      'plan',
      'repo/a',
      '--stack',
      'a',
      ...store,
      '--hook',
      'post-plan=tfbaton plan ../b && tfbaton init && tfbaton approve latest',
    ]);
    expect(await box.json(['list', ...store])).toMatchObject([
      { stack: 'b', approved: false },
      { stack: 'a', approved: true },
    ]);
  });

  test("put's hooks get copies of the user's files", async () => {
    const box = new Sandbox().write({ plan: 'bytes', json: planJson([]) });
    await box.ok([
      'put',
      '--stack',
      'a',
      '--plan',
      'plan',
      '--plan-json',
      'json',
      '--hook',
      'post-plan=rm "$TFBATON_PLAN_FILE" "$TFBATON_PLAN_JSON"',
    ]);
    expect(box.read('plan') + box.read('json')).toBe(`bytes${planJson([])}`);
  });
});
