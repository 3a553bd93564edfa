CMAKEDIR ?= $(LIBDIR)/cmake/gpulock
PKGCONFIGDIR ?= $(LIBDIR)/pkgconfig
TMPFILESDIR ?= $(PREFIX)/lib/tmpfiles.d
BASHCOMPDIR ?= $(DATADIR)/bash-completion/completions
ZSHCOMPDIR ?= $(DATADIR)/zsh/site-functions
LDCONFIG ?= PATH="$$PATH:/sbin" ldconfig

# Where an installed command finds the hook. It does not follow LIBDIR, so one build suits any folders.
HOOK_FROM_BINDIR := ../lib/gpulock
$(BUILD)/tools/run/lazy_start.o: ALL_CPPFLAGS += -DHOOK_FROM_BINDIR='"$(HOOK_FROM_BINDIR)"'

DIST := libgpulock-$(VERSION)
TARBALL := $(BUILD)/$(DIST).tar.gz

# The environment carries paths to the script whatever characters they have.
install uninstall: export DESTDIR := $(DESTDIR)
$(foreach name,VERSION SONAME BUILD PREFIX BINDIR LIBDIR INCLUDEDIR MANDIR CMAKEDIR \
	PKGCONFIGDIR TMPFILESDIR BASHCOMPDIR ZSHCOMPDIR HOOK_FROM_BINDIR, \
	$(eval install uninstall: export $(name) := $$($(name))))

.PHONY: install uninstall dist deb

install: all ## install under DESTDIR and PREFIX (/usr/local)
uninstall: ## remove what was installed
install uninstall:
	@packaging/install $@ '$(TOP)' '$(HOOK)'
	@[ -n "$$DESTDIR" ] || [ "$$(id -u)" != 0 ] || $(LDCONFIG) || :

dist: ## the source tarball, in the build folder
	@mkdir -p $(BUILD)
	packaging/dist $(DIST) $(TARBALL)

deb: all ## a Debian package, in the build folder
	+MAKE='$(MAKE)' packaging/deb/build $(VERSION) $(BUILD)
