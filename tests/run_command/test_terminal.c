// SPDX-License-Identifier: MIT
/* On a terminal: at a bash prompt, from a script, and as the leader of the session. */
#include <sys/stat.h>
#include <termios.h>

#include "run_command/common.h"
#include "support/terminal.h"

#define WRAPPED "gpulock run -d a "

/* The same command typed at the prompt, and run by a script that has more to do. */
static const char *const ways[] = { WRAPPED "witness\n", "bash -c '" WRAPPED "witness; exit'\n" };

static pid_t type_witness(struct command *bash, const char *line)
{
	command_send(bash, line);
	return expect_witness(bash);
}

static pid_t wrapper_of(pid_t command)
{
	return parent_of(parent_of(command));
}

static void assert_reads(struct command *terminal)
{
	command_send(terminal, "hello\n");
	command_expect(terminal, "[read hello]");
}

static void expect_status(struct command *bash, const char *report)
{
	command_expect(bash, PROMPT);
	command_send(bash, "echo \"<$?>\"\n");
	command_expect(bash, report);
	command_expect(bash, PROMPT);
}

static void close_terminal(struct command *terminal)
{
	terminal_hang_up(terminal);
	command_finish(terminal);
}

static void reading_ctrl_z_and_fg(void **state)
{
	struct command bash, other;

	(void)state;
	terminal_start_bash(&bash);
	for (size_t i = 0; i < COUNT_OF(ways); i++) {
		pid_t command = type_witness(&bash, ways[i]);

		for (int round = 0; round < 2; round++) {
			assert_reads(&bash);
			command_send(&bash, CTRL_Z);
			await_stopped(wrapper_of(command), true);
			expect_status(&bash, "<148>");
			assert_runs(&other, RUN("-n", "-d", "a", "true"), 75);
			assert_contains(other.err.text, "stopped");
			command_send(&bash, "fg\n");
			count_signal(&bash, wrapper_of(command), 0);
		}
		command_send(&bash, CTRL_D);
		expect_status(&bash, "<0>");
		assert_true(device_is_free());
	}
	close_terminal(&bash);
}

static void ctrl_z_leaves_a_command_that_ignores_it_in_the_foreground(void **state)
{
	struct command bash;
	pid_t command;

	(void)state;
	terminal_start_bash(&bash);
	command = type_witness(&bash, WRAPPED "sh -c 'trap \"\" TSTP; exec witness'\n");
	command_send(&bash, CTRL_Z);
	assert_reads(&bash);
	count_signal(&bash, wrapper_of(command), 0);
	command_send(&bash, CTRL_D);
	expect_status(&bash, "<0>");
	close_terminal(&bash);
}

static void a_command_that_stops_only_itself_returns_the_prompt(void **state)
{
	struct command bash;

	(void)state;
	terminal_start_bash(&bash);
	command_send(&bash, WRAPPED "sh -c 'kill -TSTP $$; exit 7'\n");
	expect_status(&bash, "<148>");
	command_send(&bash, "fg\n");
	expect_status(&bash, "<7>");
	close_terminal(&bash);
}

static void reading_in_the_background_stops_the_job(void **state)
{
	struct command bash;

	(void)state;
	terminal_start_bash(&bash);
	command_send(&bash, WRAPPED "sh -c 'read -r status; exit $status' & wait $!\n");
	expect_status(&bash, "<149>");
	command_send(&bash, "fg\n7\n");
	expect_status(&bash, "<7>");
	close_terminal(&bash);
}

static void a_shell_can_be_the_command(void **state)
{
	struct command bash;

	(void)state;
	terminal_start_bash(&bash);
	command_send(&bash, "PS1='inner> ' " WRAPPED "bash --norc --noediting\n");
	command_expect(&bash, "inner> ");
	type_witness(&bash, "witness\n");
	command_send(&bash, CTRL_Z);
	command_expect(&bash, "inner> ");
	assert_false(device_is_free());
	command_send(&bash, "fg\n");
	assert_reads(&bash);
	command_send(&bash, CTRL_D "exit 7\n");
	expect_status(&bash, "<7>");
	close_terminal(&bash);
}

