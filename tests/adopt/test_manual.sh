#!/bin/sh
# The man pages are well formed, and agree with the header, --help, the JSON and the metrics.
# shellcheck source=tests/adopt/common.sh
. "$TEST_SOURCE/tests/adopt/common.sh"

need mandoc
install_here
pages=$prefix/share/man

render() {
	(cd "$pages" && mandoc -T ascii -O width=1000 "$1") | sed "s/.$(printf '\b')//g"
}

# section NAME: of a rendered page.
section() {
	sed -n "/^$1\$/,/^[A-Z]/s/^ //p"
}

long_options() {
	grep -Eo -- '^ +(-[A-Za-z], )?--[a-z-]+' | tr -d ' ' | sort
}

# Links are followed from the top folder. Pages of other packages need not be installed.
(cd "$pages" && mandoc -T lint -W style man*/*) 2>&1 |
	grep -Ev 'so is fragile|referenced manual not found' >complaints || :
[ ! -s complaints ] || fail "$(cat complaints)"

sed -En 's/^\.BR ((gpulock|device_)[a-z_\\-]*) \(([0-9])\).*/man\3\/\1.\3/p' "$pages"/man*/* |
	tr -d "\\\\" | sort -u >references
while read -r page; do
	[ -f "$pages/$page" ] || fail "there is a reference to $page, but no such page"
done <references

exported >functions
find "$pages/man3" -type f | sed 's|.*/||; s/\.3$//' | sort >documented
same "the exported functions and the pages" functions documented
${CC:-cc} -E -P "$prefix/include/gpulock.h" | tr -d ' \t\n' | tr ';' '\n' >prototypes
while read -r function; do
	render "man3/$function.3" >page
	section NAME <page | grep -qw "$function" || fail "$function is not in its page's NAME"
	prototype=$(grep -F "$function(" prototypes)
	section SYNOPSIS <page | tr -d ' \n' | grep -qF "$prototype;" ||
		fail "the SYNOPSIS of $function differs from the header"
done <functions
grep -Eo '\bGPULOCK_[A-Z_]{2,}' "$prefix/include/gpulock.h" | sort -u | while read -r constant; do
	grep -rqw "$constant" "$pages/man3" || fail "no page has $constant"
done

render man1/gpulock.1 >overview
subcommands >helped
section COMMANDS <overview | sed -n 's/^ *gpulock-\([a-z]*\)(1)$/\1/p' | sort >listed
same "--help and gpulock(1)" helped listed
# Commands that go together share a page. All take --help, which gpulock(1) has.
for command in "" $(runnable_subcommands); do
	name=gpulock${command:+-$command}
	render "man1/$name.1" >page
	section NAME <page | grep -qw -- "$name" || fail "$name is not in its page's NAME"
	for sharer in $(section NAME <page | sed 's/ - .*//; s/,//g'); do
		subcommand=${sharer#gpulock}
		gpulock ${subcommand:+"${subcommand#-}"} --help
	done | long_options | uniq >in-help
	{
		section OPTIONS <page
		echo ' -h, --help'
	} | long_options | uniq >in-page
	same "the options of 'gpulock $command' and its page" in-help in-page
done
grep -rhEo '"GPULOCK_[A-Z_]+[="]' "$TEST_SOURCE/lib" "$TEST_SOURCE/tools" | tr -d '"=' | sort -u >used
section ENVIRONMENT <overview | grep -Eo 'GPULOCK_[A-Z_]+' | sort -u >explained
same "the variables in the code and in gpulock(1)" used explained

# describes PAGE SECTION SOURCE: the section has every JSON key that the source writes.
describes() {
	render "$1" | section "$2" >page
	sed -En 's/.*[ \t](json|put)_[a-z]+\(out, "([a-z_]+)".*/\2/p' "$TEST_SOURCE/$3" >keys
	[ -s keys ] || fail "found no keys in $3"
	while read -r key; do
		grep -qw "$key" page || fail "$1 lacks the key $key"
	done <keys
}
describes man1/gpulock-status.1 JSON lib/api/status.c
describes man1/gpulock-history.1 JSON tools/history/export.c

grep -Eo '"(device|holder|queue|rdma)_[a-z_]+"' "$TEST_SOURCE/tools/show/metrics.c" |
	sed 's/"/gpulock_/; s/"//' | sort -u >metrics
render man1/gpulock-status.1 | section METRICS | grep -Eo 'gpulock_[a-z_]+' | sort -u >listed
same "the metrics and gpulock-status(1)" metrics listed
