name: tfbaton
description: Plan in one job and apply exactly that plan, once, in another, with OpenTofu or Terraform

inputs:
  command:
    description: plan, apply, run, drift, comment, stacks or combine
    required: true
  dir:
    description: The folder of the stack or the project, for plan, run, drift, stacks and apply with --reviewed
    default: .
  ref:
    description: The plan or set to apply or to comment on, as an earlier step put it out. For combine, several, with spaces between them.
    default: ""
  store:
    description: Where plans are kept, such as s3://bucket/prefix. The default is TFBATON_STORE.
    default: ""
  stack:
    description: The name that plans are kept under. The default derives from the repository and the folder.
    default: ""
  args:
    description: More arguments, one to a line, such as --deny-destroy or --var-file=prod.tfvars
    default: ""
  token:
    description: The token that comment writes with. It needs "pull-requests:write", and no other command gets it.
    default: ${{ github.token }}

outputs:
  ref:
    description: The ref of the plan or the set
    value: ${{ steps.tfbaton.outputs.ref }}
  status:
    description: ready, rejected or applied; for a set also deferred or failed
    value: ${{ steps.tfbaton.outputs.status }}
  has-changes:
    description: true or false
    value: ${{ steps.tfbaton.outputs.has-changes }}
  create:
    description: How many resources the plan creates
    value: ${{ steps.tfbaton.outputs.create }}
  update:
    description: How many it updates
    value: ${{ steps.tfbaton.outputs.update }}
  replace:
    description: How many it replaces
    value: ${{ steps.tfbaton.outputs.replace }}
  delete:
    description: How many it destroys
    value: ${{ steps.tfbaton.outputs.delete }}
  import:
    description: How many it imports
    value: ${{ steps.tfbaton.outputs.import }}
  move:
    description: How many it moves
    value: ${{ steps.tfbaton.outputs.move }}
  forget:
    description: How many it forgets
    value: ${{ steps.tfbaton.outputs.forget }}
  outputs:
    description: How many outputs it changes
    value: ${{ steps.tfbaton.outputs.outputs }}
  stacks:
    description: What the command stacks lists, as JSON for a matrix
    value: ${{ steps.tfbaton.outputs.stacks }}

runs:
  using: composite
  steps:
    # The container of a self-hosted runner has no Node on PATH. Any other keeps the one that it has.
    - name: Look for Node
      id: node
      shell: bash
      run: |
        check='const [major, minor] = process.versions.node.split("."); process.exit(major * 100 + +minor < 2019 ? 1 : 0)'
        { command -v npm && node -e "$check"; } > /dev/null 2>&1 || echo missing=true >> "$GITHUB_OUTPUT"

    - if: steps.node.outputs.missing == 'true'
      uses: actions/setup-node@v4
      with:
        node-version: 22

    - name: Build tfbaton
      shell: bash
      run: '[ -f "$GITHUB_ACTION_PATH/dist/tfbaton.cjs" ] || node "$GITHUB_ACTION_PATH/scripts/prepare.js"'

    # Inputs reach the script as variables, so that none can become part of a command.
    - name: Run tfbaton
      id: tfbaton
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_DIR: ${{ inputs.dir }}
        INPUT_REF: ${{ inputs.ref }}
        INPUT_STORE: ${{ inputs.store }}
        INPUT_STACK: ${{ inputs.stack }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_TOKEN: ${{ inputs.command == 'comment' && inputs.token || '' }}
      run: |
        flags=()
        [ -z "$INPUT_STORE" ] || flags+=(--store "$INPUT_STORE")
        [ -z "$INPUT_STACK" ] || flags+=(--stack "$INPUT_STACK")
        while read -r line; do [ -z "$line" ] || flags+=("$line"); done <<< "$INPUT_ARGS"
        case "$INPUT_COMMAND ${flags[*]} " in
          apply*" --reviewed "*) args=("$INPUT_DIR") ;;
          apply* | comment*) args=("$INPUT_REF") ;;
          combine*) read -ra args <<< "${INPUT_REF//$'\n'/ }" ;;
          *) args=("$INPUT_DIR") ;;
        esac
        args+=("${flags[@]}")
        [ -z "$INPUT_TOKEN" ] || export TFBATON_FORGE_TOKEN="${TFBATON_FORGE_TOKEN:-$INPUT_TOKEN}"
        if [ "$INPUT_COMMAND" = stacks ]; then
          stacks=$(node "$GITHUB_ACTION_PATH/bin/tfbaton.js" stacks --json "${args[@]}")
          echo "stacks=$stacks" >> "$GITHUB_OUTPUT"
          exit
        fi
        # With exec, the signal that cancels the job reaches tfbaton.
        exec node "$GITHUB_ACTION_PATH/bin/tfbaton.js" "$INPUT_COMMAND" "${args[@]}"
