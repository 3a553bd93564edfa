# sweep.h says what a sweep is. `make check` samples the faults; check-sweeps tries them all.

FAULT_SUITES := $(filter $(BUILD)/tests/faults/%,$(PROGRAM_SUITES))
FAULT_WRAPPED := malloc calloc realloc strdup free fdopendir clock_gettime nanosleep ppoll __ppoll_chk

$(FAULT_SUITES): $(call objects,$(filter-out $(SUITE_SOURCES),$(wildcard tests/faults/*.c)))
$(FAULT_SUITES): | $(DOUBLES)
$(FAULT_SUITES): private ALL_LDLIBS += $(FAULT_WRAPPED:%=-Wl,--wrap=%)

.PHONY: check-sweeps

$(BUILD)/tests/faults/test_run: $(COMMAND) | all $(BUILD)/tests/lazy/cuda

check-sweeps: $(FAULT_SUITES) ## kill, stop and fail the library at every step, with every error
	@SWEEP_ALL='*' TEST_TIMEOUT=1200 tests/run $(BUILD) $^
	@grep -h '^swept' $(BUILD)/logs/faults-*.log
