# The Windows back end, built with MinGW-w64. docs/windows.md describes it.

MINGW ?= x86_64-w64-mingw32-
WINDOWS := $(BUILD)/windows
WINDOWS_CFLAGS ?= -O2 -g
# Pedantic, because MSVC has none of GCC's extensions.
WINDOWS_CC = $(MINGW)gcc -std=c11 -pedantic $(WARNINGS) $(WINDOWS_CFLAGS)
WINDOWS_CPPFLAGS := -include windows/compat/compat.h -Iwindows/compat -Iinclude -Ilib -Itools

# $(call windows_objects,FOLDER HERE,FOLDER ON LINUX)
windows_objects = $(patsubst %.c,$(WINDOWS)/%.obj,$(wildcard windows/$(1)/*.c) \
	$(shell grep '^$(2)/' windows/shared-sources))
WINDOWS_LIBRARY := $(call windows_objects,lib,lib)
WINDOWS_COMMAND := $(call windows_objects,command,tools)

.PHONY: windows

windows: $(addprefix $(WINDOWS)/,libgpulock.a libgpulock.dll gpulock.exe) ## the libraries and the command for Windows

$(WINDOWS)/%.obj: %.c
	@mkdir -p $(@D)
	$(WINDOWS_CC) $(WINDOWS_CPPFLAGS) -MMD -MP -c -o $@ $<

$(WINDOWS)/libgpulock.a: $(WINDOWS_LIBRARY)
	$(RM) $@
	$(MINGW)ar qcs $@ $^

$(WINDOWS)/libgpulock.def: lib/libgpulock.map
	@mkdir -p $(@D)
	{ echo EXPORTS; sed -n 's/^\t\([a-z_0-9]*\);$$/\1/p' $<; } >$@

$(WINDOWS)/libgpulock.dll: $(WINDOWS_LIBRARY) $(WINDOWS)/libgpulock.def
	$(WINDOWS_CC) -shared -static-libgcc -Wl,--out-implib,$@.a -o $@ $^

$(WINDOWS)/gpulock.exe: $(WINDOWS_COMMAND) $(WINDOWS)/libgpulock.a
	$(WINDOWS_CC) -static -o $@ $^

-include $(patsubst %.obj,%.d,$(WINDOWS_LIBRARY) $(WINDOWS_COMMAND))
