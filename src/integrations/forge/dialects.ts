import type { PullRequest } from './pull-request.ts';

/** What differs between the forges' APIs for comments. */
export interface Dialect {
  /** The path that lists and creates comments. */
  comments: string;
  comment(id: number): string;
  editMethod: 'PATCH' | 'PUT';
  /** The anchor of a comment on the pull request's page, without its id. */
  anchor: string;
  longestBody: number;
  headers: Record<string, string>;
  /** Completes "The token needs ...". */
  permission: string;
}

export function dialectOf({ forge, project, number }: PullRequest): Dialect {
  if (forge === 'gitlab') {
    const notes = `/projects/${encodeURIComponent(project)}/merge_requests/${number}/notes`;
    return {
      comments: notes,
      comment: (id) => `${notes}/${id}`,
      editMethod: 'PUT',
      anchor: '#note_',
      longestBody: 1_000_000,
      headers: {},
      permission: "the scope api; a job's own token cannot write notes",
    };
  }
  const issues = {
    comments: `/repos/${project}/issues/${number}/comments`,
    comment: (id: number) => `/repos/${project}/issues/comments/${id}`,
    editMethod: 'PATCH',
    anchor: '#issuecomment-',
  } as const;
  if (forge === 'gitea')
    return { ...issues, longestBody: 1_000_000, headers: {}, permission: 'the scopes write:issue and read:user' };
  return {
    ...issues,
    longestBody: 65_536,
    headers: { accept: 'application/vnd.github+json', 'x-github-api-version': '2022-11-28' },
    permission: 'the permission "pull-requests: write"; a job for a fork gets a read-only token',
  };
}
