#!/bin/sh
# Endless filler keeps the cards busy, and the other jobs hardly wait longer for it.
# shellcheck source=tests/support/common.sh
. "$TEST_SOURCE/tests/support/common.sh"

unset SEED SEEDS LIVE TIMELINE

# replay TRACE: leaves in "rows" the busy time without and with filler, the change in the mean wait
# and the number of filler's runs, for each policy and each proportion of limits.
replay() {
	expect 0 "$TEST_BUILD/tests/schedule/schedule" "$1"
	awk -F'|' '$4 ~ /%/ { print $4 + 0, $5 + 0, $8 + 0, $9 + 0 }' out >rows
	[ "$(wc -l <rows)" -eq 6 ] || fail "no table of filler in: $(cat out)"
}

replay "$TEST_SOURCE/tests/schedule/day.csv"
awk '$1 >= 90 || $2 < 95 || $3 >= 2 { exit 1 }' rows || fail "$(cat out)"

# Seven cards are filled while they are kept for bob. After 100 s, he waits 11 more for them, and
# they count as idle meanwhile: of 8 * 121 card-seconds, 8 * 110 are busy.
printf '0,ann,1,100\n0,bob,8,10\n' >jobs.csv
replay jobs.csv
[ "$(sort -u rows)" = '20.5 90.91 11 7' ] || fail "$(cat out)"
