#!/bin/sh
# What `reserve` prints works in each shell, and `release` leaves the environment as it was.
# shellcheck source=tests/support/common.sh
. "$TEST_SOURCE/tests/support/common.sh"

need bash zsh python3
PATH=$TEST_BUILD:$PATH
mkdir "it's \$(here) \"x\""
cd "it's \$(here) \"x\"" || exit
export GPULOCK_DIR=locks GPULOCK_DEVICES=a:24G,b:24G PYTORCH_CUDA_ALLOC_CONF="a:'b c'"

cat >script <<'END'
set -e
shown() { env | grep -v '^_=' | sort; }
before=$(shown)
eval "$(gpulock reserve -d b -t 1m --fraction 1/2 --cap)"
outer=$(shown)
[ "$GPULOCK_IDS $GPULOCK_DIR $CUPY_GPU_MEMORY_LIMIT" = "b $PWD/locks 50.0000%" ]
eval "$(gpulock reserve -t 1m --fraction 1/2 --cap)"
[ "$CUPY_GPU_MEMORY_LIMIT" = 25.0000% ]
eval "$(gpulock release)"
[ "$(shown)" = "$outer" ]
eval "$(gpulock release)"
[ "$(shown)" = "$before" ]

# One that has ended is undone by the next.
eval "$(gpulock reserve -d b -t 1ms -s)"
env -u GPULOCK_TOKEN gpulock run -d b true
eval "$(gpulock reserve -d a -t 1m)"
[ "$GPULOCK_IDS ${TF_FORCE_GPU_ALLOW_GROWTH-unset}" = "a unset" ]
code=0
eval "$(env -u GPULOCK_TOKEN gpulock reserve -n -d a -t 1m)" || code=$?
[ $code = 75 ]
eval "$(gpulock release)"
[ "$(shown)" = "$before" ]

echo finished
eval "$(gpulock reserve -t never)"
echo carried on
END
for shell in sh bash zsh; do
	[ "$($shell script)" = finished ] || fail "in $shell"
done

python3 - <<'END' || fail "in JSON"
import json, os, subprocess

def apply(*words):
    answer = json.loads(subprocess.check_output(["gpulock", *words, "--json"]))
    for name, value in answer["environment"].items():
        os.environ.pop(name) if value is None else os.environ.update({name: value})
    return answer

before = dict(os.environ)
os.kill(apply("reserve", "-t", "1m")["pid"], 0)
assert os.environ["GPULOCK_DIR"] == os.path.abspath("locks")
apply("release")
assert os.environ == before
END
