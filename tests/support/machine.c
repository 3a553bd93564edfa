// SPDX-License-Identifier: MIT
#include "support/machine.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "device/library.h"
#include "device/nvidia/cuda.h"
#include "device/nvidia/nvml.h"
#include "support/doubles/state.h"

/* A file below the root, whose path has a number in it. */
#define write_numbered(format, number, text) write_file(scratch_path("root" format, number), text)

void machine_run_test(void **body)
{
	void (*test)(void) = (void (*)(void)) * body;
	pid_t pid = sandbox_fork();
	int status;

	if (!pid) {
		unsetenv("GPULOCK_DEVICES");
		unsetenv("GPULOCK_IDS");
		unsetenv("CUDA_MPS_PIPE_DIRECTORY");
		machine_write("/dev/null", "");
		test();
		_exit(0);
	}
	status = sandbox_wait(pid);
	if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED)
		skip();
	assert_int_equal(status, 0);
}

void machine_will_cover(const char *folder)
{
	const char *build = build_path(".");

	if (!strncmp(build, folder, strlen(folder)))
		skip_because("needs to mount over a folder that holds the build");
}

const char *machine_root(void)
{
	static char root[PATH_MAX];

	snprintf(root, sizeof(root), "%s", scratch_path("root"));
	return root;
}

void machine_write(const char *path, const char *text)
{
	write_file(scratch_path("root%s", path), text);
}

void machine_remove(const char *path)
{
	require(!remove(scratch_path("root%s", path)));
}

void machine_describe(const char *description)
{
	write_file(scratch_path("machine.new"), description);
	require(!rename(scratch_path("machine.new"), scratch_path("machine")));
	setenv("DOUBLE_MACHINE", scratch_path("machine"), 1);
	setenv("DOUBLE_LOG", scratch_path("calls"), 1);
	unsetenv("GPULOCK_DEVICES");
}

void *machine_install(const char *library)
{
	const char *copy = scratch_path("lib/%s", library);
	int from = open(build_path("tests/doubles/%s", library), O_RDONLY | O_CLOEXEC), to;
	void *handle;

	/* A copy, since holders mark the file, and other tests have cards with the same ids. */
	mkdir(scratch_path("lib"), 0755);
	to = open(copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);
	require(from >= 0 && to >= 0 && sendfile(to, from, NULL, INT_MAX) > 0);
	close(from);
	close(to);

	/* The search path is fixed by now, but a loaded library is found by its soname. */
	handle = dlopen(copy, RTLD_NOW);
	require(handle);
	setenv("LD_LIBRARY_PATH", scratch_path("lib"), 1);
	return handle;
}

void machine_with_drivers(const char *description)
{
	machine_describe(description);
	machine_install(CUDA_LIBRARY);
	machine_install(NVML_LIBRARY);
}

void machine_without(const char *library)
{
	if (gpulock_library_exists(library))
		skip_because("needs a machine without NVIDIA's driver");
}

int machine_calls(const char *prefix)
{
	FILE *log = fopen(scratch_path("calls"), "re");
	char function[128];
	int count = 0;

	if (!log)
		return 0;
	while (fscanf(log, "%*s %127s", function) == 1)
		count += !strncmp(function, prefix, strlen(prefix));
	fclose(log);
	return count;
}

void machine_add_nvidia(int n, const char *model)
{
	char text[512];

	snprintf(text, sizeof(text),
		 "Model: \t\t %s\nIRQ:   \t\t 142\nGPU UUID: \t " DOUBLE_GPU_UUID "\n"
		 "Bus Location: \t 0000:%02x:00.0\nDevice Minor: \t %d\nGPU Excluded:\t No\n",
		 model ? model : DOUBLE_NAME, n, n + 1, n);
	write_numbered("/proc/driver/nvidia/gpus/0000:%02x:00.0/information", n + 1, text);
	machine_write("/proc/driver/nvidia/capabilities/mig/config", "");
	write_numbered("/dev/nvidia%d", n, "");
}

