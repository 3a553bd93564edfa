LAB_SUITES := $(filter $(BUILD)/tests/lab/%,$(PROGRAM_SUITES))

$(LAB_SUITES): $(call objects,tests/lab/lab.c tests/run_command/common.c tests/monitor/scene.c) \
	$(COMMAND) $(BUILD)/tests/run_command/witness

$(BUILD)/tests/lab/test_clock: $(BUILD)/tests/lab/wall_clock.o | $(BUILD)/tests/lab/wall_clock.so

$(BUILD)/tests/lab/wall_clock.so: tests/lab/wall_clock.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -fPIC -shared -o $@ $<
