RUN_SUITES := $(filter $(BUILD)/tests/run_command/%,$(PROGRAM_SUITES))

$(RUN_SUITES): $(BUILD)/tests/run_command/common.o $(COMMAND) $(BUILD)/tests/run_command/witness

$(BUILD)/tests/run_command/witness: $(BUILD)/tests/run_command/witness.o
	$(LINK)

$(BUILD)/tests/run_command/test_background: $(call objects,tools/run/activity.c tools/family.c \
	tools/relative.c)
