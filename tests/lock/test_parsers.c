// SPDX-License-Identifier: MIT
/* What is damaged in a stored line costs that line, or that fact, and no more. */
#include <stdio.h>

#include "format/history_line.h"
#include "format/names.h"
#include "format/outer.h"
#include "format/policy.h"
#include "format/ticket.h"
#include "format/token.h"
#include "support/sandbox.h"

static bool parses_as_history(const char *text)
{
	struct history_entry entry;
	char line[2 * MAX_ENTRY_LENGTH];

	snprintf(line, sizeof(line), "%s", text);
	return gpulock_history_parse(line, &entry);
}

static void a_history_line_is_whole_or_nothing(void **state)
{
	static const char *const junk[] = {
		"",
		"1\t.",
		"1\t1\t2\t3\t.",
		"0\t1\t2\t3\t0\t0\t0\t0\t0\t0\ta\tp\tl\t.",
		"2\t1\t2\t3\t0\t0\t0\t0\t0\t0\ta\tp\tl\t.",
		"1\t3\t2\t3\t0\t0\t0\t0\t0\t0\ta\tp\tl\t.",
		"1\t1\t4\t3\t0\t0\t0\t0\t0\t0\ta\tp\tl\t.",
		"1\t1x\t2\t3\t0\t0\t0\t0\t0\t0\ta\tp\tl\t.",
		"1\t1\t2\t3\t0\t0\t0\t0\t0\t0\ta\t.",
	};
	char line[2 * MAX_ENTRY_LENGTH], key[KEY_SIZE];
	const char *keys = line;

	assert_true(parses_as_history("1\t1\t2\t3\t0\t0\t0\t0\t0\t0\ta\tp\tl\tlater\t."));
	for (size_t i = 0; i < COUNT_OF(junk); i++)
		assert_false(parses_as_history(junk[i]));
	snprintf(line, sizeof(line), "1\t1\t2\t3\t0\t0\t0\t0\t0\t0\ta\tp\t%*s\t.", MAX_ENTRY_LENGTH,
		 "");
	assert_false(parses_as_history(line));
	snprintf(line, sizeof(line), "%0200d,b", 0);
	assert_int_equal(strlen(gpulock_history_next_key(&keys, key)), KEY_SIZE - 1);
	assert_string_equal(gpulock_history_next_key(&keys, key), "b");
}

static void a_policy_with_a_bad_line_is_arrival(void **state)
{
	static const char *const junk[] = { "order=fair\npatience=soon",
					    "order=fair\npatience=9999d",
					    "version=2\norder=fair",
					    "patience=1h",
					    "order=fair\nmax_idle=soon",
					    "order=fair\nmax_idle=9999d",
					    "order=\"fair'",
					    "order=\"" };
	struct policy policy;

	for (size_t i = 0; i < COUNT_OF(junk); i++) {
		assert_false(gpulock_policy_parse(junk[i], &policy));
		assert_false(policy.fair);
	}
}

static void a_policy_may_have_comments_and_quotes(void **state)
{
	static const char *const texts[] = {
		"order=fair  # since May\npatience=2h # was 4h",
		"# order=arrival\r\n; patience=1h\r\n\r\nOrder = \"fair\"\r\npatience='2h'; "
		"short\r\n",
	};
	char text[POLICY_SIZE];
	struct policy policy;

	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		snprintf(text, sizeof(text), "#%2000s\n%s", "a long preamble", texts[i]);
		assert_true(gpulock_policy_parse(text, &policy));
		assert_true(policy.fair);
		assert_int_equal(policy.patience, 2 * 3600 * 1000);
	}
	/* A reader that got this much may have lost the "h" of the patience. */
	snprintf(text, sizeof(text), "order=fair%*s", POLICY_SIZE - 11, "\npatience=2");
	assert_false(gpulock_policy_parse(text, &policy));
}

