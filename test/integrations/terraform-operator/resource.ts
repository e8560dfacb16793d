import { randomUUID } from 'node:crypto';
import { copyFileSync, mkdirSync } from 'node:fs';
import { expect } from 'vitest';
import { Sandbox } from '../../support/sandbox.ts';
import { tools } from '../../support/tools.ts';

/** The variables that terraform-operator's controller gives a task's pod. `volume` is where it mounts the claim. */
export function podVariables(task, generation, volume, tmp) {
  return {
    POD_UID: randomUUID(),
    TFO_TASK: task,
    TFO_RESOURCE: 'network',
    TFO_NAMESPACE: 'default',
    TFO_GENERATION: String(generation),
    TFO_ROOT_PATH: volume,
    TFO_GENERATION_PATH: `${volume}/generations/${generation}`,
    TFO_MAIN_MODULE: `${volume}/generations/${generation}/main`,
    TFO_MAIN_MODULE_ADDONS: `${tmp}/main-module-addons`,
    TFO_SSH: `${tmp}/ssh`,
    TFO_TASK_EXEC_INLINE_SOURCE_FILE: 'default-terraform.sh',
    TFO_TASK_EXEC_CONFIGMAP_SOURCE_PATH: `${tmp}/config-map-source`,
    TFO_TASK_EXEC_CONFIGMAP_SOURCE_KEY: '',
    TFO_TASK_EXEC_URL_SOURCE: '',
    TFO_SAVE_OUTPUTS: 'false',
    TFO_OUTPUTS_TO_INCLUDE: '',
    TFO_OUTPUTS_TO_OMIT: '',
  };
}

/** One Terraform resource: its volume, and its task pods as processes of uid 2000. */
export class Resource extends Sandbox {
  generation = 0;
  podEnv = {};

  constructor(engine = 'tofu') {
    super({ engine: null, mirrors: [] });
    // The project's folder may be closed to other users.
    for (const file of ['bin', 'dist']) this.copy(file, `program/${file}`);
    this.remove('bin/tfbaton');
    this.write({ 'bin/tfbaton': `#!/bin/sh\nexec node ${this.path('program/bin/tfbaton.js')} "$@"\n` });
    copyFileSync(tools[engine], this.path('bin', engine));
    Object.assign(this.env, { HOME: this.path('volume'), TFBATON_STORE: undefined });
    this.stack();
    this.write({ 'home/engine.tfrc': 'disable_checkpoint = true\n' });
  }

  /** Does what the setup task does for a new generation. Paths of `files` start from the generation's folder. */
  async setUp(configuration, files = {}) {
    this.generation++;
    const all = { 'main/main.tf': configuration, 'main/backend_override.tf': this.read('stack/backend.tf'), ...files };
    mkdirSync(this.path(this.at('tfvars')), { recursive: true });
    this.write(Object.fromEntries(Object.entries(all).map(([name, content]) => [this.at(name), content])));
    await this.exec('chown', ['-hR', '2000:2000', this.root]);
  }

  at(name) {
    return `volume/generations/${this.generation}/${name}`;
  }

  logs() {
    return this.files(this.at('.')).filter((name) => name.endsWith('.out'));
  }

  /** Starts a task's pod. `script` is its inline script. */
  pod(task, { script, ...env } = {}) {
    const variables = podVariables(task, this.generation, this.path('volume'), this.path('mounts'));
    if (script) {
      variables.TFO_TASK_EXEC_INLINE_SOURCE_FILE = `inline-${task}.sh`;
      this.write({ [`mounts/main-module-addons/inline-${task}.sh`]: script });
    }
    const user = ['--reuid=2000', '--regid=2000', '--clear-groups'];
    return this.exec('setpriv', [...user, 'tfbaton', 'task'], { env: { ...variables, ...this.podEnv, ...env } });
  }

  /** Runs a task, expects that exit status, and returns its log. */
  async task(task, env, status = 0) {
    const { exitCode, stdout, stderr } = await this.pod(task, env);
    expect({ exitCode, stderr }, stdout).toEqual({ exitCode: status, stderr: '' });
    return stdout;
  }

  async statuses() {
    return (await this.json(['list'])).map(({ status }) => status);
  }
}
