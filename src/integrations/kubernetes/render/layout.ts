/** The runner's own volumes. Apply restores the workspace where it was planned, so these paths must never change. */
export const OWN = {
  tmp: { name: 'tfbaton-tmp', mountPath: '/tmp' },
  workspace: { name: 'tfbaton-workspace', mountPath: '/workspace' },
  store: { name: 'tfbaton-store', mountPath: '/tfbaton/store' },
  /** It holds a registry's credentials too. */
  git: { name: 'tfbaton-git', mountPath: '/tfbaton/git' },
};

export const RESERVED_PREFIX = 'tfbaton-';
export const CONTAINER = 'tfbaton';
export const CHECKOUT = `${OWN.workspace.mountPath}/source`;
/** A folder of its own, since an existing claim may hold other things. */
export const STORE_FOLDER = `${OWN.store.mountPath}/tfbaton`;
export const TERMINATION_LOG = '/dev/termination-log';
export const PROGRAM = '/usr/local/bin/tfbaton';

/** Keeps Kubernetes from expanding `$(NAME)` and `$$` in an argument or a variable. */
export function verbatim(text: string): string {
  return text.replace(/\$(?=[$(])/g, '$$$$');
}
