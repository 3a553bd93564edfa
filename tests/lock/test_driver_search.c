// SPDX-License-Identifier: MIT
/* The driver's files are found where the loader would find them, or containers double-book. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <unistd.h>

#include "gpulock.h"
#include "lock/driver_files.h"
#include "support/actor.h"
#include "support/machine.h"

#define NVML "libnvidia-ml.so.1"
#define SYSTEM_CACHE "/etc/ld.so.cache"

/* A cache with two entries of one name, in glibc's format. */
struct cache {
	char magic[20];
	uint32_t count, unused[6];
	struct {
		uint32_t flags, name, path, unused[3];
	} entries[2];
	char name[32], paths[2][512];
};

static struct cache cache_of(const char *first, const char *second)
{
	struct cache cache = { .magic = "glibc-ld.so.cache1.1", .count = 2, .name = NVML };

	snprintf(cache.paths[0], sizeof(cache.paths[0]), "%s", first);
	snprintf(cache.paths[1], sizeof(cache.paths[1]), "%s", second);
	for (size_t i = 0; i < COUNT_OF(cache.entries); i++) {
		cache.entries[i].name = offsetof(struct cache, name);
		cache.entries[i].path = offsetof(struct cache, paths) + i * sizeof(cache.paths[0]);
	}
	return cache;
}

static bool count_path(const char *path, void *count)
{
	(void)path;
	++*(int *)count;
	return false;
}

static int paths_in(const struct cache *cache, size_t size, const char *name)
{
	int count = 0;

	gpulock_ld_cache_find((const char *)cache, size, name, count_path, &count);
	return count;
}

static bool exists(const char *path, void *unused)
{
	(void)unused;
	return !access(path, R_OK);
}

static void the_systems_own_cache_is_understood(void **state)
{
	static char cache[4 << 20];
	int fd = open(SYSTEM_CACHE, O_RDONLY | O_CLOEXEC);
	ssize_t size;

	if (fd < 0)
		skip_because("needs glibc's " SYSTEM_CACHE);
	size = read(fd, cache, sizeof(cache));
	close(fd);
	require(size > 0);
	assert_true(gpulock_ld_cache_find(cache, (size_t)size, "libc.so.6", exists, NULL));
	assert_false(gpulock_ld_cache_find(cache, (size_t)size, "libc.so.", exists, NULL));
}

static void a_damaged_cache_gives_only_what_is_whole(void **state)
{
	const struct cache whole = cache_of("/a", "/b");
	struct cache cache = whole;

	assert_int_equal(paths_in(&cache, sizeof(cache), NVML), 2);
	assert_int_equal(paths_in(&cache, sizeof(cache), "libcuda.so.1"), 0);
	for (size_t size = 0; size <= cache.entries[1].path + strlen("/b"); size++)
		assert_int_equal(paths_in(&cache, size, NVML),
				 size > cache.entries[0].path + strlen("/a"));
	cache.count = UINT32_MAX;
	assert_int_equal(paths_in(&cache, sizeof(cache), NVML), 2);
	cache = whole;
	cache.magic[0] = 'G';
	assert_int_equal(paths_in(&cache, sizeof(cache), NVML), 0);
}

/* Makes FOLDER/libnvidia-ml.so.1, as far as its header says which processes can load it. */
static const char *add_library(const char *folder, bool loadable)
{
	const char *path = scratch_path("%s/" NVML, folder);

	write_file(path, loadable == (sizeof(void *) == 8) ? "\177ELF\2" : "\177ELF\1");
	return path;
}

static void enter_with_cache(const struct cache *cache, size_t size)
{
	int fd = open(scratch_path("cache"), O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

	require(write(fd, cache, size) == (ssize_t)size && !close(fd));
	machine_without(NVML);
	machine_enter();
	if (mount(scratch_path("cache"), SYSTEM_CACHE, NULL, MS_BIND, NULL))
		skip_because("needs to mount over " SYSTEM_CACHE);
	unsetenv("LD_LIBRARY_PATH");
}

static const char *found(void)
{
	const char *path;

	assert_int_equal(gpulock_driver_file(0, &path), 0);
	return path ? path : "nothing";
}

static void the_cache_leads_past_another_architecture(void)
{
	struct cache cache = cache_of(add_library("other", false), add_library("own", true));

	enter_with_cache(&cache, sizeof(cache));
	assert_string_equal(found(), cache.paths[1]);
}

static void the_library_path_comes_first_and_outlasts_a_chdir(void)
{
	struct cache cache = cache_of(add_library("cached", true), "");
	const char *own = add_library("own", true);

	enter_with_cache(&cache, sizeof(cache));
	require(!chdir(scratch_path("own")));
	/* An empty entry is the working directory. */
	setenv("LD_LIBRARY_PATH", "/missing;:/missing", 1);
	assert_string_equal(found(), own);
}

static void an_empty_cache_is_no_error(void)
{
	enter_with_cache(&(struct cache){ 0 }, 0);
	assert_string_equal(found(), "nothing");
}

static void a_search_without_descriptors_is_an_error_and_is_made_again(void)
{
	struct cache cache = cache_of(add_library("own", true), "");
	struct rlimit limit;
	const char *path;

	enter_with_cache(&cache, sizeof(cache));
	require(!getrlimit(RLIMIT_NOFILE, &limit) &&
		!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }));
	assert_int_equal(gpulock_driver_file(0, &path), -EMFILE);
	assert_contains(gpulock_message(), NVML);
	require(!setrlimit(RLIMIT_NOFILE, &limit));
	assert_string_equal(found(), cache.paths[0]);
}

static void a_card_can_be_locked_while_an_upgrade_has_removed_the_files(void)
{
	machine_without(NVML);
	machine_without("libcuda.so.1");
	machine_with_drivers("gpu");
	require(!unlink(scratch_path("lib/libcuda.so.1")));
	assert_int_equal(try_words("device=0 wait=0"), 0);
	require(!unlink(scratch_path("lib/" NVML)));
	assert_int_equal(try_words("device=0 wait=0"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_systems_own_cache_is_understood),
		cmocka_unit_test(a_damaged_cache_gives_only_what_is_whole),
		machine_test(the_cache_leads_past_another_architecture),
		machine_test(the_library_path_comes_first_and_outlasts_a_chdir),
		machine_test(an_empty_cache_is_no_error),
		machine_test(a_search_without_descriptors_is_an_error_and_is_made_again),
		machine_test(a_card_can_be_locked_while_an_upgrade_has_removed_the_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
