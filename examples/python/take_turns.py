# SPDX-License-Identifier: MIT
"""Fills most of GPU 0. Start several copies at once, and none runs out of memory.

python3 take_turns.py & python3 take_turns.py
"""

import sys

from workload import fill

import gpulock

found = gpulock.probe()
if not found:
    print(found.message, file=sys.stderr)
    sys.exit(77 if found.skip else 1)

with gpulock.device_lock(0, label="take_turns.py") as lock:
    print(f"filled {fill(0, 0.6) >> 20} MiB of {lock.ids[0]}")