static void a_damaged_note_restores_no_mask(void **state)
{
	static const char *const endings[] = { "", ".=30.", ".=3z..", ".=00..", "...x", ".=3" };
	struct masks inner = { .values = { "1" } }, outer = { .values = { "0,1" } }, found;
	char room[MAX_NOTE_LENGTH], note[2 * MAX_NOTE_LENGTH];
	struct buffer token = { 0 };
	const char *whole;

	gpulock_outer_format(&outer, &inner, &token);
	whole = token.data + 1;
	assert_true(gpulock_outer_parse(whole, &inner, &found, room));
	assert_string_equal(found.values[0], "0,1");
	assert_false(gpulock_outer_parse("junk", &inner, &found, room));
	for (size_t i = 0; i < COUNT_OF(endings); i++) {
		snprintf(note, sizeof(note), "%.*s%s", (int)strcspn(whole, "."), whole, endings[i]);
		assert_false(gpulock_outer_parse(note, &inner, &found, room));
	}
	snprintf(note, sizeof(note), "%0*d", MAX_NOTE_LENGTH + 1, 0);
	assert_false(gpulock_outer_parse(note, &inner, &found, room));
	token.length = 0;
	outer.values[0] = note;
	gpulock_outer_format(&outer, &inner, &token);
	assert_int_equal(token.length, 0);
	free(token.data);
}

static const struct ticket *ticket_with(const char *lines)
{
	static struct ticket text;
	char raw[TICKET_SIZE];

	snprintf(raw, sizeof(raw), "%-*snumber=1\n%s", RECORD_SIZE, "version=1\npid=7\n", lines);
	return gpulock_ticket_parse(raw, &text) ? &text : NULL;
}

static void a_ticket_may_lack_its_ancestry_but_not_its_wants(void **state)
{
	char lines[1024] = "count=1\nwant=a:0:1\nwithin=\nparents=";

	assert_null(ticket_with("count=0\nwant=a:0:1\n"));
	assert_null(ticket_with("count=1\n"));
	assert_true(ticket_with("count=1\nwant=a:0:1\nparents=1,2\nwithin=\n")->ancestry.known);
	assert_false(ticket_with("count=1\nwant=a:0:1\nparents=1,x\nwithin=\n")->ancestry.known);
	assert_int_equal(ticket_with("count=1\nwant=a:1:1\n")->wants->scope_id, 0);
	for (int i = 0; i <= MAX_ANCESTORS; i++)
		gpulock_text_append(lines, sizeof(lines), "1%s", i < MAX_ANCESTORS ? "," : "\n");
	assert_false(ticket_with(lines)->ancestry.known);
}

static void a_token_that_is_missing_or_damaged_has_no_last_entry(void **state)
{
	struct token_entry entry;

	assert_false(gpulock_token_last(NULL, &entry));
	assert_false(gpulock_token_last("", &entry));
	assert_false(gpulock_token_last("junk", &entry));
}

static void a_bell_is_ours_only_with_a_possible_slot(void **state)
{
	enum file_kind kind;
	char key[KEY_SIZE];
	uint32_t slot;

	assert_true(gpulock_name_parse("a.7.fifo", &kind, key, &slot));
	assert_int_equal(slot, 7);
	assert_false(gpulock_name_parse("a.x.fifo", &kind, key, &slot));
	assert_false(gpulock_name_parse("a.1024.fifo", &kind, key, &slot));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_history_line_is_whole_or_nothing),
		cmocka_unit_test(a_policy_with_a_bad_line_is_arrival),
		cmocka_unit_test(a_policy_may_have_comments_and_quotes),
		cmocka_unit_test(a_damaged_note_restores_no_mask),
		cmocka_unit_test(a_ticket_may_lack_its_ancestry_but_not_its_wants),
		cmocka_unit_test(a_token_that_is_missing_or_damaged_has_no_last_entry),
		cmocka_unit_test(a_bell_is_ours_only_with_a_possible_slot),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
