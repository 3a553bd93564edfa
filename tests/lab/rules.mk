LAB_SUITES := $(filter $(BUILD)/tests/lab/%,$(PROGRAM_SUITES))

$(LAB_SUITES): $(call objects,tests/lab/lab.c tests/run_command/common.c tests/monitor/scene.c) \
	$(COMMAND) $(BUILD)/tests/run_command/witness
