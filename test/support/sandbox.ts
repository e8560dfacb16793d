import { randomUUID } from 'node:crypto';
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { execa, execaSync } from 'execa';
import { expect, inject, onTestFinished } from 'vitest';
import { MINIO } from '../../scripts/minio.js';
import { OFFLINE, writeEngineConfig } from '../../scripts/tools.js';
import { tools } from './tools.ts';

export const PROJECT = fileURLToPath(new URL('../..', import.meta.url));
export const BIN = join(PROJECT, 'bin', 'tfbaton.js');
export const STORES = ['directory', 's3'];

/** A folder that is removed when the current test ends. */
export function temporaryFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'baton-test-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

export function s3Url(endpoint = inject('s3Endpoint'), prefix = randomUUID()) {
  return `s3://${MINIO.bucket}/${prefix}?endpoint=${endpoint}`;
}

export const S3_CREDENTIALS = {
  TFBATON_S3_ACCESS_KEY_ID: MINIO.accessKeyId,
  TFBATON_S3_SECRET_ACCESS_KEY: MINIO.secretAccessKey,
};

export async function until(condition, what = String(condition)) {
  for (let tries = 0; tries < 6000; tries++) {
    if (await condition()) return;
    await sleep(20);
  }
  throw new Error(`Gave up waiting for ${what}`);
}

/**
 * A private home, store and PATH for one test, in which the built tfbaton runs as a real process. Relative paths start
 * from the sandbox's folder, and so do commands.
 */
export class Sandbox {
  root = temporaryFolder();
  env;

  /** `engine` is the tool that stands on PATH, or null for none. */
  constructor({ engine = 'tofu', store = 'directory', mirrors = ['providers'] } = {}) {
    for (const folder of ['home', 'bin', 'tmp']) mkdirSync(this.path(folder));
    symlinkSync(process.execPath, this.path('bin/node'));
    symlinkSync(BIN, this.path('bin/tfbaton'));
    if (engine) symlinkSync(tools[engine], this.path('bin', engine.replace(/^(old|new)-/, '')));
    this.env = {
      ...OFFLINE,
      PATH: `${this.path('bin')}:/usr/bin:/bin`,
      HOME: this.path('home'),
      TMPDIR: this.path('tmp'),
      // Tests that run side by side may give their stacks the same name.
      TFBATON_ISOLATE_DIR: this.path('tmp'),
      TF_CLI_CONFIG_FILE: writeEngineConfig(
        this.path('home/engine.tfrc'),
        mirrors.map((name) => tools[name] ?? this.path('home')),
      ),
      TFBATON_STORE: store === 's3' ? s3Url() : this.path('store'),
      ...(store === 's3' && S3_CREDENTIALS),
    };
  }

  path(...segments) {
    return resolve(this.root, ...segments);
  }

  /** Writes files by path. One that starts with #! is made executable. */
  write(files) {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(this.path(name)), { recursive: true });
      writeFileSync(this.path(name), content);
      if (String(content).startsWith('#!')) chmodSync(this.path(name), 0o755);
    }
    return this;
  }

  /** Writes a stack in `stack/` whose state, `state/terraform.tfstate`, is outside its workspace. */
  stack(configuration = 'resource "terraform_data" "a" {}', files = {}) {
    mkdirSync(this.path('state'), { recursive: true });
    const backend = `terraform {\n  backend "local" {\n    path = "${this.path('state/terraform.tfstate')}"\n    workspace_dir = "${this.path('state')}"\n  }\n}\n`;
    return this.write({ 'stack/backend.tf': backend, 'stack/main.tf': configuration, ...files });
  }

  /** Copies a folder of the project, such as a fixture or an example. */
  copy(from, to) {
    cpSync(join(PROJECT, from), this.path(to), { recursive: true });
    return this;
  }

  read(name) {
    return readFileSync(this.path(name), 'utf8');
  }

  exists(name) {
    return existsSync(this.path(name));
  }

  remove(name) {
    rmSync(this.path(name), { recursive: true });
  }

  /** The files below a folder, relative to it. */
  files(folder) {
    if (!this.exists(folder)) return [];
    return readdirSync(this.path(folder), { recursive: true })
      .filter((name) => statSync(this.path(folder, name), { throwIfNoEntry: false })?.isFile())
      .sort();
  }

  /** The addresses in the state that `stack` configured. */
  resources(state = 'state/terraform.tfstate') {
    const text = this.exists(state) ? this.read(state) : '';
    return text ? JSON.parse(text).resources.map(({ type, name }) => `${type}.${name}`) : [];
  }

  git(folder, ...args) {
    const identity = [
      '-c',
      'user.name=tests',
      '-c',
      'user.email=tests@example.invalid',
      '-c',
      'init.defaultBranch=main',
    ];
    return execaSync('git', [...identity, ...args], { cwd: this.path(folder), env: this.env, extendEnv: false }).stdout;
  }

  /** Makes the folder a repository if need be, commits all of it, and returns the commit. */
  commit(folder) {
    this.git(folder, 'init', '--quiet');
    this.git(folder, 'add', '--all');
    this.git(folder, 'commit', '--quiet', '--allow-empty', '--message', 'Change');
    return this.git(folder, 'rev-parse', 'HEAD');
  }

  /** Starts any program. It never rejects, and is killed if it outlives the test. */
  exec(program, args, { cwd = '.', env = {}, ...options } = {}) {
    const defaults = {
      extendEnv: false,
      reject: false,
      maxBuffer: 1 << 28,
      ...('input' in options || 'stdio' in options ? {} : { stdin: 'ignore' }),
    };
    const child = execa(program, args, { cwd: this.path(cwd), env: { ...this.env, ...env }, ...defaults, ...options });
    onTestFinished(() => void child.kill('SIGKILL'));
    return child;
  }

  run(args, options) {
    return this.exec(process.execPath, [BIN, ...args], options);
  }

  /** Runs tfbaton, expects success, and returns its standard output. */
  async ok(args, options) {
    const { exitCode, stdout, stderr } = await this.run(args, options);
    expect(exitCode, String(stderr)).toBe(0);
    return stdout;
  }

  async json(args, options) {
    return JSON.parse(await this.ok(withJson(args), options));
  }

  /** Runs tfbaton, expects that exit status and error code with no stack trace, and returns the message. */
  async fails(args, status, code, options) {
    const { exitCode, stdout, stderr } = await this.run(withJson(args), options);
    expect(exitCode, stderr).toBe(status);
    const { error } = JSON.parse(stdout);
    expect(error.code, stderr).toBe(code);
    expect(stderr).not.toMatch(/^\s+at .*:\d+:\d+/m);
    return error.message;
  }

  plan(...args) {
    return this.ok(['plan', 'stack', ...args]);
  }

  async status(ref) {
    return (await this.json(['list'])).find((plan) => plan.ref === ref)?.status;
  }
}

function withJson(args) {
  const dashes = args.includes('--') ? args.indexOf('--') : args.length;
  return args.toSpliced(dashes, 0, '--json');
}
