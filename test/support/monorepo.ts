import { Sandbox } from './sandbox.ts';

/** A sandbox with a git repository in `repo/`, whose stacks keep their states outside it. */
export class Monorepo extends Sandbox {
  constructor(options) {
    super(options);
    this.write({ 'repo/.gitignore': '.terraform\n*.out\n', 'repo/README.md': 'one', 'state/.keep': '' });
  }

  /** Adds a stack. With `state` null, its backend's path is left to --backend-config. */
  addStack(dir, configuration = 'resource "terraform_data" "a" {}', state = dir.replaceAll('/', '-')) {
    const path = state === null ? '' : `path = "${this.path(`state/${state}.tfstate`)}"`;
    const backend = `terraform {\n  backend "local" {\n    ${path}\n    workspace_dir = "${this.path('state')}"\n  }\n}\n`;
    return this.write({ [`repo/${dir}/backend.tf`]: backend, [`repo/${dir}/main.tf`]: configuration });
  }

  /** Writes files of the repository, and commits all of it. */
  change(files = {}) {
    this.write(Object.fromEntries(Object.entries(files).map(([name, content]) => [`repo/${name}`, content])));
    this.commit('repo');
    return this;
  }

  /** The flags that plan one of the environments of a stack whose state is null. */
  environment(name) {
    return ['--var', `env=${name}`, '--backend-config', `path=${this.path(`state/${name}.tfstate`)}`];
  }

  /** A shell command that makes the file `busy`, and ends once `go` exists. */
  get pause() {
    return `touch ${this.path('busy')}; while [ -d ${this.root} -a ! -e ${this.path('go')} ]; do sleep 0.05; done`;
  }

  /** The names of the files and links in a plan's workspace. */
  async stored(ref) {
    const { stdout } = await this.exec('sh', ['-c', 'tfbaton get "$0" workspace | tar -t', ref]);
    return stdout.split('\n').filter((name) => !name.endsWith('/') && !name.includes('.terraform/'));
  }
}

/** A resource that runs a shell command at every apply. */
export function runs(command, name = 'r') {
  return `resource "terraform_data" "${name}" {\n  triggers_replace = timestamp()\n  provisioner "local-exec" { command = ${JSON.stringify(command)} }\n}\n`;
}

export const BY_ENVIRONMENT =
  'variable "env" {}\nresource "terraform_data" "db" { input = var.env }\noutput "env" { value = var.env }\n';
