# state.h says how to use the doubles. They have no sanitizer, so that any program can load them.

EARLY_R535 := $(BUILD)/tests/doubles/r535/libnvidia-ml.so.1
DOUBLES := $(BUILD)/tests/doubles/libcuda.so.1 $(BUILD)/tests/doubles/libnvidia-ml.so.1 $(EARLY_R535)

$(BUILD)/tests/doubles/libcuda.so.1: tests/support/doubles/cuda.c
$(BUILD)/tests/doubles/libnvidia-ml.so.1 $(EARLY_R535): tests/support/doubles/nvml.c
$(EARLY_R535): ALL_CPPFLAGS += -DEARLY_R535
$(DOUBLES): tests/support/doubles/state.c $(wildcard tests/support/doubles/*.h lib/device/*.h lib/device/*/*.h)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(filter-out $(SANITIZERS) --coverage,$(ALL_CFLAGS)) -shared \
		-Wl,-soname,$(@F) -o $@ $(filter %.c,$^) -ldl

$(BUILD)/tests/doubles/nvidia-smi: $(call objects,tests/support/doubles/smi.c tests/support/doubles/state.c)
	@mkdir -p $(@D)
	$(LINK)

$(BUILD)/tests/doubles/libnss_double.so.2: tests/support/doubles/nss.c
	@mkdir -p $(@D)
	$(CC) -fPIC -shared -o $@ $<

check-build: $(DOUBLES) $(addprefix $(BUILD)/tests/doubles/,nvidia-smi libnss_double.so.2)
