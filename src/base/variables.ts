export type Environment = Record<string, string | undefined>;

export function withoutVariables(env: Readonly<Environment>, drop: (name: string) => boolean): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !drop(name)));
}