static void the_terminal_signals_the_command_once(void **state)
{
	static const int numbers[] = { SIGINT, SIGQUIT, SIGWINCH };
	struct command run;

	(void)state;
	terminal_start(&run, RUN("witness"));
	expect_witness(&run);
	/* Held back, so that a second copy could not merge with the first. */
	kill(run.pid, SIGSTOP);
	await_stopped(run.pid, true);
	command_send(&run, CTRL_C CTRL_BACKSLASH);
	expect_signal(&run, SIGQUIT);
	terminal_resize(&run, 100, 30);
	expect_signal(&run, SIGWINCH);
	kill(run.pid, SIGCONT);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		assert_int_equal(count_signal(&run, run.pid, numbers[i]), 1);
	command_send(&run, CTRL_D);
	assert_finishes(&run, 0);
}

static void ctrl_c_ends_the_command_and_the_script(void **state)
{
	static const char *const lines[] = {
		WRAPPED "sh job\n",
		"bash -c '" WRAPPED "sh job; echo carried on'\n",
		/* This command leaves the foreground group, as timeout(1) does. */
		WRAPPED "setsid sh job\n",
	};
	struct command bash;

	(void)state;
	require(!mkfifo(scratch_path("silence"), 0600));
	write_file(scratch_path("job"), "exec cat banner silence\n");
	write_file(scratch_path("banner"), "started\n");
	terminal_start_bash(&bash);
	for (size_t i = 0; i < COUNT_OF(lines); i++) {
		command_send(&bash, lines[i]);
		command_expect(&bash, "started");
		command_send(&bash, CTRL_C);
		expect_status(&bash, "<130>");
		assert_true(device_is_free());
	}
	assert_null(strstr(bash.out.text, "carried on"));
	close_terminal(&bash);
}

static void a_hangup_ends_the_job(void **state)
{
	static const char script[] = "echo [$$ ready]; exec sleep 600";
	struct command terminal;
	pid_t command;

	(void)state;
	terminal_start(&terminal, RUN_SHELL(script));
	expect_witness(&terminal);
	terminal_hang_up(&terminal);
	assert_finishes(&terminal, KILLED_BY(SIGHUP));
	assert_true(device_is_free());

	write_file(scratch_path("job"), script);
	for (int scripted = 0; scripted < 2; scripted++) {
		terminal_start_bash(&terminal);
		command = type_witness(&terminal, scripted ? "sh -c '" WRAPPED "sh job; exit'\n"
							   : WRAPPED "sh job\n");
		close_terminal(&terminal);
		await_end(command);
		await_free_device();
	}
}

static bool echoes(const struct command *terminal)
{
	struct termios modes;

	require(!tcgetattr(terminal->input, &modes));
	return (modes.c_lflag & (ECHO | ICANON)) == (ECHO | ICANON);
}

/* The script that started them has no job control, and mends nothing itself. */
static void a_job_that_is_ended_leaves_the_terminal_sane(void **state)
{
	static const char script[] =
		"stty echo; export HISTFILE=history PS1='inner> '\n"
		"gpulock run --kill-after 1h bash --norc; echo \"<$?>\"; read -r _\n"
		"gpulock run --kill-after 0 bash --norc; read -r line; echo \"<$line>\"\n";
	struct command terminal, cancel;

	terminal_start(&terminal, SHELL(script));
	command_expect(&terminal, "inner> ");
	command_send(&terminal, ": remember\n");
	command_expect(&terminal, "inner> ");
	assert_runs(&cancel, GPULOCK("cancel", "--mine"), 0);
	command_expect(&terminal, "<129>");
	assert_true(echoes(&terminal));
	assert_contains(read_file(scratch_path("history")), "remember");

	/* This one is killed while another process group has the terminal. */
	command_send(&terminal, "\n");
	command_expect(&terminal, "inner> ");
	command_send(&terminal, "trap '' HUP TERM; stty -echo -icanon; witness\n");
	expect_witness(&terminal);
	assert_runs(&cancel, GPULOCK("cancel", "--mine"), 0);
	command_expect(&terminal, "cancelled");
	assert_true(echoes(&terminal));
	command_send(&terminal, "mine\n");
	command_expect(&terminal, "<mine>");
	close_terminal(&terminal);
}

