# The fuzzers need clang, and have a build of their own. A failing input is left in it, to be
# passed to the target by hand.

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 3
FUZZ_SEED ?= 1
FUZZ_SOURCES := $(wildcard tests/fuzz/fuzz_*.c)
FUZZ_TARGETS ?= $(FUZZ_SOURCES:tests/fuzz/fuzz_%.c=%)
FUZZERS := $(FUZZ_SOURCES:%.c=$(BUILD)/%)

$(FUZZERS): %: %.o $(call objects,tests/fuzz/fuzz.c tests/fuzz/scratch.c) $(PRIVATE) $(STATIC)
	$(LINK) -fsanitize=fuzzer -lm

# Parsers that are not in the library.
$(BUILD)/tests/fuzz/fuzz_edited: $(call objects,tests/schedule/trace.c tests/bench/harness.c)
$(BUILD)/tests/fuzz/fuzz_warning: $(BUILD)/tools/run/warning.o
$(BUILD)/tests/fuzz/fuzz_restore: $(BUILD)/tools/reserve/variables.o
$(BUILD)/tests/fuzz/fuzz_fdinfo: $(call objects,tools/cancel/locks.c tools/relative.c)
$(BUILD)/tests/fuzz/fuzz_history: $(call objects,tools/show/cells.c tools/show/view.c \
	$(filter-out %/history.c,$(wildcard tools/history/*.c)))

.PHONY: fuzz fuzzers

fuzzers: $(FUZZERS)

fuzz: ## fuzz each parser, or those in FUZZ_TARGETS, for FUZZ_SECONDS
	@$(MAKE) -s fuzzers BUILD=$(BUILD)/fuzz CC=$(FUZZ_CC) CFLAGS='-O1 -g' \
		SANITIZE=fuzzer-no-link,address,undefined
	@tests/fuzz/run $(BUILD)/fuzz/tests/fuzz $(FUZZ_SECONDS) $(FUZZ_SEED) $(FUZZ_TARGETS)
