# Needs no cmocka, toolkit or network. Without a GPU the program exits 77, and make then 2.

CHECK_GPU := $(BUILD)/tests/gpu/check-gpu
CHECK_GPU_SOURCES := $(filter-out tests/gpu/test_%,$(wildcard tests/gpu/*.c))
PYTHON ?= python3

$(CHECK_GPU): $(call objects,$(CHECK_GPU_SOURCES)) $(STATIC) | $(BUILD)/tests/gpu/hook.so
	$(LINK)

$(BUILD)/tests/gpu/hook.so: tests/gpu/hook/hook.c
	@mkdir -p $(@D)
	$(CC) -fPIC -shared -o $@ $<

# Eight minutes, less what the build took and ten seconds to clear up.
.PHONY: check-gpu check-frameworks
check-gpu: ## test on a real NVIDIA GPU, filling most of its memory; ONLY='WORD...' picks checks
	@$(MAKE) -s $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) $(CHECK_GPU) $(COMMAND) $(SHARED) $(HOOK)
	@PYTHON='$(PYTHON)' $(CHECK_GPU) -t $$((470 + $(shell date +%s) - $$(date +%s))) \
		-l $(BUILD)/check-gpu.log $(COMMAND) . $(ONLY)

check-frameworks: $(COMMAND) ## see that PYTHON's PyTorch, JAX and CuPy accept a cap; needs no GPU
	@GPULOCK_DIR='$(abspath $(BUILD))/locks' GPULOCK_DEVICES=a:24G $(COMMAND) run --fraction 1/8 \
		--cap $(PYTHON) -B tests/gpu/frameworks.py parse torch jax cupy

check-build: $(CHECK_GPU)
