RUN_SUITES := $(filter $(BUILD)/tests/run_command/%,$(patsubst %.c,$(BUILD)/%,$(SUITE_SOURCES)))

$(RUN_SUITES): $(BUILD)/tests/run_command/common.o $(COMMAND) $(BUILD)/tests/run_command/witness

$(BUILD)/tests/run_command/witness: $(BUILD)/tests/run_command/witness.o
	$(LINK)
