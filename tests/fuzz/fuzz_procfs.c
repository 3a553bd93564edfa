// SPDX-License-Identifier: MIT
/* The input is each of the files that we read from /proc and /sys, and the target of a link. */
#include "base/buffer.h"
#include "base/program.h"
#include "device/amd/amd.h"
#include "device/entry.h"
#include "device/nvidia/nvidia.h"
#include "fuzz/fuzz.h"
#include "monitor/isolation.h"
#include "monitor/nodes.h"

static void read_stat(const char *text)
{
	struct buffer line = { 0 };
	struct proc_stat stat;

	ensure(!gpulock_proc_parse_stat(text, &stat) || stat.parent >= 0);
	/* A process chooses its own name, which must not change what is read. */
	gpulock_buffer_printf(&line, "7 (%s) S 5 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 3 0 99 0\n", text);
	ensure(gpulock_proc_parse_stat(line.data, &stat));
	ensure(stat.state == 'S' && stat.parent == 5 && stat.threads == 3 && stat.start == 99);
	free(line.data);
}

static void ensure_sound_device(const struct device *device)
{
	char again[NAME_SIZE];

	ensure(device->minor >= -1 && memchr(device->name, '\0', sizeof(device->name)));
	ensure(is_printable(device->pci, sizeof(device->pci)));
	if (!device->id[0])
		return;
	ensure_sound_key(device->id);
	/* Two spellings would be two locks. */
	memcpy(again, device->id, NAME_SIZE);
	gpulock_id_normalise(again);
	ensure(!strcmp(again, device->id));
}

static void read_devices(const char *text)
{
	struct device nvidia = { 0 }, amd = { 0 };

	gpulock_nvidia_parse_information(text, &nvidia);
	ensure_sound_device(&nvidia);
	ensure(!nvidia.id[0] || (strlen(nvidia.id) == 40 && strcasestr(text, nvidia.id)));
	gpulock_amd_parse_properties(text, &amd);
	ensure_sound_device(&amd);
}

static void read_link(const char *target)
{
	char path[NODE_PATH_SIZE];
	struct node node, again;

	if (!gpulock_node_parse(target, &node))
		return;
	gpulock_node_path(node, path);
	ensure(!strncmp(target, "/dev/", strlen("/dev/")) && gpulock_node_parse(path, &again));
	ensure(again.kind == node.kind && again.minor == node.minor);
}

static void read_mounts(const char *text)
{
	static const char path[] = "/var/tmp/gpulock";
	struct buffer remedied = { 0 };

	ensure(gpulock_isolation_parse(text, path, false) != ISOLATION_CONTAINER);
	ensure(gpulock_isolation_parse(text, path, true) != ISOLATION_PRIVATE_TMP ||
	       strstr(text, "systemd-private"));
	/* The mount that `doctor` advises works, whatever was mounted before it. */
	gpulock_buffer_printf(&remedied, "%s\n9 1 8:1 %s %s rw - ext4 /dev/sda1 rw\n", text, path,
			      path);
	ensure(gpulock_isolation_parse(remedied.data, path, true) == ISOLATION_NONE);
	free(remedied.data);
}

/* As the arguments of an interpreter. What is stored is one printable word of them. */
static void name_program(char *text)
{
	char name[COMMAND_SIZE], *second = strchr(text, '\0');

	gpulock_program_of((char *const[]){ "python", text, second, NULL }, name);
	ensure(!strchr(name, '/') && !strchr(name, '\n'));
}

void fuzz(char *text, size_t size)
{
	name_program(text);
	(void)size;
	read_stat(text);
	read_devices(text);
	read_link(text);
	read_mounts(text);
}
