import { BatonError } from '../../base/errors.ts';
import { closest, printable } from '../../base/text.ts';
import type { Environment } from '../../base/variables.ts';
import { boolean, duration, type Kind, oneOf, text } from '../../settings/option.ts';

/** What an Application's `plugin.env` may say. The store, its credentials and its secrets are the sidecar's to give. */
const VARIABLES = {
  drive: ['MODE', 'FILE', 'IMAGE', 'WAIT', 'FROM_CONTROLLER'],
  export: ['MODE', 'STACK', 'SKIP_UNSUPPORTED', 'ALLOW_EMPTY'],
};
const PREFIX = 'ARGOCD_ENV_';

export interface Drive {
  mode: 'drive';
  file: string;
  image?: string;
  wait?: number;
  fromController: boolean;
  url: string;
  revision: string;
  path: string;
  namespace?: string;
}

export interface Export {
  mode: 'export';
  stack: string;
  skipUnsupported: boolean;
  allowEmpty: boolean;
}

/** Reads what Argo CD tells a plugin about the application. */
export function readApplication(env: Environment): Drive | Export {
  const given = <T>(name: string, kind: Kind<T, unknown>): T | undefined => {
    const typed = env[PREFIX + name]?.trim();
    const value = typed ? kind.parse(typed, '.') : undefined;
    if (typed && value === undefined) throw fault(`${name} is invalid. It takes ${kind.expects}.`);
    return value;
  };
  const mode = given('MODE', oneOf('drive', 'export')) ?? 'drive';
  checkNames(env, mode);

  if (mode === 'export') {
    const stack = given('STACK', text('name'));
    if (!stack) throw fault('STACK is missing. Name the stack whose last apply is to be shown.');
    const isOn = (name: string): boolean => given(name, boolean) ?? false;
    return { mode, stack, skipUnsupported: isOn('SKIP_UNSUPPORTED'), allowEmpty: isOn('ALLOW_EMPTY') };
  }
  const { ARGOCD_APP_REVISION: revision = '', ARGOCD_APP_SOURCE_REPO_URL: url } = env;
  if (!url || !/^([0-9a-f]{40}|[0-9a-f]{64})$/.test(revision)) {
    throw new BatonError(
      'invalid-application',
      'ARGOCD_APP_SOURCE_REPO_URL and ARGOCD_APP_REVISION do not name a git repository and a commit. This command is ' +
        'for Argo CD to run, for an application whose source is git. Elsewhere, use "tfbaton k8s render".',
    );
  }
  return {
    mode,
    file: given('FILE', text('file')) ?? 'terraform.yaml',
    image: given('IMAGE', text('image')),
    wait: given('WAIT', duration),
    fromController: given('FROM_CONTROLLER', boolean) ?? false,
    url,
    revision,
    path: env.ARGOCD_APP_SOURCE_PATH || '.',
    namespace: env.ARGOCD_APP_NAMESPACE || undefined,
  };
}

/** A setting that went unread could leave an application in the wrong mode, and so prune its objects. */
function checkNames(env: Environment, mode: keyof typeof VARIABLES): void {
  const known = VARIABLES[mode];
  const names = Object.keys(env).flatMap((name) => (name.startsWith(PREFIX) ? name.slice(PREFIX.length) : []));
  const stray = names.find((name) => !known.includes(name));
  if (stray !== undefined) {
    const guess = closest(stray, known);
    const advice = guess ? `Did you mean ${guess}?` : `That takes ${known.join(', ')}.`;
    throw fault(`${printable(stray)} is unknown in ${mode} mode. ${advice}`);
  }
  if (!['', 'null', '[]'].includes(env.ARGOCD_APP_PARAMETERS ?? '')) {
    throw new BatonError(
      'invalid-application',
      'The plugin takes no plugin.parameters. Give its settings in plugin.env.',
    );
  }
}

function fault(problem: string): Error {
  return new BatonError('invalid-application', `In the Application's plugin.env, ${problem}`);
}
