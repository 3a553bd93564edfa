"""Usage: frameworks.py TRIAL FRAMEWORK...

Tries what `gpulock run --fraction 1/8` has set on the real packages. Exit status 77 is a skip.

find     Is it installed?
parse    Does it read the share from the variables of --cap? This needs no GPU.
start    Does it start without taking more than the share?
overrun  Does --cap let it have half of the share, and refuse it twice the share?
"""

import ctypes
import importlib
import importlib.util
import os
import sys

SHARE = 1 / 8
SKIPPED = 77


def finish(status, text):
    print(f"\nresult: {text}", flush=True)
    sys.exit(status)


def load(name):
    module = importlib.import_module(name)
    version = module.__version__
    if name == "torch" and tuple(map(int, version.split(".")[:2])) < (2, 10):
        finish(SKIPPED, f"torch {version} has no cap")
    if name == "torch" and not module.version.cuda:
        finish(SKIPPED, f"torch {version} is not for CUDA")
    return module


def memory():
    """What is free on the card, and all of it, by the driver's own word."""
    cuda = ctypes.CDLL("libcuda.so.1")
    context, free, total = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
    error = (
        cuda.cuInit(0)
        or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        or cuda.cuCtxSetCurrent(context)
        or cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    )
    if error:
        finish(1, f"CUDA error {error}")
    return free.value, total.value


def allocate(module, size):
    name = module.__name__
    if name == "torch":
        return module.empty(size, dtype=module.uint8, device="cuda")
    if name == "cupy":
        return module.empty(size, dtype=module.uint8)
    if name == "tensorflow":
        if not module.config.list_physical_devices("GPU"):
            finish(SKIPPED, "tensorflow sees no GPU")
        with module.device("GPU:0"):
            return module.zeros(size // 4)
    if module.default_backend() != "gpu":
        finish(SKIPPED, "jax sees no GPU")
    # In pieces, which keeps each within 32-bit indices and needs only one compilation.
    return [module.numpy.zeros(size // 256, "float32").block_until_ready() for _ in range(64)]


def find(name):
    sys.exit(0 if importlib.util.find_spec(name) else SKIPPED)


def parse(name):
    if not importlib.util.find_spec(name):
        print(f"skip: {name} is not installed")
        return
    module = load(name)
    if name == "torch":
        # It keeps the value to itself, but refuses an unknown key or a value out of range.
        options = os.environ["PYTORCH_CUDA_ALLOC_CONF"]
        module._C._accelerator_setAllocatorSettings(options)
        share = float(options.rpartition("per_process_memory_fraction:")[2])
    elif name == "cupy":
        share = module.cuda.memory._parse_limit_string()["fraction"]
    else:
        client = importlib.import_module("jaxlib.xla_client")
        options = client.generate_pjrt_gpu_plugin_options()
        share = None if options["preallocate"] else options["memory_fraction"]
    if share != SHARE:
        finish(1, f"{name} reads {share}")
    print(f"ok: {name} {module.__version__}")


def start(name):
    before, total = memory()
    module = load(name)
    kept = allocate(module, 1 << 20)
    taken = before - memory()[0]
    del kept
    finish(int(taken > total * SHARE), f"{name} {module.__version__} took {taken >> 20} MiB")


def overrun(name):
    module = load(name)
    free, total = memory()
    share = int(total * SHARE)
    if free < 4 * share:
        finish(1, "the card is too full to tell")
    kept = allocate(module, share // 2)
    try:
        allocate(module, 2 * share)
    except Exception as error:  # Each has an exception of its own for this.
        text = " ".join(str(error).split())
        refused = "out of memory" in text.lower() or "RESOURCE_EXHAUSTED" in text
        finish(int(not refused), f"{name} {module.__version__}: {text[:90]}")
    del kept
    finish(1, f"{name} {module.__version__} took twice its share")


if __name__ == "__main__":
    trial = {"find": find, "parse": parse, "start": start, "overrun": overrun}[sys.argv[1]]
    for framework in sys.argv[2:]:
        trial(framework)
