# Branch coverage of lib/ by the cmocka suites, with gcc. Lines with a branch that no suite took
# are listed in $(BUILD)/coverage/missed.txt.

GCOV ?= gcov

.PHONY: coverage

coverage: ## branch coverage: at least 95% in the layers that lock, and 85% in the rest of lib
	@mkdir -p $(BUILD)/coverage
	find $(BUILD)/coverage -name '*.gcda' -delete
	GCOV_ERROR_FILE=/dev/null SWEEP_ALL='fail once' \
		$(MAKE) check-programs BUILD=$(BUILD)/coverage COVERAGE=1
	@$(GCOV) --branch-probabilities --branch-counts --stdout \
		$(LIB_OBJECTS:$(BUILD)/%=$(BUILD)/coverage/%) | \
		awk -v missed=$(BUILD)/coverage/missed.txt -f tests/coverage/report.awk

ifdef COVERAGE
# With a section for each array of counters, counters.ld can gather them.
$(LIB_OBJECTS): ALL_CFLAGS += -O0 --coverage -fprofile-update=atomic -fdata-sections
$(STATIC) $(SHARED): $(BUILD)/tests/coverage/counters.o
ALL_LDLIBS += --coverage -Wl,-u,share_counters,-T,tests/coverage/counters.ld
endif
