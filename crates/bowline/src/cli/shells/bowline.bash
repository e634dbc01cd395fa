# shellcheck shell=bash
# Completes bowline's commands and flags, by asking it.
_bowline() {
    local line=${COMP_LINE:0:COMP_POINT} words choice
    # COMP_WORDS would split -flag=value in three.
    read -ra words <<< "$line"
    [[ $line != *[[:space:]] ]] || words+=("")
    COMPREPLY=()
    while IFS=$'\t' read -r choice _; do
        COMPREPLY+=("${choice#*=}")
    done < <("$1" complete -- "${words[@]:1}" 2> /dev/null)
}
complete -o default -F _bowline bowline
