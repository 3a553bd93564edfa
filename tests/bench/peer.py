# SPDX-License-Identifier: MIT
"""Python's filelock, with its defaults, as a peer: see peer.h. Its stdout is a socket."""

import os
import struct
from time import monotonic_ns

from filelock import FileLock

SOCKET = 1
BATCH = 50

lock = FileLock("a.filelock")


def answer(*times):
    os.write(SOCKET, struct.pack(f"{len(times)}q", *times))


def time_cycle():
    started = monotonic_ns()
    lock.acquire()
    lock.release()
    return monotonic_ns() - started


unlocked = 0
while order := os.read(SOCKET, 1):
    if order == b"l":
        lock.acquire()
        answer(monotonic_ns())
    elif order == b"u":
        unlocked = monotonic_ns()
        lock.release()
    elif order == b"w":
        answer(unlocked)
    else:
        answer(*[time_cycle() for _ in range(BATCH)])
