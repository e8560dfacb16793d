import { StringDecoder } from 'node:string_decoder';

/** Turns a child's bytes into log output. It is called with undefined at the end. */
export type Render = (bytes: Buffer | undefined) => Buffer | string;

const LONGEST_LINE = 1 << 16;

/** Renders line by line. A longer line than 65,536 characters comes in pieces, all but the last marked `partial`. */
export function byLine(format: (line: string, partial: boolean) => string): Render {
  const decoder = new StringDecoder();
  let pending = '';
  return (bytes) => {
    const lines = (pending + (bytes ? decoder.write(bytes) : decoder.end())).split('\n');
    if (!bytes && lines.at(-1) !== '') lines.push('');
    let output = '';
    for (const [index, whole] of lines.entries()) {
      let line = whole;
      while (line.length > LONGEST_LINE) {
        const splitsPair = (line.charCodeAt(LONGEST_LINE) & 0xfc00) === 0xdc00;
        const cut = splitsPair ? LONGEST_LINE - 1 : LONGEST_LINE;
        output += format(line.slice(0, cut), true);
        line = line.slice(cut);
      }
      if (index === lines.length - 1) pending = line;
      else output += format(line, false);
    }
    return output;
  };
}
