// SPDX-License-Identifier: MIT
/* Declared devices, lists, the CUDA mask's grammar and the placeholder. */
#include "device/expect.h"
#include "device/nvidia/cuda.h"
#include "device/nvidia/nvml.h"
#include "support/actor.h"

static void declare(const char *devices)
{
	setenv("GPULOCK_DEVICES", devices, 1);
}

static const char *numbered(const char *prefix, int count)
{
	static char text[4096];

	text[0] = '\0';
	for (int i = 0; i < count; i++)
		gpulock_text_append(text, sizeof(text), "%s%s%d", i ? "," : "", prefix, i);
	return text;
}

static void enter_machine_without_gpu(void)
{
	machine_without(CUDA_LIBRARY);
	machine_without(NVML_LIBRARY);
	machine_enter();
}

static void test_declared_devices_as_people_type_them(void)
{
	declare(" a : 24 GiB, B ,b:512m,gpu-AB12");
	assert_ids(select_here(NULL), "a,B,b,GPU-ab12");
	assert_int_equal(inventory.devices[0].memory, UINT64_C(24) << 30);
	assert_int_equal(inventory.devices[1].memory, 0);
	assert_int_equal(inventory.devices[2].memory, 512 << 20);
	assert_ids(select_here(" b , 1,GPU-Ab"), "b,B,GPU-ab12");
}

static void test_bad_declarations(void)
{
	static const char *const bad[] = { "a,a",  "7",	     "a,,", ",",    "a:",	  "a:0",
					   "a:2X", "/dev/x", "a b", ":24G", "GPU-a,gpu-A" };
	char overlong[300];

	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		declare(bad[i]);
		assert_refused(select_here(NULL), EINVAL, "GPULOCK_DEVICES");
	}
	snprintf(overlong, sizeof(overlong), "a:1%200sjunk", "");
	declare(overlong);
	assert_refused(select_here(NULL), EINVAL, "GPULOCK_DEVICES");
}

static void test_trailing_commas_and_carriage_returns(void)
{
	declare("a:1G,b, \r");
	assert_ids(select_here(NULL), "a,b");
	assert_ids(select_here("1,0,"), "b,a");
	assert_ids(select_here("b,\r\n"), "b");
	enter_machine_without_gpu();
	declare("\r");
	assert_ids(select_here(NULL), "index-0");
}

static void test_quotes_are_named(void)
{
	declare("\"a:24G,b:24G\"");
	assert_refused(select_here(NULL), EINVAL, "GPULOCK_DEVICES has quotes");
	declare("''");
	assert_refused(select_here(NULL), EINVAL, "GPULOCK_DEVICES has quotes");
	declare("a,b");
	assert_refused(select_here("'0,1'"), EINVAL, "has quotes");
	set_mask("\"0,1\"");
	assert_refused(select_here(NULL), ENODEV, "has quotes");
	assert_refused(select_here("b"), ENODEV, "has quotes");
	setenv("GPULOCK_REQUIRE_GPU", "\"1\"", 1);
	assert_refused(select_here(NULL), EINVAL, "GPULOCK_REQUIRE_GPU has quotes");
}

static void test_a_size_without_a_unit(void)
{
	declare("a:24");
	assert_refused(try_words("device=a"), EINVAL, "'24' needs a unit");
	/* What nvidia-smi prints, in MiB. */
	declare("a:24G,b: 24576");
	assert_refused(try_words("device=a"), EINVAL, "needs a unit");
	declare("a:24B,b:25769803776");
	assert_refused(try_words("mem=25G"), ERANGE, "has, which is 24G");
	assert_null(strstr(gpulock_message(), "unit"));
}

static void test_the_limit(void)
{
	declare(numbered("d", MAX_DEVICES));
	assert_ids(select_here("127"), "d127");
	assert_int_equal(select_here(numbered("", MAX_DEVICES)), 0);
	assert_refused(select_here(numbered("", MAX_DEVICES + 1)), E2BIG, "128");
	declare(numbered("d", MAX_DEVICES + 1));
	assert_refused(select_here(NULL), E2BIG, "128");
}

static void test_bad_lists(void)
{
	static const char *const malformed[] = {
		"", ",", "0,,", ",0", "0 1", "0;1", "+1", "a\033"
	};

	declare("a,b");
	for (size_t i = 0; i < COUNT_OF(malformed); i++)
		assert_refused(select_here(malformed[i]), EINVAL, "is not a device");
	assert_refused(select_here("-1"), EINVAL, "numbered from 0");
	assert_refused(select_here("0,a"), EINVAL, "twice");
	assert_refused(select_here("2"), ENODEV, "sees 2");
	assert_refused(select_here("99999999999999999999"), ENODEV, "sees 2");
	assert_refused(select_here("z"), ENODEV, "'z'");
}

