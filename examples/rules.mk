.PHONY: demo

demo: ## watch four processes take turns on a device
	@echo "Building $(COMMAND)..."
	@$(MAKE) -s --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) $(COMMAND)
	@PATH="$(abspath $(BUILD)):$$PATH" examples/demo.sh