void machine_add_amd(int n, uint64_t unique_id)
{
	char text[512];

	machine_write("/sys/class/kfd/kfd/topology/nodes/0/properties",
		      "cpu_cores_count 16\nsimd_count 0\n");
	snprintf(text, sizeof(text),
		 "cpu_cores_count 0\nsimd_count 416\nlocation_id %d\ndomain 0\n"
		 "drm_render_minor %d\nunique_id %" PRIu64 "\n",
		 (n + 1) << 8, 128 + n, unique_id);
	write_numbered("/sys/class/kfd/kfd/topology/nodes/%d/properties", n + 1, text);
	snprintf(text, sizeof(text), "%d\n", 1000 + n);
	write_numbered("/sys/class/kfd/kfd/topology/nodes/%d/gpu_id", n + 1, text);
	write_numbered("/sys/class/kfd/kfd/topology/nodes/%d/name", n + 1, "aldebaran\n");
	write_numbered("/sys/class/drm/renderD%d/device/mem_info_vram_total", 128 + n,
		       "17179869184\n");
	write_numbered("/dev/dri/renderD%d", 128 + n, "");
	machine_write("/dev/kfd", "");
}

void machine_plug(int n, int root_port, int numa_node)
{
	char card[96], target[128], node[16];

	snprintf(card, sizeof(card), "pci0000:00/0000:00:%02x.0/0000:f0:00.0/0000:%02x:00.0",
		 root_port, n + 1);
	snprintf(node, sizeof(node), "%d\n", numa_node);
	write_file(scratch_path("root/sys/bus/%s/numa_node", card), node);
	/* A virtual function's id, then a command, a status, a revision and a class. */
	write_file(scratch_path("root/sys/bus/%s/config", card),
		   "\xff\xff\xff\xff\1\1\1\1\xa1\1\2\3");
	/* The kernel's is in /sys/devices, which is not ours to cover. */
	snprintf(target, sizeof(target), "../../%s", card);
	machine_write("/sys/bus/pci/devices/.keep", "");
	require(!symlink(target, scratch_path("root/sys/bus/pci/devices/0000:%02x:00.0", n + 1)));
}

void machine_unplug(int n)
{
	char ones[65] = "";

	memset(ones, 0xff, sizeof(ones) - 1);
	write_numbered("/sys/bus/pci/devices/0000:%02x:00.0/config", n + 1, ones);
}

static bool write_setting(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");

	if (!file)
		return false;
	fputs(text, file);
	return !fclose(file);
}

static bool unshare_mounts(void)
{
	char users[32], groups[32];

	snprintf(users, sizeof(users), "%u %u 1", geteuid(), geteuid());
	snprintf(groups, sizeof(groups), "%u %u 1", getegid(), getegid());
	if (!unshare(CLONE_NEWNS))
		return true;
	return !unshare(CLONE_NEWUSER | CLONE_NEWNS) &&
	       write_setting("/proc/self/setgroups", "deny") &&
	       write_setting("/proc/self/uid_map", users) &&
	       write_setting("/proc/self/gid_map", groups);
}

void machine_enter(void)
{
	static const char *const trees[] = { "/proc/driver", "/sys/class", "/sys/bus", "/dev" };

	machine_will_cover("/dev/");
	if (!unshare_mounts() || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL))
		skip_because("needs a mount namespace");
	machine_write("/dev/null", "");
	require(!mount("/dev/null", scratch_path("root/dev/null"), NULL, MS_BIND, NULL));
	for (size_t i = 0; i < COUNT_OF(trees); i++) {
		write_file(scratch_path("root%s/.keep", trees[i]), "");
		if (mount(scratch_path("root%s", trees[i]), trees[i], NULL, MS_BIND | MS_REC, NULL))
			skip_because(
				"needs to mount over /proc/driver, /sys/class, /sys/bus and /dev");
	}
}
