# docs/performance.md explains the rows.

BENCH := $(BUILD)/tests/bench/bench
PYTHON ?= python3

$(BENCH): $(call objects,$(wildcard tests/bench/*.c)) $(STATIC)
	$(LINK)

# With OF, the public calls come from that build's library, and only the helpers from this one.
.PHONY: bench $(BENCH)-of

$(BENCH)-of: $(call objects,$(wildcard tests/bench/*.c)) $(STATIC)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) '$(OF)/$(SONAME)' $(STATIC) \
		-Wl,-rpath,'$(abspath $(OF))' $(ALL_LDLIBS)

bench: $(BENCH)$(if $(OF),-of) $(COMMAND) ## compare with other locks; ROWS='cycle kill' picks rows
	@GPULOCK='$(or $(OF),$(BUILD))/gpulock' PYTHON='$(PYTHON)' \
		PEER='$(abspath tests/bench/peer.py)' $(BENCH)$(if $(OF),-of) $(BUILD) $(ROWS)

bench: doubles $(BUILD)/libgpulock-hook.so
check-build: $(BENCH)
