# Reads `gcov --branch-probabilities --branch-counts --stdout`, and prints how many branches were
# taken in each folder. Fails below the targets. Lists the lines that fall short in the file `missed`.
# With `part` set, the input is not the whole library, so there are no totals.

function show(name, hit, all, target) {
	printf "%-16s %5d of %5d branches  %5.1f%%", name, hit, all, all ? 100 * hit / all : 0
	print target ? "  (at least " target "%)" : ""
	if (target && (!all || 100 * hit < target * all))
		failed = 1
}

BEGIN {
	printf "" > missed
}

/^ *-: *0:Source:/ {
	sub(/.*Source:/, "")
	file = folder = $0
	sub(/\/[^\/]*$/, "", folder)
	next
}

/^ *[-#=0-9*]+: *[0-9]+:/ {
	line = $0
	sub(/^[^:]*: */, "", line)
	next
}

# An inline function in a header would count once for each file that uses it.
$1 == "branch" && file ~ /^lib\/.*\.c$/ {
	if (!branches[folder]++)
		folders[++count] = folder
	if ($3 == "taken" && $4 > 0)
		taken[folder]++
	else if (!listed[file, line]++)
		print file ":" line > missed
}

END {
	for (i = 1; i <= count; i++) {
		folder = folders[i]
		show(folder, taken[folder], branches[folder], folder == "lib/policy" ? 100 : 0)
		group = folder ~ /^lib\/(format|policy|lock|queue|wait)$/ ? "locking" : "the rest"
		group_taken[group] += taken[folder]
		group_branches[group] += branches[folder]
	}
	if (part)
		exit failed || !count
	show("locking", group_taken["locking"], group_branches["locking"], 95)
	show("the rest", group_taken["the rest"], group_branches["the rest"], 85)
	exit failed
}
