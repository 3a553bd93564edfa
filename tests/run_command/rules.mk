RUN_SUITES := $(filter $(BUILD)/tests/run_command/%,$(PROGRAM_SUITES))

$(RUN_SUITES): $(BUILD)/tests/run_command/common.o $(COMMAND) $(BUILD)/tests/run_command/witness

$(BUILD)/tests/run_command/witness: $(BUILD)/tests/run_command/witness.o
	$(LINK)
