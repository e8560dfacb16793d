import fc from 'fast-check';
import { expect, test } from 'vitest';
import { byLine } from '../../src/base/lines.ts';
import { cut, cutPoints, SEEDED } from '../support/properties.ts';

test('lines of any length survive any split, in bounded pieces', () => {
  const line = fc.tuple(
    fc.constantFrom('', 'a'),
    fc.constantFrom('x', 'é', '😀'),
    fc.constantFrom(0, 3, 65_536, 70_000),
  );
  const property = fc.property(fc.array(line, { minLength: 1, maxLength: 3 }), cutPoints, (lines, points) => {
    const text = `${lines.map(([start, unit, times]) => start + unit.repeat(times)).join('\n')}.`;
    const render = byLine((piece, partial) => {
      expect(piece.length <= 65_536 && piece.isWellFormed()).toBe(true);
      return partial ? piece : `${piece}\n`;
    });
    let output = '';
    for (const piece of cut(Buffer.from(text), points)) output += render(piece);
    return output + render(undefined) === `${text}\n`;
  });
  fc.assert(property, { ...SEEDED, numRuns: 50 });
});
