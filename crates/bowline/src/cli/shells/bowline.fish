# Completes bowline's commands and flags, by asking it.
function __bowline_choices
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l choices (bowline complete -- $words[2..-1] "$typed" 2> /dev/null)
    if set -q choices[1]
        printf '%s\n' $choices
    else
        set -l flag (string match --regex -- '^-[^=]*=' "$typed")
        set -l path (string replace --regex -- '^-[^=]*=' '' "$typed")
        printf '%s\n' "$flag"(__fish_complete_path "$path")
    end
end
complete --command bowline --no-files --arguments '(__bowline_choices)'
