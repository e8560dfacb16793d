import { type Document, visit } from 'yaml';
import { exactInteger } from './export/values.ts';

const TRUE = /^(y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const INTEGER = /^([+-]?)(0[xX][\da-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9]\d*)$/;
const FLOAT = /^[+-]?(\.\d+|\d+(\.\d*)?)([eE][+-]?\d+)?$/;

/** The parser's options that leave every scalar a string, for `typeScalars` to decide. */
export const UNTYPED = { schema: 'failsafe', merge: true } as const;

/**
 * Gives scalars the types that kubectl gives them. Go's reader follows neither version of YAML: `on` is true and `0644`
 * is octal, but dates and `12:30` are strings. Whatever `staysText` accepts is left as it was typed.
 */
export function typeScalars(document: Document, staysText?: (text: string, isKey: boolean) => boolean): void {
  visit(document, {
    Scalar(role, node) {
      const isTyped = node.tag ? /:(int|float|bool|null)$/.test(node.tag) : node.type === 'PLAIN';
      if (!isTyped || typeof node.value !== 'string' || staysText?.(node.value, role === 'key')) return;
      node.value = typedValue(node.value);
    },
  });
}

function typedValue(text: string): unknown {
  if (/^(~|null|Null|NULL|)$/.test(text)) return null;
  if (TRUE.test(text) || FALSE.test(text)) return TRUE.test(text);
  if (!/^[\d+.-]/.test(text)) return text;
  const bare = text.replaceAll('_', '');
  const [, sign, digits] = INTEGER.exec(bare) ?? [];
  if (digits) return exactInteger((sign === '-' ? -1n : 1n) * BigInt(digits.replace(/^0(?=\d)/, '0o')));
  return FLOAT.test(bare) && Number.isFinite(Number(bare)) ? Number(bare) : text;
}
