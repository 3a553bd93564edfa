LAZY_SUITES := $(filter $(BUILD)/tests/lazy/%,$(PROGRAM_SUITES))

$(LAZY_SUITES): $(call objects,tests/lazy/common.c tests/run_command/common.c) \
	| $(BUILD)/tests/lazy/cuda $(BUILD)/tests/run_command/witness

$(BUILD)/tests/lazy/cuda: $(BUILD)/tests/lazy/cuda.o $(STATIC)
	$(LINK)

$(BUILD)/tests/fuzz/fuzz_lazy_mask: $(BUILD)/tools/run/lazy_mask.o
