import { parseAllDocuments, visit } from 'yaml';
import { exactInteger, Unsupported } from './values.ts';

const TRUE = /^(y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const INTEGER = /^([+-]?)(0[xX][\da-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9]\d*)$/;
const FLOAT = /^[+-]?(\.\d+|\d+(\.\d*)?)([eE][+-]?\d+)?$/;

/**
 * Reads the first document, which is the only one that the kubectl provider applies. Go's reader follows neither version
 * of YAML: `on` is true and `0644` is octal, but dates and `12:30` are strings.
 */
export function parseLikeKubernetes(text: string): unknown {
  const [document] = parseAllDocuments(text.replace(/\r\n?/g, '\n'), {
    schema: 'failsafe',
    merge: true,
    uniqueKeys: false,
    logLevel: 'silent',
  });
  if (!document) return undefined;
  // The parser's own messages quote the text.
  const [error] = document.errors;
  if (error) throw new Unsupported(`its yaml_body cannot be read at line ${error.linePos?.[0].line}`);
  visit(document, {
    Scalar(_key, node) {
      if (node.tag?.endsWith(':binary')) throw new Unsupported('its yaml_body has a !!binary value');
      const isTyped = node.tag ? /:(int|float|bool|null)$/.test(node.tag) : node.type === 'PLAIN';
      if (isTyped && typeof node.value === 'string') node.value = resolve(node.value);
    },
  });
  return document.toJS({ maxAliasCount: -1 });
}

function resolve(text: string): unknown {
  if (/^(~|null|Null|NULL|)$/.test(text)) return null;
  if (TRUE.test(text) || FALSE.test(text)) return TRUE.test(text);
  if (!/^[\d+.-]/.test(text)) return text;
  const bare = text.replaceAll('_', '');
  const [, sign, digits] = INTEGER.exec(bare) ?? [];
  if (digits) return exactInteger((sign === '-' ? -1n : 1n) * BigInt(digits.replace(/^0(?=\d)/, '0o')));
  return FLOAT.test(bare) && Number.isFinite(Number(bare)) ? Number(bare) : text;
}