static void a_wait_is_one_line_that_fits_and_is_erased(void **state)
{
	struct command holder, bash, background;
	const char *line;

	(void)state;
	start_witness(&holder);
	terminal_start_bash(&background);
	command_send(&background, WRAPPED "true &\n");
	terminal_start_bash(&bash);
	terminal_resize(&bash, 30, 24);
	command_send(&bash, "gpulock run -d a,b echo ran\n");
	command_expect(&bash, "\033[K\r");
	line = strstr(bash.out.text, "\rGPU 0 is held");
	require(line);
	assert_in_range(strcspn(line + 1, "\033"), 20, 29);
	assert_null(strchr(line, '\n'));
	command_send(&bash, CTRL_C);
	command_expect(&bash, "\r\033[K");
	expect_status(&bash, "<130>");
	assert_null(strstr(bash.out.text, "ran"));

	command_expect(&background, "witness");
	assert_null(strchr(background.out.text, '\033'));
	close_terminal(&background);
	close_terminal(&bash);
	assert_finishes(&holder, 0);
}

#define LONG_ID "a-device-with-an-id-as-long-as-any-uuid"
#define LONG_NAME "a-mutex-with-a-name-that-leaves-next-to-no-room-for-the-rest"

static void a_wait_keeps_its_essentials_in_80_columns(void **state)
{
	static const char *const options[] = { "--device=" LONG_ID, "--name=" LONG_NAME };
	static struct command holders[2], firsts[2], seconds[2];

	(void)state;
	setenv("GPULOCK_DEVICES", LONG_ID, 1);
	for (size_t i = 0; i < COUNT_OF(options); i++) {
		command_start(&holders[i], RUN(options[i], "sh", "-c", "kill -STOP $$"), NULL);
		await_stopped(holders[i].pid, true);
		command_start(&firsts[i], RUN(options[i], "true"), NULL);
		await_queued(firsts[i].pid);
		terminal_start(&seconds[i], RUN(options[i], "true"));
	}
	for (size_t i = 0; i < COUNT_OF(options); i++) {
		command_expect(&seconds[i], "\033[K");
		assert_in_range(strcspn(seconds[i].out.text + 1, "\033"), 50, 79);
		assert_contains(seconds[i].out.text, " is held by ");
		assert_contains(seconds[i].out.text, "stopped) since ");
		assert_contains(seconds[i].out.text, "; 1 ahead");
		kill(holders[i].pid, SIGCONT);
		assert_finishes(&holders[i], 0);
		assert_finishes(&firsts[i], 0);
		assert_finishes(&seconds[i], 0);
	}
}

static void ctrl_z_returns_the_prompt_after_the_command_has_ended(void **state)
{
	struct command bash;
	pid_t orphan;

	terminal_start_bash(&bash);
	orphan = type_witness(&bash, WRAPPED "--orphans=wait sh -c 'exec 3<&0; witness <&3 &'\n");
	await(stamped_pid() == orphan);
	command_send(&bash, CTRL_Z);
	expect_status(&bash, "<148>");
	command_send(&bash, "fg\n");
	await_stopped(orphan, false);
	assert_reads(&bash);
	close_terminal(&bash);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		wrapper_test(reading_ctrl_z_and_fg),
		wrapper_test(ctrl_z_leaves_a_command_that_ignores_it_in_the_foreground),
		wrapper_test(a_command_that_stops_only_itself_returns_the_prompt),
		wrapper_test(reading_in_the_background_stops_the_job),
		wrapper_test(a_shell_can_be_the_command),
		wrapper_test(the_terminal_signals_the_command_once),
		wrapper_test(ctrl_c_ends_the_command_and_the_script),
		wrapper_test(a_hangup_ends_the_job),
		wrapper_test(a_job_that_is_ended_leaves_the_terminal_sane),
		wrapper_test(a_wait_is_one_line_that_fits_and_is_erased),
		wrapper_test(a_wait_keeps_its_essentials_in_80_columns),
		wrapper_test(ctrl_z_returns_the_prompt_after_the_command_has_ended),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
