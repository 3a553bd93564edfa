.PHONY: check-model

check-model: ## search the protocol's models with spin, or those in MODELS
	@CC='$(CC)' tests/model/check $(BUILD)/model $(MODELS)
