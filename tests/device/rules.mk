include tests/support/doubles/rules.mk

# Where NVIDIA's headers and stubs are. The suites that need them skip without them.
export CUDA_INCLUDE ?= /usr/local/cuda/include
export NVIDIA_PREFIX ?= /opt/gpulock-nvidia

$(BUILD)/tests/device/test_budget: $(BUILD)/tools/run/budget.o
