#!/bin/sh
# Every way to shorten a released option keeps its meaning, whatever options are added.
# shellcheck source=tests/support/common.sh
. "$TEST_SOURCE/tests/support/common.sh"

export GPULOCK_DEVICES=a:24G,b:24G

# spellings SHORTEST FULL
spellings() {
	word=$2
	while [ ${#word} -ge ${#1} ]; do
		echo "--$word"
		word=${word%?}
	done
}

# means COMMAND SHORTEST FULL PATTERN [ARGUMENT...]: what is printed shows which option it was.
means() {
	command=$1 pattern=$4
	spellings "$2" "$3" >words
	echo "$1 $3" >>tried
	shift 4
	while read -r word; do
		gpulock "$command" "$word" "$@" >out 2>&1 </dev/null || :
		said "$pattern"
	done <words
}

# check BUILD
check() {
	PATH=$1:$PATH
	means run d device '^b$' b printenv GPULOCK_IDS
	means run g gpus '^a,b$' 2 printenv GPULOCK_IDS
	means run na name '^@x:' x printenv GPULOCK_TOKEN
	means run idle idle 'and --idle cannot' --name x true
	means run idle- idle-mem '^gpulock: --idle-mem:' junk true
	means run sh shared '^gpulock: --shared and' --mem 1G true
	means run f fraction '^gpulock: --fraction:' junk true
	means run m mem '^gpulock: --mem:' junk true
	means run no nonblock '^gpulock: --nonblock and' -w 1 true
	means run w wait '^gpulock: --wait:' junk true
	means run c conflict-exit-code 'needs an exit code' junk true
	means run l label '"label": "x"' x gpulock status --json
	means run u uuid '^a$' printenv CUDA_VISIBLE_DEVICES
	means run sk skip-no-gpu 'skipped' -g 3 true
	echo run quiet >>tried
	for word in $(spellings q quiet); do
		expect 77 gpulock run "$word" --skip-no-gpu -g 3 true
		[ ! -s out ] || fail "$word was not quiet: $(cat out)"
	done
	means probe g gpus 'needs 3' 3
	means probe j json '^\{"version"'
	means status j json '^\{"version"'
	for command in run probe status reap doctor; do
		means $command h help "^Usage: gpulock $command"
	done
	if [ -e "$1/gpulock-top" ]; then
		means top h help '^Usage: gpulock top'
		means top i interval 'junk' junk
	fi
}

# The release itself shows that the list is right, and that it leaves out no option.
if [ -e "${OLD_RELEASE-}" ]; then
	check "$OLD_RELEASE/build"
	for command in run probe status reap doctor; do
		for option in $(gpulock $command --help | sed -En 's/^ +(-., )?--([a-z-]+).*/\2/p'); do
			grep -qx "$command $option" tried || fail "$command --$option is not listed here"
		done
	done
fi
check "$TEST_BUILD"
