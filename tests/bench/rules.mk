# docs/performance.md explains the rows.

BENCH := $(BUILD)/tests/bench/bench
PYTHON ?= python3

$(BENCH): $(call objects,$(wildcard tests/bench/*.c)) $(STATIC)
	$(LINK)

.PHONY: bench

bench: $(BENCH) $(COMMAND) ## compare with other locks; ROWS='cycle kill' picks rows
	@PYTHON='$(PYTHON)' PEER='$(abspath tests/bench/peer.py)' TIMELINE='$(abspath $(TIMELINE))' \
		$(BENCH) $(BUILD) $(ROWS)

bench: $(addprefix $(BUILD)/tests/doubles/,libcuda.so.1 libnvidia-ml.so.1)
check-build: $(BENCH)
