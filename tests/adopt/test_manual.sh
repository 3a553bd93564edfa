#!/bin/sh
# The man pages are well formed, and agree with the header and with --help.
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
for command in "" $(runnable_subcommands); do
	gpulock ${command:+"$command"} --help | long_options >in-help
	render "man1/gpulock${command:+-$command}.1" | section OPTIONS | long_options >in-page
	same "the options of 'gpulock $command' and its page" in-help in-page
done
grep -rhEo '"GPULOCK_[A-Z_]+[="]' "$TEST_SOURCE/lib" "$TEST_SOURCE/tools" | tr -d '"=' | sort -u >used
section ENVIRONMENT <overview | grep -Eo 'GPULOCK_[A-Z_]+' | sort -u >explained
same "the variables in the code and in gpulock(1)" used explained
