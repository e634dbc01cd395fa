#compdef bowline
# Completes bowline's commands and flags, by asking it.
local -a choices
choices=(${(f)"$($words[1] complete -- "${(@)words[2,CURRENT]}" 2> /dev/null)"})
if (( $#choices )); then
    choices=("${(@)choices/$'\t'/:}")
    _describe bowline choices
else
    compset -P '-*='
    _files
fi
