#!/bin/sh
# `gpulock status --prometheus`, as Prometheus reads it.
# shellcheck source=tests/adopt/common.sh
. "$TEST_SOURCE/tests/adopt/common.sh"

need promtool
PATH=$TEST_BUILD:$PATH
export GPULOCK_DEVICES=a:1G,b,c

check() {
	expect 0 gpulock status --prometheus
	promtool check metrics <out || fail "promtool refuses: $(cat out)"
	[ -z "$(sed 's/ [^ ]*$//' out | sort | uniq -d)" ] || fail "a series is there twice: $(cat out)"
}

check
said '^gpulock_queue_length 0$'

label=$(printf 'say "hi"\\n\n\377}')
gpulock disable c >/dev/null
hold -d a --fraction 1/4 --label "$label"
GPULOCK_TOKEN='' gpulock run -d a --fraction 1/4 --label "$label" -- cat gate >/dev/null 9>&- &
until gpulock status --prometheus | grep -q 'holders{device="a".* 2$'; do sleep 0.05; done
gpulock run -q -d a,b -- true 9>&- &
await_waiters 1 $!
check
said '^gpulock_holder_share_ratio\{device="a",index="0",user="[^"]+",label="say \\"hi.*"\} 0.5$'
said '^gpulock_device_waiters\{device="b",index="1"\} 1$'
said '^gpulock_device_disabled\{device="c",index="2"\} 1$'
said '^gpulock_device_memory_total_bytes\{device="a",index="0"\} 1073741824$'
said '^gpulock_queue_oldest_wait_seconds [0-9]+$'
! grep -q '^gpulock_device_load_ratio' out || fail "an unknown load was given a value"
