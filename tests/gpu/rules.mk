# Needs no cmocka, toolkit or network. Without a GPU the program exits 77, and make then 2.

CHECK_GPU := $(BUILD)/tests/gpu/check-gpu
CHECK_GPU_SOURCES := $(filter-out tests/gpu/test_%,$(wildcard tests/gpu/*.c))
PYTHON ?= python3

$(CHECK_GPU): $(call objects,$(CHECK_GPU_SOURCES)) $(STATIC)
	$(LINK)

.PHONY: check-gpu check-frameworks
check-gpu: $(CHECK_GPU) $(COMMAND) ## test against a real NVIDIA GPU, filling most of its memory
	@PYTHON='$(PYTHON)' $(CHECK_GPU) $(COMMAND) tests/gpu/frameworks.py

check-frameworks: $(COMMAND) ## see that PYTHON's PyTorch, JAX and CuPy accept a cap; needs no GPU
	@GPULOCK_DIR='$(abspath $(BUILD))/locks' GPULOCK_DEVICES=a:24G $(COMMAND) run --fraction 1/8 \
		--cap $(PYTHON) tests/gpu/frameworks.py parse torch jax cupy

check-build: $(CHECK_GPU)
