/** The outline of an HCL file: its blocks, and the unevaluated text of each attribute. */
export interface Body {
  readonly attributes: ReadonlyMap<string, string>;
  readonly blocks: readonly Block[];
}

export interface Block {
  readonly type: string;
  readonly labels: readonly string[];
  readonly body: Body;
}

const BLANK = /(?:\s+|#.*|\/\/.*|\/\*[\s\S]*?\*\/)*/y;
const COMMENT = /#.*|\/\/.*|\/\*[\s\S]*?\*\//y;
const NAME = /[\p{L}\p{N}_-]+/uy;
const LABEL = /"(?:[^"\\\n]|\\.)*"|[\p{L}\p{N}_-]+/uy;
const HEREDOC = /<<-?([\p{L}\p{N}_-]+)\n(?:[\s\S]*?\n)??[ \t]*\1[ \t]*(?=\n|$)/uy;
const STRING_TEXT = /[^"\\$%\n]+|\\.|\$\$\{|%%\{|[$%](?!\{)/y;

/** Reads as much as makes sense. Reporting syntax errors is left to the engine. */
export function outline(text: string): Body {
  return new Scanner(text).body();
}

class Scanner {
  private at = 0;

  constructor(private readonly text: string) {}

  body(): Body {
    const body = { attributes: new Map<string, string>(), blocks: [] as Block[] };
    for (let name = this.next(NAME); name; name = this.next(NAME)) {
      if (this.next(/=/y)) {
        const start = this.at;
        this.skipExpression('\n');
        body.attributes.set(name, this.text.slice(start, this.at).trim());
        continue;
      }
      const labels: string[] = [];
      for (let label = this.next(LABEL); label; label = this.next(LABEL)) labels.push(label.replace(/^"|"$/g, ''));
      if (!this.next(/\{/y)) break;
      body.blocks.push({ type: name, labels, body: this.body() });
      this.next(/\}/y);
    }
    return body;
  }

  /** Moves to `end`, or to a closing bracket that belongs to what encloses the expression. */
  private skipExpression(end: string): void {
    for (let depth = 0; this.at < this.text.length; ) {
      const char = this.text[this.at] as string;
      if (depth === 0 && (char === end || ')]}'.includes(char))) return;
      if ('#/<'.includes(char) && (this.take(COMMENT) || this.take(HEREDOC))) continue;
      this.at++;
      if (char === '"') this.skipString();
      else if ('([{'.includes(char)) depth++;
      else if (')]}'.includes(char)) depth--;
    }
  }

  private skipString(): void {
    for (;;) {
      while (this.take(STRING_TEXT));
      if (!this.take(/[$%]\{/y)) break;
      this.skipExpression('}');
      this.at++;
    }
    this.take(/"/y);
  }

  private next(pattern: RegExp): string | undefined {
    this.take(BLANK);
    return this.take(pattern);
  }

  private take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.text)?.[0];
    this.at += found?.length ?? 0;
    return found;
  }
}

/** An attribute's text without its comments and the parentheses around it. Use it for simple values only. */
export function bareExpression(expression: string): string {
  const uncommented = expression.replace(/("(?:[^"\\\n]|\\.)*")|#.*|\/\/.*|\/\*[\s\S]*?\*\//g, '$1');
  return uncommented.replace(/^[\s(]+|[\s)]+$/g, '');
}

/** The value of an attribute that is a plain string, with no template in it. */
export function stringLiteral(expression: string | undefined): string | undefined {
  const bare = bareExpression(expression ?? '');
  if (!/^"(?:[^"\\]|\\["\\nrt])*"$/.test(bare) || /[$%]\{/.test(bare)) return undefined;
  return JSON.parse(bare.replace(/\t/g, '\\t'));
}
