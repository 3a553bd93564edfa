#!/bin/sh
# Both completions offer what --help lists, the devices, the jobs and the wrapped command.
# shellcheck source=tests/adopt/common.sh
. "$TEST_SOURCE/tests/adopt/common.sh"

need bash zsh
install_here
export GPULOCK_DEVICES=left,right

# want LINE: standard input has all that the line's last word can become.
want() {
	echo "$1" >>lines
	sed "s/^/$1|/" >>wanted
}
subcommands | want 'gpulock '
for command in "" $(runnable_subcommands); do
	gpulock ${command:+"$command"} --help | sed -En 's/^ +(-[A-Za-z], )?(--[a-z-]+).*/\2/p' |
		want "gpulock ${command:+$command }--"
done
printf '%s\n' 0 1 left right | want 'gpulock run -d '
echo all | want 'gpulock run --gpus=a'
printf '%s\n' 0 1 left right all | want 'gpulock disable --reason fan '
printf '%s\n' 0 1 left right all | want 'gpulock enable 0 '
echo root | want 'gpulock history --user=roo'
hold -d left
echo "$holders_command" | want 'gpulock cancel --mine '
echo --quiet | want 'gpulock run --label x --gpus=2 -w 3 --q'
echo printenv | want 'gpulock run -g 2 printen'
echo printenv | want 'gpulock run -g 2 -- printen'
sort -o wanted wanted

set --
while IFS= read -r line; do
	set -- "$@" "$line"
	bash "$TEST_SOURCE/tests/adopt/complete.bash" \
		"$prefix/share/bash-completion/completions/gpulock" "$line" | sed "s/^/$line|/"
done <lines >offered
sort -u offered >by-bash
same "--help and bash" wanted by-bash
zsh -f "$TEST_SOURCE/tests/adopt/complete.zsh" "$prefix/share/zsh/site-functions" "$@" |
	sort -u >by-zsh
same "--help and zsh" wanted by-zsh
