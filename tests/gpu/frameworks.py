"""Usage: frameworks.py TRIAL FRAMEWORK...

Tries what `gpulock run --fraction 1/8` has set on the real packages. Exit status 77 is a skip,
and 78 says that the framework sees no GPU.

find     Is it installed?
preload  Import it, so that the disk is not in the way of a later trial.
look     Does it see a GPU?
parse    Does it read the share from the variables of --cap? This needs no GPU.
start    Does it start without taking more than the share?
overrun  Does --cap let it have half of the share, and refuse it twice the share?
"""

import contextlib
import importlib
import importlib.util
import os
import sys

import driver

SHARE = 1 / 8
SKIPPED = 77
NO_GPU = 78


def finish(status, text):
    print(f"\n{'skip' if status == SKIPPED else 'result'}: {text}", flush=True)
    sys.exit(status)


def load(name):
    module = importlib.import_module(name)
    if name == "torch" and not module.version.cuda:
        finish(SKIPPED, f"torch {module.__version__} is not for CUDA")
    if name == "tensorflow" and not module.config.list_physical_devices("GPU"):
        finish(NO_GPU, "tensorflow sees no GPU")
    return module


def load_with_cap(name):
    module = load(name)
    if name == "torch" and tuple(map(int, module.__version__.split(".")[:2])) < (2, 10):
        finish(SKIPPED, f"torch {module.__version__} has no cap")
    return module


def allocate(module, size):
    name = module.__name__
    if name == "torch":
        return module.empty(size, dtype=module.uint8, device="cuda")
    if name == "cupy":
        return module.empty(size, dtype=module.uint8)
    if name == "tensorflow":
        return module.zeros(size // 4)
    if module.default_backend() != "gpu":
        finish(NO_GPU, "jax sees no GPU")
    # In pieces, which keeps each within 32-bit indices and needs only one compilation.
    return [module.numpy.zeros(size // 256, "float32").block_until_ready() for _ in range(64)]


def find(name):
    sys.exit(0 if importlib.util.find_spec(name) else SKIPPED)


def preload(name):
    with contextlib.suppress(Exception):
        importlib.import_module(name)


def look(name):
    allocate(load(name), 1 << 20)


def parse(name):
    if not importlib.util.find_spec(name):
        print(f"skip: {name} is not installed")
        return
    module = load_with_cap(name)
    if name == "torch":
        # It keeps the value to itself, but refuses an unknown key or a value out of range.
        options = os.environ["PYTORCH_ALLOC_CONF"]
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
    before, total = driver.memory()
    module = load(name)
    kept = allocate(module, 1 << 20)
    taken = before - driver.memory()[0]
    del kept
    finish(int(taken > total * SHARE), f"{name} {module.__version__} took {taken >> 20} MiB")


def overrun(name):
    module = load_with_cap(name)
    free, total = driver.memory()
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
    trials = {trial.__name__: trial for trial in (find, preload, look, parse, start, overrun)}
    for framework in sys.argv[2:]:
        trials[sys.argv[1]](framework)
