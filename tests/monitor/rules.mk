MONITOR_SUITES := $(filter $(BUILD)/tests/monitor/%,$(PROGRAM_SUITES))

$(MONITOR_SUITES): $(BUILD)/tests/monitor/scene.o
$(addprefix $(BUILD)/tests/monitor/test_,sampler condition standby): $(BUILD)/tools/top/sampler.o
$(BUILD)/tests/monitor/test_doctor_filesystem: \
	$(call objects,$(wildcard tools/doctor/*.c) $(patsubst %,tools/%.c,command show/view))
