import { BatonError } from '../base/errors.ts';
import { readHead, readPieces, realPath, streamIncludes } from '../base/files.ts';
import type { Engine } from './engine.ts';

/** Go writes the main module's name into each program that it builds. */
const MAIN_MODULE = {
  tofu: '\nmod\tgithub.com/opentofu/opentofu\t',
  terraform: '\nmod\tgithub.com/hashicorp/terraform\t',
};

/** The file of the engine's own program. A version manager's shim would be useless on another machine, and is refused. */
export async function programOf(engine: Engine): Promise<string> {
  const { name } = await engine.version();
  const { path } = engine.choice;
  const file = realPath(path);
  if (!readHead(file, 2).startsWith('#!') && (await streamIncludes(readPieces(file), MAIN_MODULE[name]))) return file;
  throw new BatonError(
    'engine-not-storable',
    `--store-engine needs the engine's own program, and ${path} is a wrapper or a version manager's shim. Name the ` +
      `program with --engine, as in --engine "$(mise which ${name})" or "$(asdf which ${name})".`,
  );
}
