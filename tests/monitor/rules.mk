MONITOR_SUITES := $(filter $(BUILD)/tests/monitor/%,$(PROGRAM_SUITES))

$(MONITOR_SUITES): $(BUILD)/tests/monitor/scene.o
$(BUILD)/tests/monitor/test_sampler $(BUILD)/tests/monitor/test_condition: $(BUILD)/tools/top/sampler.o
$(BUILD)/tests/monitor/test_doctor_filesystem: \
	$(call objects,$(wildcard tools/doctor/*.c) $(patsubst %,tools/%.c,command show/view))
