import { PUBLIC_PARTS } from '../library/types.ts';
import { flagName } from '../settings/option.ts';
import { optionFor } from '../settings/options.ts';
import { type Command, optionKeys } from './command.ts';

/** Both shells share one function that picks the candidates. Where it has none, they complete file names. */
export function completionScript(shell: 'bash' | 'zsh', commands: readonly Command[]): string {
  return shell === 'bash'
    ? `${candidates(commands)}\n\n${BASH}`
    : `#compdef tfbaton\n${candidates(commands)}\n\n${ZSH}`;
}

const BASH = `_tfbaton() {
  local current=\${COMP_WORDS[COMP_CWORD]} previous=\${COMP_WORDS[COMP_CWORD-1]}
  local found=$(_tfbaton_candidates "\${COMP_WORDS[*]:1:COMP_CWORD-1}" "$previous" "$current" "$COMP_LINE")
  COMPREPLY=($(compgen -W "$found" -- "$current"))
}
complete -o default -F _tfbaton tfbaton`;

const ZSH = `_tfbaton() {
  local found=$(_tfbaton_candidates "\${words[2,CURRENT-1]}" "\${words[CURRENT-1]}" "\${words[CURRENT]}" "$words")
  if [[ -n $found ]]; then compadd -- \${=found}; else _files; fi
}
if [[ \${funcstack[1]} == _tfbaton ]]; then _tfbaton "$@"; else compdef _tfbaton tfbaton; fi`;

/** Asks the store that the line names, or else the usual one. A failure only means that there is nothing to offer. */
const FROM_STORE = `_tfbaton_stored() {
  local store=$(printf '%s\\n' "$3" | sed -n 's/.* --store[= ] *\\([^ ]*\\).*/\\1/p' | tr -d "\\"'")
  TFBATON_JSON=false command tfbaton completion "$1" "$2" \${store:+"--store=$store"} 2> /dev/null
}`;

function candidates(commands: readonly Command[]): string {
  const words = commands.map(({ name }) => name.split(' '));
  const groups = new Set(words.filter((name) => name.length > 1).map(([group]) => group));
  const valueCases = commands.flatMap((command) =>
    optionKeys(command).flatMap((key) => {
      const { choices } = optionFor(key).kind;
      return choices ? [`    --${flagName(key, optionFor(key))}) echo "${choices.join(' ')}"; return ;;`] : [];
    }),
  );
  const flagCases = commands.map((command) => {
    const flags = optionKeys(command).map((key) => `--${flagName(key, optionFor(key))}`);
    return `    "${command.name}"*:-*) echo "${flags.join(' ')} --help --help-all" ;;`;
  });
  const valued = commands.flatMap(optionKeys).filter((key) => optionFor(key).kind.placeholder);
  const takingValues = [...new Set(valued.map((key) => `--${flagName(key, optionFor(key))}`))].join('|');
  const taking = (operand: RegExp): string =>
    commands.flatMap(({ name, operands }) => (operand.test(operands[0] ?? '') ? [`"${name}"*`] : [])).join('|');
  return [
    FROM_STORE,
    '',
    '# Takes the words so far, the previous word, the current one and the whole line.',
    '_tfbaton_candidates() {',
    '  case $2 in',
    ...new Set(valueCases),
    `    --select) tfbaton stacks --no-json 2>/dev/null | awk 'NR > 1 { print $1 }'; return ;;`,
    `    --environment) tfbaton stacks --json 2>/dev/null | grep -o '"environment":"[^"]*' | cut -d '"' -f 4 | sort -u; return ;;`,
    '    --stack) _tfbaton_stored stacks "$3" "$4"; return ;;',
    '    --before) _tfbaton_stored refs "$3" "$4"; return ;;',
    `    ${takingValues}|-o) return ;;`,
    '  esac',
    '  case "$1:$3" in',
    '    :-*) echo "--help --version" ;;',
    `    :*) echo "${[...new Set(words.map(([first]) => first))].join(' ')}" ;;`,
    ...[...groups].map(
      (group) =>
        `    ${group}:*) echo "${words.flatMap(([first, second]) => (first === group ? [second] : [])).join(' ')}" ;;`,
    ),
    ...flagCases,
    '    completion:*) echo "bash zsh" ;;',
    `    "get $2":*) echo "${PUBLIC_PARTS.join(' ')}" ;;`,
    `    ${taking(/ref/)}) _tfbaton_stored refs "$3" "$4" ;;`,
    `    ${taking(/stack/)}) _tfbaton_stored stacks "$3" "$4" ;;`,
    '  esac',
    '}',
  ].join('\n');
}
