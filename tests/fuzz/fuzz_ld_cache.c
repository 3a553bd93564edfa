// SPDX-License-Identifier: MIT
/* The input is /etc/ld.so.cache, with or without its magic. */
#include "base/buffer.h"
#include "fuzz/fuzz.h"
#include "lock/driver_files.h"

static bool check_path(const char *path, void *data)
{
	const struct buffer *cache = data;

	ensure(path >= cache->data && path + strlen(path) < cache->data + cache->length);
	return false;
}

void fuzz(char *text, size_t size)
{
	struct buffer cache = { 0 };

	gpulock_buffer_printf(&cache, size & 1 ? "glibc-ld.so.cache1.1" : "ld.so");
	gpulock_buffer_add(&cache, text, size);
	ensure(!gpulock_ld_cache_find(cache.data, cache.length, "a", check_path, &cache));
	free(cache.data);
}
