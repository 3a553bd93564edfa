# Needs no cmocka, toolkit or network. Without a GPU the program exits 77, and make then 2.

CHECK_GPU := $(BUILD)/tests/gpu/check-gpu

$(CHECK_GPU): $(call objects,$(wildcard tests/gpu/*.c)) $(STATIC)
	$(LINK)

.PHONY: check-gpu
check-gpu: $(CHECK_GPU) ## test against a real NVIDIA GPU, filling most of its memory
	@$(CHECK_GPU)

check-build: $(CHECK_GPU)
