"""Usage: package.py TRIAL torch|ctypes BYTES

The scripts of python.c. One that says "ready PID" has the memory, and waits for a line.
"""

import errno
import os
import subprocess
import sys

import driver
import frameworks


class Bare:
    def count(self):
        return driver.count_by_nvml()

    def start(self):
        driver.start_cuda()

    def allocate(self, size):
        return driver.allocate(size)


class Torch:
    def __init__(self):
        self.torch = frameworks.load("torch")

    def count(self):
        return self.torch.cuda.device_count()

    def start(self):
        assert self.torch.cuda.is_available()

    def allocate(self, size):
        tensor = self.torch.empty(size, dtype=self.torch.uint8, device="cuda:0")
        assert tensor[-1].fill_(7).item() == 7
        return tensor


def stay():
    print(f"\nready {os.getpid()}")
    # Unbuffered, since the next line is for whatever follows this script.
    os.read(0, 1)


def use(user, size):
    import gpulock

    driver.start_nvml()
    user.count()
    lock = gpulock.use(devices=0, ignore_outsiders=True)
    assert user.count() == 1 or isinstance(user, Bare)
    _kept = user.allocate(size)
    assert lock.ids[0].endswith(str(driver.first_uuid()))
    assert gpulock.use(devices=0, ignore_outsiders=True) is lock
    child = "import driver, gpulock; gpulock.acquire(timeout=10); print(driver.first_uuid())"
    theirs = subprocess.check_output([sys.executable, "-c", child], cwd=sys.path[0], text=True)
    assert lock.ids[0].endswith(theirs.strip())
    stay()


def use_late(user, _size):
    import gpulock

    user.start()
    try:
        gpulock.use()
    except gpulock.Error as error:
        if error.errno != errno.EALREADY:
            raise
        print("refused")


def acquire(user, size):
    """The library asks NVML in a forked child, which inherits it started, and then CUDA too."""
    import gpulock

    driver.start_nvml()
    count = driver.count_by_nvml()
    user.count()
    with gpulock.acquire(devices=0, memory=size, idle=True):
        assert driver.count_by_nvml() == count
        _kept = user.allocate(size)
    # Its own memory is no outsider's.
    with gpulock.acquire(devices=0, count=1, idle=True, timeout=15):
        assert driver.count_by_nvml() == count
        user.allocate(1 << 20)
        stay()


def plain(user, size):
    """Knows nothing of gpulock, which is why the others import that for themselves."""
    assert user.count() == 1
    print("counted")
    _kept = user.allocate(size)
    stay()


def test_on_the_card(gpu):
    _kept = Torch().allocate(int(sys.argv[3]))
    stay()


def test_after_it():
    os.read(0, 1)


def run_pytest(_user, _size):
    import pytest

    options = ["-sqx", "-pgpulock.pytest_plugin", "-pno:cacheprovider", "-c", os.devnull]
    sys.exit(pytest.main([*options, "--noconftest", __file__]))


if __name__ == "__main__":
    trials = {"use": use, "use_late": use_late, "acquire": acquire, "plain": plain}
    trial = {**trials, "pytest": run_pytest}[sys.argv[1]]
    trial(Torch() if sys.argv[2] == "torch" else Bare(), int(sys.argv[3]))
