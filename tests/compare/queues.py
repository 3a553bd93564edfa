# SPDX-License-Identifier: MIT
"""The queues that are compared. Each sets itself up in the working folder, with eight GPUs.

Each is a context manager, and gives a function from a number of GPUs to the start of a command.
"""

import os
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

GPUS = 8

# Debian's slurm.conf.simple, with private paths and with GPUs. The node is declared, not measured.
SLURM_CONF = """
ClusterName=cluster
SlurmctldHost=localhost
ProctrackType=proctrack/linuxproc
ReturnToService=2
TaskPlugin=task/none
SchedulerType=sched/backfill
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmUser=root
AuthInfo=socket={here}/munge.socket
SlurmctldPidFile={here}/slurmctld.pid
SlurmdPidFile={here}/slurmd.pid
SlurmctldLogFile={here}/slurmctld.log
SlurmdLogFile={here}/slurmd.log
SlurmdSpoolDir={here}/spool
StateSaveLocation={here}/state
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=localhost CPUs=16 RealMemory=64000 Gres=gpu:{gpus}
PartitionName=debug Nodes=ALL Default=YES MaxTime=INFINITE State=UP
"""

# Every delay in scheduling at its least, and less logging.
SLURM_TUNING = """
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1
EpilogMsgTime=0
SlurmctldDebug=error
SlurmdDebug=error
"""


def output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def wait_until(what, condition):
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.1)


@contextmanager
def service(*command):
    with (
        open("services.log", "a") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as child,
    ):
        try:
            yield
        finally:
            child.terminate()


@contextmanager
def gpulock(command):
    os.environ["GPULOCK_DIR"] = f"{Path.cwd()}/locks"
    os.environ["GPULOCK_DEVICES"] = ",".join(f"card{n}" for n in range(GPUS))
    yield lambda gpus: [command, "run", "-q", f"--gpus={gpus}"]


@contextmanager
def task_spooler():
    """It knows nothing of GPUs, so a slot stands for one."""
    os.environ["TS_SOCKET"] = f"{Path.cwd()}/socket"
    subprocess.run(["tsp", "-S", str(GPUS)], check=True)
    try:
        yield lambda gpus: ["tsp", "-nf", "-N", str(gpus)]
    finally:
        subprocess.run(["tsp", "-K"], check=True)


@contextmanager
def slurm(tuning=""):
    here = Path.cwd()
    Path("slurm.conf").write_text(SLURM_CONF.format(here=here, gpus=GPUS) + tuning)
    Path("gres.conf").write_text(f"Name=gpu File={here}/gpu[0-{GPUS - 1}]\n")
    for n in range(GPUS):
        Path(f"gpu{n}").symlink_to("/dev/null")
    Path("munge.key").touch(0o600)
    Path("munge.key").write_bytes(os.urandom(128))
    os.environ["SLURM_CONF"] = f"{here}/slurm.conf"
    files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
    munge_options = [f"--{option}={here}/munge.{name}" for option, name in files.items()]
    with ExitStack() as services:
        services.enter_context(service("munged", "--foreground", *munge_options))
        wait_until("munged", Path("munge.socket").exists)
        services.enter_context(service("slurmctld", "-D"))
        services.enter_context(service("slurmd", "-D", "-N", "localhost"))
        wait_until("Slurm's node", lambda: output("sinfo", "-ho", "%T") == "idle")
        Path("script").write_text('#!/bin/sh\nexec "$@"\n')
        # Unless it says otherwise, a job takes all of the node's memory.
        yield lambda gpus: ["sbatch", "-o/dev/null", "--mem=100M", f"--gres=gpu:{gpus}", "script"]
        wait_until("Slurm's jobs to be over", lambda: not output("squeue", "-h"))
