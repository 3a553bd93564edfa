#!/bin/sh
# `gpulock run --lazy` on the real libcuda. There is no NVML, so gpulock finds the cards through
# libcuda too, and must do that without its own hook.
# shellcheck source=tests/driver/common.sh
. "$TEST_SOURCE/tests/driver/common.sh"

# The job starts while its card is taken, and waits in cuInit() without having touched the driver.
hold -d 1
mkfifo started
gpulock run --lazy -d 1 -- sh -c 'echo >started; MOCK_LOG=job.log exec ./cards' >job.out 9>&- &
job=$!
read -r _ <started
await_waiters 1 $job
[ ! -e job.log ] || fail "before the grant: $(cat job.log)"
let_go
wait $job
expect 0 cat job.out job.log
said '^sees GPU-02020202$'
said '^open /dev/nvidia1$'

# A script's mask counts within the job's cards.
expect 0 gpulock run --lazy -d 2,1 ./cards
said '^sees GPU-03030303 GPU-02020202$'
expect 0 gpulock run --lazy -d 1,2 env CUDA_VISIBLE_DEVICES=1 ./cards
said '^sees GPU-03030303$'
expect 125 gpulock run --lazy -d 1,2 env CUDA_VISIBLE_DEVICES=2 ./cards
said 'gets no GPU'

# An empty mask needs no lock, but a second try with another mask does.
hold -d 1
expect 1 gpulock run --lazy -n -d 1 env CUDA_VISIBLE_DEVICES= ./cards
said '^cuInit: error 100$'
expect 75 gpulock run --lazy -n -d 1 env CUDA_VISIBLE_DEVICES= RETRY_MASK=0 ./cards
! grep sees out || fail "the job had a card without the lock"
let_go
expect 0 gpulock run --lazy -d 1 env CUDA_VISIBLE_DEVICES= RETRY_MASK=0 ./cards
said '^sees GPU-02020202$'
