# `make` needs only a C compiler. `make help` lists the other targets.

VERSION := $(shell sed -n 's/^.define GPULOCK_VERSION "\(.*\)"/\1/p' include/gpulock.h)
SONAME := libgpulock.so.1

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man

# Everything that is built goes here.
BUILD ?= build

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
	$(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
ALL_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Iinclude -Ilib -Itools $(CPPFLAGS)
ALL_CFLAGS = -std=c11 -fPIC -fno-semantic-interposition -pthread $(WARNINGS) $(SANITIZERS) $(CFLAGS)
# Both are part of libc itself in musl, and in glibc from 2.34 on.
ALL_LDLIBS = $(LDLIBS) -pthread -ldl
LINK = $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(ALL_LDLIBS)

objects = $(patsubst %.c,$(BUILD)/%.o,$(1))

LIB_OBJECTS := $(call objects,$(wildcard lib/*/*.c lib/*/*/*.c))
STATIC := $(BUILD)/libgpulock.a
SHARED := $(BUILD)/libgpulock.so.$(VERSION)
COMMAND := $(BUILD)/gpulock
PRIVATE := $(call objects,$(wildcard tools/private/*.c))

.PHONY: all clean help
.DELETE_ON_ERROR:
.SECONDARY:

all: $(STATIC) $(SHARED) $(COMMAND) ## the libraries and the command

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# Every call has to fit a thread's stack of 48K. Sanitizers make frames larger.
$(LIB_OBJECTS): WARNINGS += $(if $(SANITIZE),,-Wframe-larger-than=8192)

$(STATIC): $(LIB_OBJECTS)
	$(RM) $@
	$(AR) qcs $@ $^

# nodelete: fork handlers and thread-local messages outlive a dlclose().
$(SHARED): $(LIB_OBJECTS) lib/libgpulock.map
	$(LINK) -shared -Wl,-soname,$(SONAME),--version-script=lib/libgpulock.map,-z,nodelete \
		$(if $(SANITIZE),,-z defs)
	ln -sf $(@F) $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $(BUILD)/libgpulock.so

# Linked with the archive, so that it runs from any prefix. Symbols are bound at the start, or each
# process of a run would look them up again. Older glibc has timers in librt.
$(COMMAND): $(call objects,$(filter-out tools/top/% tools/hook/%,$(wildcard tools/*.c tools/*/*.c))) $(STATIC)
	$(LINK) -Wl,-z,now -lrt

clean: ## remove everything that was built
	$(RM) -r $(BUILD)

help: ## this list
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' $(filter-out %.d,$(MAKEFILE_LIST)) | sort | \
		awk -F'|' '{ printf "  make %-14s %s\n", $$1, $$2 }'

# A folder with targets of its own keeps them in its rules.mk.
include $(sort $(wildcard */rules.mk)) $(sort $(wildcard */*/rules.mk))
-include $(wildcard $(BUILD)/*/*.d $(BUILD)/*/*/*.d $(BUILD)/*/*/*/*.d)
