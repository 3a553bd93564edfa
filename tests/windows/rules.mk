# No file here is called test_*, so `make check` needs neither MinGW nor Wine.

WINDOWS_TESTS := $(WINDOWS)/tests
WINDOWS_SUITES ?= $(filter-out %/common.sh,$(wildcard tests/windows/*.sh))
WINDOWS_TEST_CC = $(WINDOWS_CC) -Wno-unused-parameter -Iinclude -static-libgcc

$(WINDOWS_TESTS)/actor.exe: WINDOWS_TEST_CC += -municode

$(WINDOWS_TESTS)/%.exe: tests/windows/%.c tests/windows/support.c tests/windows/support.h \
	$(WINDOWS)/libgpulock.dll
	@mkdir -p $(@D)
	$(WINDOWS_TEST_CC) -o $@ $(filter %.c,$^) $(WINDOWS)/libgpulock.dll.a

$(WINDOWS_TESTS)/double.dll: tests/windows/double.c
	@mkdir -p $(@D)
	$(WINDOWS_TEST_CC) -shared -o $@ $<

# Debian has GoogleTest's sources. They need std::mutex, which only the POSIX flavour of g++ has.
GTEST_SOURCE ?= /usr/src/googletest/googletest
WINDOWS_CXX = $(MINGW)g++-posix -static -isystem $(GTEST_SOURCE)/include

$(WINDOWS_TESTS)/gtest.obj:
	@mkdir -p $(@D)
	$(WINDOWS_CXX) -I$(GTEST_SOURCE) -c -o $@ $(GTEST_SOURCE)/src/gtest-all.cc

$(WINDOWS_TESTS)/fixture.exe: tests/windows/fixture.cpp $(WINDOWS_TESTS)/gtest.obj \
	$(WINDOWS)/libgpulock.dll $(wildcard include/*)
	$(WINDOWS_CXX) -pedantic -Wall -Wextra -Werror -Iinclude -o $@ $(filter-out include/%,$^)

.PHONY: check-windows

check-windows: $(patsubst %,$(WINDOWS_TESTS)/%.exe,fixture actor contention jobs locks)
check-windows: windows $(WINDOWS_TESTS)/double.dll ## run the Windows suites, or those in WINDOWS_SUITES, under Wine
	@MINGW='$(MINGW)' tests/windows/check $(WINDOWS) $(WINDOWS_SUITES)
