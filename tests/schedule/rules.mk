SCHEDULE := $(BUILD)/tests/schedule/schedule
REPLAY := $(call objects,tests/schedule/replay.c tests/schedule/trace.c tests/bench/harness.c)

$(SCHEDULE): $(addprefix $(BUILD)/tests/schedule/,main.o figures.o live.o timeline.o) \
		$(REPLAY) $(STATIC)
	$(LINK) -lm

.PHONY: bench-schedule

bench-schedule: $(SCHEDULE) ## replay jobs under each policy; TRACE=jobs.csv, or SEED=1 invents them
	@GPULOCK='$(COMMAND)' $(SCHEDULE) $(if $(TRACE),'$(TRACE)')

bench-schedule: $(if $(LIVE),$(COMMAND))
check-build: $(SCHEDULE)
