# Branch coverage of lib/ by the cmocka suites, with gcc. Lines with a branch that no suite took
# are listed in $(BUILD)/coverage/missed.txt.

GCOV ?= gcov

covered = $(1:$(BUILD)/%=$(BUILD)/coverage/%)
coverage_report = $(GCOV) --branch-probabilities --branch-counts --stdout $(call covered,$(1)) | \
	awk -v missed=$(BUILD)/coverage/missed.txt -v part=$(2) -f tests/coverage/report.awk

.PHONY: coverage coverage-policy

coverage-policy: ## branch coverage of the decision by its own suites: 100%
	@$(MAKE) $(call covered,$(POLICY_SUITES)) BUILD=$(BUILD)/coverage COVERAGE=1
	find $(BUILD)/coverage -name '*.gcda' -delete
	@tests/run $(BUILD)/coverage $(call covered,$(POLICY_SUITES))
	@$(call coverage_report,$(filter $(BUILD)/lib/policy/%,$(LIB_OBJECTS)),1)

coverage: coverage-policy ## that, and at least 95% in the layers that lock and 85% in the rest of lib
	find $(BUILD)/coverage -name '*.gcda' -delete
	GCOV_ERROR_FILE=/dev/null SWEEP_ALL='fail once' TEST_TIMEOUT=1200 \
		$(MAKE) check-programs BUILD=$(BUILD)/coverage COVERAGE=1
	@$(call coverage_report,$(LIB_OBJECTS))

ifdef COVERAGE
# With a section for each array of counters, counters.ld can gather them.
$(LIB_OBJECTS): ALL_CFLAGS += -O0 --coverage -fprofile-update=atomic -fdata-sections
$(STATIC) $(SHARED): $(BUILD)/tests/coverage/counters.o
ALL_LDLIBS += --coverage -Wl,-u,share_counters,--wrap=_exit,-T,tests/coverage/counters.ld
endif
