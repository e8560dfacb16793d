import { projectFault } from './project.ts';

/** After a `$`, the braces belong to a shell or to HCL. */
const PLACEHOLDER = /(?<!\$)\{(dir|env|name|root)\}/g;

export type Placeholders = Partial<Record<'dir' | 'env' | 'name' | 'root', string>>;

export function fillIn(text: string, values: Placeholders, place: string): string {
  return text.replace(PLACEHOLDER, (whole, name: keyof Placeholders) => {
    const value = values[name];
    if (value !== undefined) return value;
    throw projectFault(
      place,
      name === 'env'
        ? '{env} is used, but the project has no "environments". Add some.'
        : `${whole} cannot be used here.`,
    );
  });
}

export function hasPlaceholder(text: string): boolean {
  return text.search(PLACEHOLDER) !== -1;
}
