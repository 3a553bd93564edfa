// SPDX-License-Identifier: MIT
#include "fuzz/scratch.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "fuzz/fuzz.h"

static struct directory dir;

static int remove_file(void *data, const char *name)
{
	unlinkat(dir.fd, name, 0);
	return 0;
}

void scratch_empty(void)
{
	ensure(!gpulock_directory_list(scratch_directory(), remove_file, NULL));
}

static void remove_directory(void)
{
	scratch_empty();
	rmdir(dir.path);
}

const struct directory *scratch_directory(void)
{
	const char *parent = getenv("TMPDIR");
	char path[PATH_MAX];

	if (dir.path[0])
		return &dir;
	snprintf(path, sizeof(path), "%s/gpulock-fuzz.XXXXXX", parent ? parent : "/tmp");
	ensure(mkdtemp(path) && !setenv("GPULOCK_DIR", path, 1));
	ensure(!gpulock_directory_open(&dir, false) && !atexit(remove_directory));
	return &dir;
}

int scratch_write(enum file_kind kind, const char *key, uint32_t number, const void *bytes,
		  size_t size)
{
	char name[FILE_NAME_SIZE];
	int fd;

	gpulock_name_format(name, kind, key, number);
	/* ext4 writes a file out to disk if it is opened with O_TRUNC. */
	unlinkat(scratch_directory()->fd, name, 0);
	fd = openat(dir.fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	ensure(fd >= 0 && write(fd, bytes, size) == (ssize_t)size);
	return fd;
}
