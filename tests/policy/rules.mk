POLICY_SUITES := $(filter $(BUILD)/tests/policy/%,$(PROGRAM_SUITES))

$(POLICY_SUITES): $(BUILD)/tests/policy/sketch.o

$(BUILD)/tests/policy/test_promises: ALL_LDLIBS += -lm
$(BUILD)/tests/policy/test_promises: \
	$(call objects,tests/schedule/replay.c tests/schedule/trace.c tests/bench/harness.c)
