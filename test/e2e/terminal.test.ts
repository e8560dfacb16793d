import { expect, test } from 'vitest';
import { COMMANDS } from '../../src/cli/commands.ts';
import { Sandbox, until } from '../support/sandbox.ts';
import { suite, tools } from '../support/tools.ts';

/** Runs a shell command in a pseudo-terminal. */
function inTerminal(box, command) {
  const child = box.exec('script', ['--quiet', '--return', '--command', command, '/dev/null'], {
    stdio: 'pipe',
    env: { TERM: 'xterm' },
  });
  let screen = '';
  child.stdout.on('data', (text) => (screen += text));
  return { child, shows: (text) => until(() => screen.includes(text), text) };
}

suite('in a terminal', ['tofu', 'terminal'], () => {
  test.for([
    ['yes', 0, ['terraform_data.a']],
    ['y', 77, []],
  ])('run asks, and the answer %j gives exit %i', async ([answer, status, resources]) => {
    const box = new Sandbox().stack();
    const { child, shows } = inTerminal(box, 'tfbaton run stack --stack app');
    await shows('1 to create. Apply this plan?');
    child.stdin.write(`${answer}\n`);
    const { exitCode, stdout } = await child;
    expect([exitCode, box.resources()]).toEqual([status, resources]);
    expect(stdout).toContain('\x1b[32m+\x1b[0m');
    expect(await box.ok(['show', 'app/latest', '--format', 'text'])).toMatch(/^\P{Cc}*(\n\P{Cc}*)*$/u);
  });

  test("run's question lists what it will destroy", async () => {
    const box = new Sandbox().stack();
    await box.ok(['run', 'stack', '--auto-approve']);
    const { child, shows } = inTerminal(box, 'tfbaton run stack --destroy --no-color');
    await shows('Apply this plan?');
    child.stdin.write('no\n');
    expect((await child).stdout).toMatch(/Destroy \(1\)\s+- terraform_data\.a\s+[^\n]*Apply this plan/);
  });

  test('a long transfer shows a progress line, and binary parts are not printed', async () => {
    const box = new Sandbox().stack();
    box.write({ 'stack/blob': Buffer.alloc(20 << 20) });
    const ref = await box.plan();
    const slowReader = '{ head -c 1; sleep 1; cat; } > /dev/null';
    expect((await inTerminal(box, `tfbaton get ${ref} workspace | ${slowReader}`).child).stdout).toMatch(
      /Fetched [\d.]+ MiB\r/,
    );
    expect(await inTerminal(box, `tfbaton get ${ref} plan`).child).toMatchObject({
      exitCode: 64,
      stdout: expect.stringContaining('-o FILE'),
    });
  });
});

suite('help', [], () => {
  test('every command has help with examples', async () => {
    const box = new Sandbox({ engine: null });
    const overview = await box.ok(['--help']);
    for (const { name } of COMMANDS) {
      expect(overview).toContain(`\n  ${name.split(' ')[0]} `);
      expect(await box.ok([...name.split(' '), '--help'])).toMatch(/--log-format.*Examples:\n.*tfbaton /s);
    }
    expect(await box.ok(['--version'])).toMatch(/^\d+\.\d+\.\d+$/);
  });
});

const COMPLETIONS = [
  ['appl', 'apply'],
  ['apply --require-a', 'apply --require-approval'],
  ['show --format mark', 'show --format markdown'],
  ['get app/latest err', 'get app/latest errored-state'],
  ['plan --var-file uniq', 'plan --var-file unique.tfvars'],
];

for (const [shell, needs, start, setUp] of [
  ['bash', [], () => 'bash --norc', ''],
  ['zsh', ['zsh'], () => `${tools.zsh} -f`, 'autoload -U compinit; compinit -u -D;'],
]) {
  suite(`completion in ${shell}`, ['terminal', ...needs], () => {
    test('the Tab key completes commands, flags, values and files', async () => {
      const box = new Sandbox({ engine: null }).write({ 'unique.tfvars': '' });
      const { child, shows } = inTerminal(box, start());
      child.stdin.write(
        `${setUp} source <(tfbaton completion ${shell}); tfbaton() { echo "got[$*]"; }; echo rea''dy\n`,
      );
      await shows('ready');
      for (const [typed, completed] of COMPLETIONS) {
        child.stdin.write(`tfbaton ${typed}\t\n`);
        await shows(`got[${completed}]`);
      }
      child.stdin.write('exit\n');
      expect((await child).stdout.match(/got\[[a-z]/g)).toHaveLength(COMPLETIONS.length);
    });
  });
}
