# Release 1.1.0 beside this build, in one lock directory.

export OLD_RELEASE ?= $(abspath $(BUILD))/release-1.1.0

COMPAT_SUITES := $(filter $(BUILD)/tests/compat/%,$(PROGRAM_SUITES))

$(COMPAT_SUITES): $(BUILD)/tests/compat/releases.o $(SHARED) $(COMMAND)

.PHONY: old-release check-compat

old-release:
	@CC='$(CC)' tests/compat/build-old '$(OLD_RELEASE)'

check-build: old-release

check-compat: $(COMPAT_SUITES) old-release ## break the format, and see the tests notice
	@CC='$(CC)' tests/compat/break-format $(BUILD) $(COMPAT_SUITES)
