"""Plays PyTorch, JAX, CuPy and TensorFlow on the doubles, as far as the checks use them.

It shows that the checks work, and nothing about the frameworks. STANDIN names a way to misbehave:

eager   PyTorch starts CUDA as it is imported.
greedy  They ignore the variables of a share, and PyTorch keeps its cache.
fussy   JAX finds no GPU if it is given a share.
blind   JAX never finds one.
"""

import os
import re
import sys
from types import SimpleNamespace

import driver

QUIRK = os.environ.get("STANDIN")
_cache = []


def _setting(name):
    return "" if QUIRK == "greedy" else os.environ.get(name, "")


class _Array:
    """As in the real ones, memory goes to a cache, and not back to the driver."""

    in_use = 0

    def __init__(self, size, variable, scale=1):
        self.size, self.address = 0, None
        limit = re.search(r"[\d.]+", _setting(variable))
        if limit and _Array.in_use + size > float(limit[0]) * scale * driver.memory()[1]:
            raise MemoryError("out of memory")
        self.size, self.address = size, driver.allocate(size)
        _Array.in_use += size

    def __del__(self):
        _Array.in_use -= self.size
        _cache.append(self.address)

    def __getitem__(self, _index):
        return SimpleNamespace(fill_=lambda value: SimpleNamespace(item=lambda: value))

    def block_until_ready(self):
        return self


def _empty_cache():
    while _cache and QUIRK != "greedy":
        driver.free(_cache.pop())


def _count():
    driver.start_nvml()
    mask = os.environ.get("CUDA_VISIBLE_DEVICES")
    return driver.count_by_nvml() if mask is None else len(mask.split(","))


def _preallocate():
    if not _cache:
        _cache.append(driver.allocate(driver.memory()[0] // 4))


def torch(module):
    module.version, module.uint8 = SimpleNamespace(cuda="13.0"), None
    module.empty = lambda size, **_: _Array(size, "PYTORCH_ALLOC_CONF")
    module.cuda = sys.modules["torch.cuda"] = SimpleNamespace(
        device_count=_count,
        is_available=lambda: not driver.start_cuda(),
        is_initialized=lambda: bool(_cache or _Array.in_use),
        empty_cache=_empty_cache,
    )
    if QUIRK == "eager":
        driver.start_cuda()


def cupy(module):
    module.uint8 = None
    module.empty = lambda size, **_: _Array(size, "CUPY_GPU_MEMORY_LIMIT", 0.01)


def jax(module):
    def zeros(count, _type):
        if _setting("XLA_PYTHON_CLIENT_PREALLOCATE"):
            return _Array(4 * count, "XLA_PYTHON_CLIENT_MEM_FRACTION")
        return SimpleNamespace(block_until_ready=_preallocate)

    fails = QUIRK == "blind" or (QUIRK == "fussy" and _setting("XLA_PYTHON_CLIENT_PREALLOCATE"))
    module.default_backend = lambda: "cpu" if fails else "gpu"
    module.numpy = SimpleNamespace(zeros=zeros)


def tensorflow(module):
    module.config = SimpleNamespace(list_physical_devices=lambda _kind: ["GPU"])
    module.zeros = lambda _count: _setting("TF_FORCE_GPU_ALLOW_GROWTH") or _preallocate()


def play(name):
    """For a module of that name to call, as it is imported."""
    sys.modules[name].__version__ = "99.0.stand-in"
    globals()[name](sys.modules[name])
