# The hook of `gpulock run --lazy`. Any program may load it, so it has no sanitizer. The driver
# calls it from one thread at a time, and thread-local storage would link it with the loader too.

# Empty without glibc: CUDA programs could not load it, and the driver would not say so.
HOOK := $(shell $(CC) -dM -E -include limits.h -x c /dev/null | grep -w __GLIBC__ >/dev/null && \
	echo $(BUILD)/libgpulock-hook.so)

$(BUILD)/libgpulock-hook.so: tools/hook/hook.c lib/api/lazy.c $(addprefix lib/base/,clock.c error.c text.c) \
		tools/hook/hook.map $(wildcard include/*.h lib/*/*.h tools/*.h)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(filter-out $(SANITIZERS) --coverage -pthread,$(ALL_CFLAGS)) \
		-D_Thread_local= -ffunction-sections $(filter-out --coverage,$(LDFLAGS)) -shared \
		-o $@ $(filter %.c,$^) \
		-Wl,--version-script=tools/hook/hook.map,--gc-sections,-z,defs,-z,nodelete

all: $(HOOK)
