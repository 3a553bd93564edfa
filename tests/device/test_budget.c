// SPDX-License-Identifier: MIT
/* The variables that tell frameworks about a share. */
#include "support/actor.h"
#include "support/machine.h"

#include "run/budget.h"

#define TORCH_CAP "per_process_memory_fraction:"

static const char *const names[] = {
	"XLA_PYTHON_CLIENT_PREALLOCATE",
	"TF_FORCE_GPU_ALLOW_GROWTH",
	"XLA_PYTHON_CLIENT_MEM_FRACTION",
	"XLA_CLIENT_MEM_FRACTION",
	"CUPY_GPU_MEMORY_LIMIT",
	"PYTORCH_CUDA_ALLOC_CONF",
	"PYTORCH_HIP_ALLOC_CONF",
	"PYTORCH_ALLOC_CONF",
	"CUDA_MPS_PINNED_DEVICE_MEM_LIMIT",
};

static void clear(void)
{
	setenv("GPULOCK_DEVICES", "a:24G,b:48G,c", 1);
	for (size_t i = 0; i < COUNT_OF(names); i++)
		unsetenv(names[i]);
}

/* The values in the order above, with "-" for unset. */
static const char *values(void)
{
	static char text[1024];

	text[0] = '\0';
	for (size_t i = 0; i < COUNT_OF(names); i++)
		gpulock_text_append(text, sizeof(text), "%s%s", i ? " " : "",
				    getenv(names[i]) ? getenv(names[i]) : "-");
	return text;
}

static const char *exported(const char *words, bool cap)
{
	struct gpulock_lock *lock;

	require(!acquire_words(words, &lock) && !budget_export(lock, cap));
	gpulock_release(lock);
	return values();
}

/* Goes on as the command of such a run. */
static void enter(const char *words, bool cap)
{
	struct gpulock_lock *lock;

	require(!acquire_words(words, &lock) && !budget_export(lock, cap));
	setenv("GPULOCK_TOKEN", token_of(lock), 1);
}

static void only_a_share_of_a_device_stops_preallocation(void)
{
	clear();
	assert_string_equal(exported("device=a", true), "- - - - - - - - -");
	assert_string_equal(exported("name=x fraction=1/2", true), "- - - - - - - - -");
	assert_string_equal(exported("shared", true), "false true - - - - - - -");
	clear();
	assert_string_equal(exported("fraction=1/4", false), "false true - - - - - - -");
}

static void a_cap_is_the_share(void)
{
	clear();
	assert_string_equal(exported("device=b mem=4G", true),
			    "false true 0.083333 - 8.3333% - - " TORCH_CAP "0.083333 0=4096MB");
	clear();
	assert_string_equal(exported("device=a,b mem=12G", true),
			    "false true 0.250000 - 25.0000% - - " TORCH_CAP
			    "0.250000 0=12288MB,1=12288MB");
	clear();
	assert_string_equal(exported("device=c,b fraction=1/2", true),
			    "false true 0.500000 - 50.0000% - - " TORCH_CAP "0.500000 1=24576MB");
}

static void what_the_user_set_stays(void)
{
	clear();
	setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "true", 1);
	setenv("TF_FORCE_GPU_ALLOW_GROWTH", "false", 1);
	setenv("XLA_PYTHON_CLIENT_MEM_FRACTION", ".9", 1);
	setenv("CUPY_GPU_MEMORY_LIMIT", "1000", 1);
	setenv("PYTORCH_ALLOC_CONF", "per_process_memory_fraction : 0.5,a:b", 1);
	setenv("CUDA_MPS_PINNED_DEVICE_MEM_LIMIT", "0=1G", 1);
	assert_string_equal(exported("fraction=1/4", true),
			    "true false .9 - 1000 - - per_process_memory_fraction : 0.5,a:b 0=1G");
	clear();
	setenv("XLA_CLIENT_MEM_FRACTION", ".2", 1);
	assert_contains(exported("fraction=1/4", true), "- true - .2 25.0000% ");
}

static void pytorchs_own_options_are_added_to(void)
{
	clear();
	setenv("PYTORCH_ALLOC_CONF", "expandable_segments:True,\r", 1);
	assert_contains(exported("fraction=1/4", true),
			"% - - expandable_segments:True," TORCH_CAP "0.250000 ");
	clear();
	setenv("PYTORCH_HIP_ALLOC_CONF", "", 1);
	setenv("PYTORCH_ALLOC_CONF", "a:b", 1);
	assert_contains(exported("fraction=1/4", true), "% - " TORCH_CAP "0.250000 a:b ");
}

static void a_nested_cap_narrows_the_one_around_it(void)
{
	clear();
	setenv("PYTORCH_CUDA_ALLOC_CONF", "a:b", 1);
	enter("device=b,a fraction=1/2", true);
	enter("device=a", false);
	assert_contains(values(),
			"0.500000 - 50.0000% a:b," TORCH_CAP "0.500000 - - 0=24576MB,1=12288MB");
	assert_string_equal(exported("device=a fraction=1/2", true),
			    "false true 0.250000 - 25.0000% a:b," TORCH_CAP
			    "0.250000 - - 0=6144MB");
}

static void a_whole_lock_within_a_share_is_a_share(void)
{
	clear();
	enter("device=a fraction=1/4", false);
	clear();
	assert_contains(exported("device=a", true), "false true 0.250000 ");
}

static void the_placeholder_changes_nothing(void)
{
	clear();
	machine_with_drivers("stub");
	machine_enter();
	assert_string_equal(exported("fraction=1/4", true), "- - - - - - - - -");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(only_a_share_of_a_device_stops_preallocation),
		machine_test(a_cap_is_the_share),
		machine_test(what_the_user_set_stays),
		machine_test(pytorchs_own_options_are_added_to),
		machine_test(a_nested_cap_narrows_the_one_around_it),
		machine_test(a_whole_lock_within_a_share_is_a_share),
		machine_test(the_placeholder_changes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
