SOAK := $(BUILD)/tests/soak/soak
SOAK_SEED ?= 1
SOAK_GRANTS ?= 1000000
SOAK_KILLS ?= 50000
SOAK_SECONDS ?= 0

$(SOAK): $(call objects,$(wildcard tests/soak/*.c) tests/bench/harness.c \
		tests/support/library.c) $(STATIC)
	$(LINK)

.PHONY: soak

soak: $(SOAK) all $(DOUBLES) old-release ## a million random grants, with kills; SOAK_SECONDS=30 cuts it short
	@$(SOAK) $(COMMAND) $(SOAK_SEED) $(SOAK_GRANTS) $(SOAK_KILLS) $(SOAK_SECONDS) \
		$$(ls $(OLD_RELEASE)/build/libgpulock.so 2>/dev/null)
	@$(SOAK) $(COMMAND) $(SOAK_SEED) $$(($(SOAK_GRANTS) / 10)) $$(($(SOAK_KILLS) / 10)) \
		$$((($(SOAK_SECONDS) + 1) / 2)) apart $(BUILD)/tests/doubles

check-build: $(SOAK)
