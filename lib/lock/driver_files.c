// SPDX-License-Identifier: MIT
#include "lock/driver_files.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"

/* Where libraries are without a cache, as with musl, in a minimal image or on NixOS. */
#define USUAL_FOLDERS                                                                  \
	"/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:/lib64:/usr/lib64:/lib:" \
	"/usr/local/lib:/usr/lib:/run/opengl-driver/lib"

struct driver_file {
	const char *name;
	char *path;
	int error; /* why the search may have missed it, or 0 */
};

/* To go on without the file for such a reason could double-book a card. */
static bool is_mishap(int error)
{
	return error == EMFILE || error == ENFILE || error == ENOMEM || error == EIO;
}

/* Is it a library that this process could load? If so, this is the one. */
static bool consider(const char *path, void *data)
{
	struct driver_file *file = data;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	unsigned char start[EI_NIDENT] = "";
	char *folder;

	if ((fd < 0 || read(fd, start, sizeof(start)) < 0) && is_mishap(errno))
		file->error = errno;
	if (fd >= 0)
		close(fd);
	if (memcmp(start, ELFMAG, SELFMAG) ||
	    start[EI_CLASS] != (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32))
		return file->error;

	/* Links are not resolved, so that the path leads to the new file after an upgrade. */
	folder = path[0] == '/' ? strdup("") : getcwd(NULL, 0);
	if (!folder || asprintf(&file->path, "%s%s%s", folder, *folder ? "/" : "", path) < 0) {
		file->path = NULL;
		file->error = errno;
	}
	free(folder);
	return true;
}

static int consider_loaded(struct dl_phdr_info *object, size_t size, void *data)
{
	const struct driver_file *file = data;
	const char *slash = strrchr(object->dlpi_name, '/');

	(void)size;
	return slash && !strcmp(slash + 1, file->name) && consider(object->dlpi_name, data);
}

static bool search_folders(const char *list, struct driver_file *file)
{
	char path[PATH_MAX];

	for (const char *end; list && *list; list = end + !!*end) {
		end = list + strcspn(list, ":;");
		snprintf(path, sizeof(path), "%.*s%s%s", (int)(end - list), list,
			 end > list ? "/" : "", file->name);
		if (consider(path, file))
			return true;
	}
	return false;
}

bool gpulock_ld_cache_find(const char *cache, size_t size, const char *name,
			   bool (*visit)(const char *path, void *data), void *data)
{
	static const char magic[] = "glibc-ld.so.cache1.1";
	const char *start = memmem(cache, size, magic, strlen(magic));
	struct {
		char magic[20];
		uint32_t count, unused[6];
	} header;
	struct {
		uint32_t flags, name, path, unused[3]; /* the strings are offsets from the header */
	} entry;

	size -= start ? (size_t)(start - cache) : size;
	if (size < sizeof(header))
		return false;
	memcpy(&header, start, sizeof(header));
	for (size_t at = sizeof(header); header.count-- && at + sizeof(entry) <= size;
	     at += sizeof(entry)) {
		memcpy(&entry, start + at, sizeof(entry));
		if (entry.name < size && size - entry.name > strlen(name) &&
		    !memcmp(start + entry.name, name, strlen(name) + 1) && entry.path < size &&
		    memchr(start + entry.path, '\0', size - entry.path) &&
		    visit(start + entry.path, data))
			return true;
	}
	return false;
}

static bool search_cache(struct driver_file *file)
{
	int fd = open("/etc/ld.so.cache", O_RDONLY | O_CLOEXEC);
	char *cache = MAP_FAILED;
	struct stat st;
	bool found;

	if (fd >= 0 && !fstat(fd, &st))
		cache = mmap(NULL, (size_t)st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (cache == MAP_FAILED && is_mishap(errno))
		file->error = errno;
	if (fd >= 0)
		close(fd);
	if (cache == MAP_FAILED)
		return file->error;
	found = gpulock_ld_cache_find(cache, (size_t)st.st_size, file->name, consider, file);
	munmap(cache, (size_t)st.st_size);
	return found;
}

static void search(struct driver_file *file)
{
	if (!dl_iterate_phdr(consider_loaded, file) &&
	    !search_folders(secure_getenv("LD_LIBRARY_PATH"), file) && !search_cache(file))
		search_folders(USUAL_FOLDERS, file);
}

int gpulock_driver_file(size_t index, const char **path)
{
	static const char *const names[DRIVER_FILES] = { "libnvidia-ml.so.1", "libcuda.so.1" };
	static const char *paths[DRIVER_FILES]; /* empty if there is no such file */
	struct driver_file file = { .name = names[index] };

	/* A child forked during the search would find the loader locked for ever. */
	gpulock_global_lock();
	if (!paths[index]) {
		search(&file);
		if (!file.error)
			paths[index] = file.path ? file.path : "";
	}
	*path = paths[index] && *paths[index] ? paths[index] : NULL;
	gpulock_global_unlock();
	if (file.error)
		return failure(file.error, "cannot look for %s: %s", file.name,
			       strerror(file.error));
	return 0;
}
