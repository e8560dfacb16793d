import { expect, test } from 'vitest';
import { modeOf } from '../../../src/operations/plan/provenance.ts';
import { ciJobOf } from '../../../src/runtime/ci.ts';

const ORDINARY = { destroy: false, refreshOnly: false, target: [], replace: [], engineArgs: [] };

test.each([
  [{}, {}, undefined],
  [{ destroy: true, target: ['a.b'] }, {}, ['destroy', 'targeted']],
  [{ engineArgs: ['--refresh-only'] }, {}, ['refresh-only']],
  [{ engineArgs: ['-exclude', 'a.b'] }, {}, ['targeted']],
  [{}, { TF_CLI_ARGS_plan: '-destroy=true' }, ['destroy']],
  [{ engineArgs: ['-destroy=false', '-refresh=false'] }, { TF_CLI_ARGS: '-destroy' }, undefined],
])('the mode of %j with %j is %j', (options, env, mode) => {
  expect(modeOf({ ...ORDINARY, ...options }, env)).toEqual(mode);
});

const ACTIONS = {
  GITHUB_SERVER_URL: 'https://forge.test',
  GITHUB_REPOSITORY: 'o/r',
  GITHUB_RUN_ID: '90',
  GITHUB_RUN_NUMBER: '3',
};

test.each([
  [{}, {}],
  [{ GITHUB_REF: 'refs/tags/v1' }, {}],
  [
    { ...ACTIONS, GITHUB_REF: 'refs/heads/a/b', GITHUB_HEAD_REF: '' },
    { branch: 'a/b', ciRun: 'https://forge.test/o/r/actions/runs/90' },
  ],
  [
    { ...ACTIONS, GITEA_ACTIONS: 'true', GITHUB_REF: 'refs/pull/7/head', GITHUB_HEAD_REF: 'fix' },
    {
      branch: 'fix',
      pullRequest: { number: 7, url: 'https://forge.test/o/r/pulls/7' },
      ciRun: 'https://forge.test/o/r/actions/runs/3',
    },
  ],
  [
    {
      GITLAB_CI: 'true',
      CI_MERGE_REQUEST_IID: '4',
      CI_PROJECT_URL: 'https://forge.test/g/p',
      CI_MERGE_REQUEST_SOURCE_BRANCH_NAME: 'fix',
    },
    { branch: 'fix', pullRequest: { number: 4, url: 'https://forge.test/g/p/-/merge_requests/4' } },
  ],
])('the job of %j', (env, job) => {
  expect(ciJobOf(env)).toEqual(job);
});