static void test_mask_grammar(void)
{
	static const char *const cases[][2] = {
		{ "2,1", "GPU-c2,GPU-b" },
		{ "0,2,-1,1", "a,GPU-c2" },
		{ "3,2,two,1", "GPU-c3,GPU-c2" },
		{ "0,,1", "a" },
		{ "0,9,1", "a" },
		{ "0, 1", "a,GPU-b" },
		{ "+3", "GPU-c3" },
		{ "-0", "a" },
		{ "1gpu2,2x", "GPU-b,GPU-c2" },
		{ "0,GPU-b", "a" },
		{ "GPU-b,2", "GPU-b" },
		{ "gpu-C3,a", "GPU-c3,a" },
		{ "GPU-b,GPU-c,a", "GPU-b" },
		{ "4x", "4x" },
	};
	static const char *const hide_all[] = { "",	 "-1",	  "NoDevFiles",	 "0,1,0",
						"GPU-c", "GPU-z", "GPU-b,GPU-b", "99999999999" };

	declare("a,GPU-b,GPU-c2,GPU-c3,4x");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		set_mask(cases[i][0]);
		assert_ids(select_here(NULL), cases[i][1]);
	}
	for (size_t i = 0; i < COUNT_OF(hide_all); i++) {
		set_mask(hide_all[i]);
		assert_refused(select_here(NULL), ENODEV, "CUDA_VISIBLE_DEVICES");
	}
}

static void test_lists_stay_within_the_mask(void)
{
	declare("a,b,c,d");
	set_mask("3,1");
	assert_ids(select_here("1,0"), "b,d");
	assert_string_equal(exported(false),
			    "CUDA_VISIBLE_DEVICES=1,3 CUDA_DEVICE_ORDER=PCI_BUS_ID");
	assert_contains(exported(true), "CUDA_VISIBLE_DEVICES=b,d ");
	assert_refused(select_here("a"), ENODEV, "CUDA_VISIBLE_DEVICES is '3,1'");
	assert_refused(select_here("2"), ENODEV, "CUDA_VISIBLE_DEVICES is '3,1'");
}

static void test_placeholder_ignores_masks(void)
{
	enter_machine_without_gpu();
	set_mask("");
	assert_ids(select_here(NULL), "index-0");
	assert_ids(select_here("5,index-02,0"), "index-5,index-2,index-0");
	assert_int_equal(inventory.devices[selection.indices[0]].ordinal, 5);
	assert_string_equal(exported(false), "");
	assert_ids(select_here("1,2"), "index-1,index-2");
	assert_ids(select_here("2,1"), "index-2,index-1");
	assert_ids(select_here(NULL), "index-0");
	assert_refused(select_here("3,index-3"), EINVAL, "twice");
	assert_refused(select_here(GPU_ID(0)), ENODEV, "no GPU");
	assert_refused(select_here("99999999999"), ENODEV, "no GPU");
	assert_int_equal(select_here(numbered("", MAX_DEVICES)), 0);
}

static void test_placeholder_inside_a_lock(void)
{
	enter_machine_without_gpu();
	setenv("GPULOCK_IDS", "index-3,index-1", 1);
	assert_ids(select_here(NULL), "index-3,index-1");
	assert_ids(select_here("0,2"), "index-3,index-2");
	assert_ids(select_here("3"), "index-3");
	setenv("GPULOCK_IDS", "a,b", 1);
	assert_ids(select_here(NULL), "index-0");
}

static void test_require_gpu(void)
{
	static const char *const on[] = { "1", "TRUE", " yes ", "On" };
	static const char *const off[] = { "0", "False", "no", "OFF", "", " " };
	static const char *const junk[] = { "2", "y", "1,1", "," };

	enter_machine_without_gpu();
	for (size_t i = 0; i < COUNT_OF(on); i++) {
		setenv("GPULOCK_REQUIRE_GPU", on[i], 1);
		assert_refused(select_here("0"), ENXIO, "GPULOCK_REQUIRE_GPU");
	}
	for (size_t i = 0; i < COUNT_OF(off); i++) {
		setenv("GPULOCK_REQUIRE_GPU", off[i], 1);
		assert_ids(select_here("0"), "index-0");
	}
	for (size_t i = 0; i < COUNT_OF(junk); i++) {
		setenv("GPULOCK_REQUIRE_GPU", junk[i], 1);
		assert_refused(select_here("0"), EINVAL, "GPULOCK_REQUIRE_GPU");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(test_declared_devices_as_people_type_them),
		machine_test(test_bad_declarations),
		machine_test(test_trailing_commas_and_carriage_returns),
		machine_test(test_quotes_are_named),
		machine_test(test_a_size_without_a_unit),
		machine_test(test_the_limit),
		machine_test(test_bad_lists),
		machine_test(test_mask_grammar),
		machine_test(test_lists_stay_within_the_mask),
		machine_test(test_placeholder_ignores_masks),
		machine_test(test_placeholder_inside_a_lock),
		machine_test(test_require_gpu),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
