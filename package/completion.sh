# shellcheck shell=bash
# Completion for unspool. The subcommands and options come from its own help.

_unspool() {
  local word=${COMP_WORDS[COMP_CWORD]} words index
  for ((index = 2; index < COMP_CWORD; ++index)); do
    [[ ${COMP_WORDS[index]} == -- ]] || continue
    # The program comes next, and its arguments are not ours.
    COMPREPLY=()
    ((index + 1 != COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
    return
  done
  if ((COMP_CWORD == 1)); then
    words="--help --version $("$1" --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]*\) .*/\1/p')"
  elif [[ $word == -* ]]; then
    words=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  \(-[^ ]*\).*/\1/p' | tr , ' ')
  fi
  mapfile -t COMPREPLY < <(compgen -W "${words:-}" -- "$word")
}

complete -o default -F _unspool unspool
