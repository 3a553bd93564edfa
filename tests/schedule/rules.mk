SCHEDULE := $(BUILD)/tests/schedule/schedule
REPLAY := $(call objects,tests/schedule/replay.c tests/schedule/trace.c tests/bench/harness.c)

$(SCHEDULE): $(BUILD)/tests/schedule/main.o $(REPLAY) $(STATIC)
	$(LINK) -lm

.PHONY: bench-schedule

bench-schedule: $(SCHEDULE) ## replay jobs under each policy; TRACE=jobs.csv, or SEED=1 invents them
	@$(SCHEDULE) $(if $(TRACE),'$(TRACE)')

check-build: $(SCHEDULE)
