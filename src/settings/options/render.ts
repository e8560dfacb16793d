import { count, defaulted, matching, oneOf, optional, text, toggle } from '../option.ts';

/** Hooks get TFBATON_PHASE, and what is rendered must not depend on who renders it. */
const flagOnly = { sources: [] } as const;

export const RENDER_OPTIONS = {
  phase: defaulted(oneOf('plan', 'apply', 'run', 'drift'), 'plan', 'what the pod does', flagOnly),
  planRef: optional(text('ref'), 'the plan or set to apply; the default is spec.approvePlan', {
    flag: 'plan',
    ...flagOnly,
  }),
  pods: optional(count, 'how many pods share the set that --plan names; the default is 1', flagOnly),
  schedule: optional(text('cron'), 'when to check for drift', flagOnly),
  revision: optional(
    matching('ref', /^[^\s-]\S*$/, 'a commit, a tag, a branch or a digest'),
    "the commit, tag, branch or digest to fetch, in place of the source's ref",
    flagOnly,
  ),
  fromController: toggle(
    "give the resource tofu-controller's meaning: its backend, variables, account and outputs",
    flagOnly,
  ),
  runnerSetup: optional(text('json'), 'what the pod does around the command; k8s render writes it', flagOnly),
  resource: optional(text('name'), 'render only the Terraform resource of this name', flagOnly),
  image: optional(
    matching('image', /^\S+$/, 'an image name'),
    "the pod's image, in place of runnerPodTemplate's",
    flagOnly,
  ),
};
