# SPDX-License-Identifier: MIT
"""Usage: compare.py BUILD, in the namespaces that `make bench-queues` makes.

Gives the same jobs to gpulock, task-spooler and Slurm. docs/performance.md explains the method.
"""

import os
import select
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import queues
from queues import GPUS

BUILD = Path(sys.argv[1]).resolve()
TOOLS = ("ip", "tsp", "munged", "slurmctld", "slurmd", "sbatch")
QUEUES = {
    "gpulock": lambda: queues.gpulock(BUILD / "gpulock"),
    "task-spooler": queues.task_spooler,
    "Slurm as installed": queues.slurm,
    "Slurm tuned": lambda: queues.slurm(queues.SLURM_TUNING),
}
# In milliseconds. Slurm's timers go by the second, so the lengths cover one evenly.
CHAIN = range(1200, 199, -100)
BATCH = [1000] * 80


class Job(NamedTuple):
    started: float
    ended: float


def run_jobs(command, lengths):
    """Submits all at once, and returns them in the order in which they ran."""
    os.mkfifo("reports")
    clients, jobs = [], []
    with open("reports", "r+b", buffering=0) as reports, open("clients.log", "a") as log:
        for length in lengths:
            job = [BUILD / "tests/compare/job", Path.cwd() / "reports", str(length)]
            clients.append(subprocess.Popen([*command, *job], stdout=log, stderr=log))
        while len(jobs) < len(lengths):
            if not select.select([reports], [], [], 60)[0]:
                raise TimeoutError(f"only {len(jobs)} of {len(lengths)} jobs ran")
            for line in reports.read(65536).splitlines():
                jobs.append(Job(*map(float, line.split())))
    os.unlink("reports")
    if any(client.wait() for client in clients):
        raise RuntimeError("a job failed")
    return sorted(jobs)


def check_overlap(jobs, most):
    for job in jobs:
        if sum(other.started <= job.started < other.ended for other in jobs) > most:
            raise RuntimeError(f"more than {most} jobs ran at once")


def measure(command_for):
    chain = run_jobs(command_for(GPUS), CHAIN)
    check_overlap(chain, 1)
    gaps = [1000 * (after.started - job.ended) for job, after in zip(chain, chain[1:])]
    submitted = time.monotonic()
    batch = run_jobs(command_for(1), BATCH)
    check_overlap(batch, GPUS)
    total = max(job.ended for job in batch) - submitted
    return f"{statistics.median(gaps):.1f}", f"{max(gaps):.1f}", f"{total:.2f}"


def measure_in_scratch(queue):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        os.chdir(scratch)
        os.chmod(".", 0o755)  # munged insists
        try:
            with queue() as command_for:
                return measure(command_for)
        except Exception:
            subprocess.run("tail -n 20 *.log >&2", shell=True)
            raise


def print_row(name, *cells):
    print(f"| {name:18} |", " | ".join(f"{cell:17}" for cell in cells), "|", flush=True)


def main():
    # The caller's own Slurm job, lock or mask must not reach these.
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    os.environ.clear()
    os.environ["PATH"] = path
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        sys.exit(f"no {', '.join(missing)}: install Debian's slurm-wlm, task-spooler and iproute2")
    if os.getpid() != 1:
        sys.exit("this needs namespaces of its own: use 'make bench-queues'")
    socket.sethostname("localhost")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # With 127.0.0.1 alone, getaddrinfo() tells Slurm that there is no IPv4.
    subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)

    print_row("", "gap, median, ms", "gap, worst, ms", f"{len(BATCH)} jobs of 1 s, s")
    print_row("-" * 18, *["-" * 17] * 3)
    for name, queue in QUEUES.items():
        print_row(name, *measure_in_scratch(queue))
    print(f"\nWith no gaps, those jobs would take {sum(BATCH) // GPUS // 1000} s.")
    print(f"{queues.output('slurmd', '-V')}; {queues.output('tsp', '-V').split(' - ')[0]}.")


main()
