import { visit } from 'yaml';
import { LocatedYaml } from '../../../base/located-yaml.ts';
import { typeScalars, UNTYPED } from '../kubectl-yaml.ts';
import { Unsupported } from './values.ts';

/** Reads the first document of a `yaml_body`, which is the only one that the kubectl provider applies. */
export function parseLikeKubernetes(text: string): unknown {
  const yaml = new LocatedYaml(text.replace(/\r\n?/g, '\n'), 'yaml_body', { ...UNTYPED, uniqueKeys: false });
  const [document] = yaml.documents;
  if (!document) return undefined;
  const [error] = document.errors;
  if (error) throw new Unsupported(`its yaml_body cannot be read at line ${yaml.lineOf(error.pos[0])}`);
  visit(document, {
    Scalar(_role, node) {
      if (node.tag?.endsWith(':binary')) throw new Unsupported('its yaml_body has a !!binary value');
    },
  });
  typeScalars(document);
  return document.toJS({ maxAliasCount: -1 });
}
