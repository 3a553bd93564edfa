# shellcheck shell=bash
# Usage: complete.bash FILE LINE
# Prints what the completion in FILE offers at the end of LINE.
# shellcheck disable=SC1090,SC2034
[[ ! -r /usr/share/bash-completion/bash_completion ]] || . /usr/share/bash-completion/bash_completion
. "$1"
COMP_LINE=$2 COMP_POINT=${#2}
line=${2//=/ = }
[[ $2 != *= ]] || line=${line% }
read -ra COMP_WORDS <<<"$line"
[[ $line != *' ' ]] || COMP_WORDS+=("")
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_gpulock 2>/dev/null
printf '%s\n' "${COMPREPLY[@]}"
