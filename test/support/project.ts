import { expect } from 'vitest';
import { Sandbox } from './sandbox.ts';

/**
 * A project in `repo/` whose stacks need no provider. `stacks` gives each one's configuration. Each apply of `mark(name)`
 * appends a line to `applies`.
 */
export class ProjectSandbox extends Sandbox {
  project(file, stacks) {
    const backend = 'terraform {\n  backend "local" {}\n}\n';
    const files = Object.entries(stacks).map(([name, text]) => [`repo/${name}/main.tf`, `${backend}${text}\n`]);
    return this.write({
      'repo/tfbaton.yaml': `backendConfig: "path=${this.path('states')}/{name}.tfstate"\n${file}\n`,
      ...Object.fromEntries(files),
    });
  }

  /** A resource that is made anew whenever `value` changes, and then runs `command` too. */
  mark(name, value = '""', command = 'true') {
    const script = `echo ${name} \${${value}} >> ${this.path('applies')}; ${command}`;
    return `resource "terraform_data" "mark" {\n  triggers_replace = ${value}\n  provisioner "local-exec" {\n    command = "${script}"\n  }\n}\n`;
  }

  get applies() {
    return this.exists('applies') ? this.read('applies').trimEnd().split('\n') : [];
  }

  run(args, options) {
    return super.run(args, { cwd: 'repo', ...options });
  }

  /** Expects that exit status, and returns the result with each member's status by name. */
  async set(args, status = 0, options = {}) {
    const { exitCode, stdout, stderr } = await this.run([...args, '--json'], options);
    expect(exitCode, stderr).toBe(status);
    const result = JSON.parse(stdout);
    const byStack = (key) => Object.fromEntries((result.members ?? []).map((member) => [member.stack, member[key]]));
    return { ...result, stderr, statuses: byStack('status'), refs: byStack('ref') };
  }

  async listed(...args) {
    return (await this.json(['stacks', ...args])).map(({ stack }) => stack);
  }
}
