/** Beyond this many comparisons, lists are matched by position. */
const MOST_CELLS = 1 << 20;

/** An index in each list. One is absent for an element that was added or removed. */
export type Pair = [before: number | undefined, after: number | undefined];

/** Pairs up the elements that differ between two lists, so that an insertion does not make all after it differ. */
export function differingPairs(first: string[], second: string[]): Pair[] {
  let [start, firstEnd, secondEnd] = [0, first.length, second.length];
  while (start < firstEnd && start < secondEnd && first[start] === second[start]) start++;
  while (start < firstEnd && start < secondEnd && first[firstEnd - 1] === second[secondEnd - 1]) {
    firstEnd--;
    secondEnd--;
  }
  const [a, b] = [first.slice(start, firstEnd), second.slice(start, secondEnd)];
  const pairs: Pair[] = [];
  let [from, to] = [0, 0];
  for (const [nextFrom, nextTo] of [...commonElements(a, b), [a.length, b.length] as const]) {
    while (from < nextFrom || to < nextTo)
      pairs.push([from < nextFrom ? start + from++ : undefined, to < nextTo ? start + to++ : undefined]);
    from++;
    to++;
  }
  return pairs;
}

/** The indexes of a longest common subsequence. */
function commonElements(a: string[], b: string[]): (readonly [number, number])[] {
  if (a.length === 0 || b.length === 0) return [];
  if (a.length * b.length > MOST_CELLS) return a.flatMap((item, at) => (item === b[at] ? [[at, at] as const] : []));
  const width = b.length + 1;
  const lengths = new Uint16Array((a.length + 1) * width);
  const at = (row: number, column: number): number => lengths[row * width + column] as number;
  for (let row = a.length - 1; row >= 0; row--) {
    for (let column = b.length - 1; column >= 0; column--)
      lengths[row * width + column] =
        a[row] === b[column] ? at(row + 1, column + 1) + 1 : Math.max(at(row + 1, column), at(row, column + 1));
  }
  const common: [number, number][] = [];
  for (let [row, column] = [0, 0]; row < a.length && column < b.length; ) {
    if (a[row] === b[column]) common.push([row++, column++]);
    else if (at(row + 1, column) >= at(row, column + 1)) row++;
    else column++;
  }
  return common;
}
