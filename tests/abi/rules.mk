# The baseline holds only what gpulock.h shows, on a 64-bit machine. It is read from a build of its
# own, so that CFLAGS cannot change it.

ABI_BASELINE := tests/abi/libgpulock.abi
ABI_CURRENT := $(BUILD)/abi/libgpulock.abi
ABI_LIBRARY := $(BUILD)/abi/$(notdir $(SHARED))

.PHONY: check-abi abi-baseline $(ABI_CURRENT)

$(ABI_CURRENT):
	@$(MAKE) -s $(ABI_LIBRARY) BUILD=$(@D) CFLAGS='-O0 -g' SANITIZE=
	@abidw --header-file include/gpulock.h --drop-private-types --exported-interfaces-only \
		--drop-undefined-syms --no-architecture --no-corpus-path --no-comp-dir-path \
		--no-elf-needed --no-show-locs --no-parameter-names --type-id-style hash \
		--out-file $@ $(ABI_LIBRARY)

check-abi: $(ABI_CURRENT) ## fail if a released function was removed or changed
	@abidiff --no-default-suppression --no-added-syms $(ABI_BASELINE) $<
	@echo 'the ABI is compatible with $(ABI_BASELINE)'

abi-baseline: $(ABI_CURRENT) ## record the ABI as it is now, for a release
	cp $< $(ABI_BASELINE)
