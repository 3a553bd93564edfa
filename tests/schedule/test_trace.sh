#!/bin/sh
# A trace gives the same figures however a spreadsheet or a scheduler has written it.
# shellcheck source=tests/support/common.sh
. "$TEST_SOURCE/tests/support/common.sh"

# replay STATUS TEXT
replay() {
	printf '%b' "$2" >jobs.csv
	expect "$1" "$TEST_BUILD/tests/schedule/schedule" jobs.csv
}

same() {
	replay 0 "$1"
	cmp out clean || fail "other figures for: $1"
}

replay 0 'submit_s,user,gpus,duration_s\n0,ann,8,600\n60,bob,4,7200\n90,user,8,60\n'
mv out clean
same '0,ann,8,600\n60,bob,4,7200\n90,user,8,60'
same 'GPUs, Duration_s, User, Submit_s\r\n8,600,ann,0\r\n4,7200,bob,60\r\n8,60,user,90\r\n\r\n'
same ',user,name,gpus,submit_s,duration_s,state\n1,ann,"a, ""b""\nc",8,0,600,ok
2,"bob",5" disk,4,60,7200,\n3,user,gpus,8,90,60,x;y\n'
same 'name;submit_s;user;gpus;duration_s\ra,b;0;ann;8;600\r;60;bob;4;7200\r;90;user;8;60\r'

replay 1 'user,gpus,submit_s,minutes\nann,8,0,10\n'
said 'line 1: the headings must include'
replay 1 '0,ann,8,600\n60,bob,4,7200,5\n'
said 'line 2: .* give each a heading'
