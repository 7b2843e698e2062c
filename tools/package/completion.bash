# shellcheck shell=bash
# Completion for prorata. Commands and flags come from its --help, so they cannot fall behind.

_prorata_nodes() {
  local file=${PRORATA_CLUSTER-} i
  for ((i = 2; i < ${#COMP_WORDS[@]} - 1; i++)); do
    [[ ${COMP_WORDS[i]} != -c && ${COMP_WORDS[i]} != --cluster ]] || file=${COMP_WORDS[i + 1]}
  done
  # The table's rows, between its heading and the first empty line.
  "$1" check -c "$file" 2>/dev/null | sed -n '1d; /^$/q; s/  .*//p'
}

# Not compgen -W, which would expand the words, and so run what a node's name contains.
_prorata_offer() {
  local word
  while IFS= read -r word; do
    [[ $word != "$1"* ]] || COMPREPLY+=("$(printf %q "$word")")
  done
}

_prorata() {
  local program=$1 current=$2 previous=$3
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    _prorata_offer "$current" < <("$program" --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p')
  elif [[ $previous == --node ]]; then
    _prorata_offer "$current" < <(_prorata_nodes "$program")
  elif [[ $current == -* ]]; then
    _prorata_offer "$current" < <("$program" "${COMP_WORDS[1]}" --help | sed -n 's/^  \(-.,\)\?\(--[a-z-]*\).*/\2/p')
  fi
}

complete -o default -F _prorata prorata
