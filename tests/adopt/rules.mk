.PHONY: test distcheck check-deb check-musl doubles

# Each kind of package runs a lazy job on these.
doubles: $(addprefix $(BUILD)/tests/doubles/,libcuda.so.1 libnvidia-ml.so.1)

test: ## build and check, fetching cmocka into the build folder if it is missing
	+@tests/setup-and-check

distcheck: dist ## build, check and install the tarball; DISTCHECK=all runs every suite
	+tests/adopt/check-dist $(TARBALL) $(DISTCHECK)

check-deb: deb doubles ## install the Debian package, try it and remove it (as root)
	tests/adopt/check-deb $(BUILD)/gpulock_$(VERSION)_$$(dpkg --print-architecture).deb $(BUILD)

check-musl: ## build with musl-gcc, and run the suites that need no cmocka
	$(MAKE) CC=musl-gcc BUILD=$(BUILD)/musl PROGRAM_SUITES= check \
		SUITES='$(patsubst %,tests/adopt/test_%.sh,install symbols examples)'

# test_cmocka.sh builds programs of its own.
check: export CMOCKA_CFLAGS := $(CMOCKA_CFLAGS)
check: export CMOCKA_LIBS := $(CMOCKA_LIBS)
