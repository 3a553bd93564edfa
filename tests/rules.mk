# A suite is a cmocka program, tests/AREA/test_NAME.c, or a script, tests/AREA/test_NAME.sh.

SUITE_SOURCES := $(wildcard tests/*/test_*.c)
PROGRAM_SUITES := $(patsubst %.c,$(BUILD)/%,$(SUITE_SOURCES))
ALL_SUITES := $(wildcard tests/*/test_*.sh) $(PROGRAM_SUITES)
# These take longest, so they start first.
SLOW_SUITES := $(filter %/test_pytest.sh %/test_out_of_turn %/test_standby %/test_cancel \
	%/test_on_doubles %/test_watch %/test_yield $(BUILD)/tests/lazy/%,$(ALL_SUITES))
SUITES ?= $(SLOW_SUITES) $(filter-out $(SLOW_SUITES),$(ALL_SUITES))
TEST_SUPPORT := $(BUILD)/tests/libsupport.a

CMOCKA_CFLAGS ?= $(shell pkg-config --cflags cmocka 2>/dev/null)
CMOCKA_LIBS ?= $(shell pkg-config --libs cmocka 2>/dev/null || echo -lcmocka)

$(BUILD)/tests/%.o: ALL_CPPFLAGS += -Itests $(CMOCKA_CFLAGS)

# Every cmocka test takes a state, which few have a use for.
$(BUILD)/tests/%.o: WARNINGS += -Wno-unused-parameter

$(TEST_SUPPORT): $(call objects,$(wildcard tests/support/*.c)) $(PRIVATE)
	$(RM) $@
	$(AR) qcs $@ $^

$(PROGRAM_SUITES): %: %.o $(TEST_SUPPORT) $(STATIC)
	$(LINK) $(CMOCKA_LIBS)

.PHONY: check check-build check-programs check-threads

# Other rules.mk files add what their suites need.
check-build: all $(PROGRAM_SUITES)

check: check-build ## run every suite, or those in SUITES
	@CC='$(CC)' tests/run $(BUILD) $(SUITES)

check-programs: check-build ## run the cmocka suites alone, as for SANITIZE=address,undefined
	@tests/run $(BUILD) $(PROGRAM_SUITES)

THREADED := tests/monitor/test_sampler.c tests/lock/test_calls.c tests/range/test_range.c

check-threads: ## run the suites that have threads under ThreadSanitizer
	@$(MAKE) check-programs BUILD=$(BUILD)/tsan SANITIZE=thread SUITE_SOURCES='$(THREADED)'
