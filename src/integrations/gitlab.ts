import type { Counts } from '../review/summary.ts';

/** The merge request's Terraform report. It has three numbers, so a replacement counts as a create and a delete. */
export function gitlabReport({ create, update, replace, delete: deleted }: Counts): Record<string, number> {
  return { create: create + replace, update, delete: deleted + replace };
}
