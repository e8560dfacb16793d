import {
  type Document,
  isNode,
  LineCounter,
  type Node,
  type ParseOptions,
  parseAllDocuments,
  type SchemaOptions,
} from 'yaml';

/** A YAML file whose nodes can be traced to their lines, so that every complaint can name one. */
export class LocatedYaml {
  readonly documents: Document.Parsed[];
  private readonly lines = new LineCounter();

  constructor(
    text: string,
    private readonly file: string,
    options: ParseOptions & SchemaOptions = {},
  ) {
    this.documents = [
      ...parseAllDocuments(text, { ...options, lineCounter: this.lines, prettyErrors: false, logLevel: 'error' }),
    ];
  }

  /** The first syntax error. It is named by its kind, because the parser's message can quote a secret. */
  get syntaxError(): { offset: number; kind: string } | undefined {
    const [error] = this.documents.flatMap((document) => document.errors);
    return error && { offset: error.pos[0], kind: error.code.toLowerCase().replaceAll('_', ' ') };
  }

  lineOf(at: Node | number): number {
    return this.lines.linePos(isNode(at) ? (at.range?.[0] ?? 0) : at).line;
  }

  /** `file:line`, for a node or an offset. */
  placeOf(at: Node | number): string {
    return `${this.file}:${this.lineOf(at)}`;
  }
}
