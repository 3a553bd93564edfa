# state.h says how to use the doubles. They have no sanitizer, so that any program can load them.

DOUBLES := $(BUILD)/tests/doubles/libcuda.so.1 $(BUILD)/tests/doubles/libnvidia-ml.so.1

$(BUILD)/tests/doubles/libcuda.so.1: tests/support/doubles/cuda.c
$(BUILD)/tests/doubles/libnvidia-ml.so.1: tests/support/doubles/nvml.c
$(DOUBLES): tests/support/doubles/state.c $(wildcard tests/support/doubles/*.h lib/device/*.h)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(filter-out $(SANITIZERS) --coverage,$(ALL_CFLAGS)) -shared \
		-Wl,-soname,$(@F) -o $@ $(filter %.c,$^)

check-build: $(DOUBLES)
