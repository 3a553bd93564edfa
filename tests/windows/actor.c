// SPDX-License-Identifier: MIT
/*
 * The other process in a test. "Pausing" is waiting for the end of standard input.
 *
 *   hold OPTIONS     takes a lock, prints its ids, pauses and releases
 *   abandon OPTIONS  the same, but exits without releasing
 *   pause STATUS     prints its PID, pauses and exits with STATUS
 *   parent           starts a "linger" that inherits no handle, and prints its PID; then as "pause"
 *   linger           never ends
 *   words WORD...    prints each as <WORD>, in UTF-8
 *   print NAME...    prints the variables
 */
#include <stdlib.h>

#include "support.h"

static void pause_here(void)
{
	fflush(stdout);
	while (getchar() != EOF)
		continue;
}

static int hold(const wchar_t *options, bool release)
{
	struct gpulock_lock *lock;
	char narrow[128];

	snprintf(narrow, sizeof(narrow), "%ls", options);
	check(!take(narrow, &lock));
	for (int i = 0; i < gpulock_lock_count(lock); i++)
		printf("%s%s", i ? "," : "", gpulock_lock_id(lock, i));
	putchar('\n');
	pause_here();
	return release ? gpulock_release(lock) : 0;
}

static void print_words(wchar_t **word)
{
	char text[1024];

	for (; *word; word++) {
		check(WideCharToMultiByte(CP_UTF8, 0, *word, -1, text, sizeof(text), NULL, NULL));
		printf("<%s>", text);
	}
	putchar('\n');
}

int wmain(int argc, wchar_t **argv);

int wmain(int argc, wchar_t **argv)
{
	const wchar_t *verb = argc > 1 ? argv[1] : L"";

	if (!wcscmp(verb, L"hold") || !wcscmp(verb, L"abandon"))
		return hold(argv[2], !wcscmp(verb, L"hold"));
	if (!wcscmp(verb, L"words")) {
		print_words(argv + 2);
		return 0;
	}
	if (!wcscmp(verb, L"print")) {
		for (int i = 2; i < argc; i++)
			printf("%ls=%ls;", argv[i],
			       _wgetenv(argv[i]) ? _wgetenv(argv[i]) : L"unset");
		return 0;
	}
	if (!wcscmp(verb, L"parent")) {
		STARTUPINFOW startup = { .cb = sizeof(startup) };
		PROCESS_INFORMATION process;
		wchar_t line[] = L"actor linger";

		check(CreateProcessW(NULL, line, NULL, NULL, FALSE, 0, NULL, NULL, &startup,
				     &process));
		printf("%lu\n", process.dwProcessId);
	} else if (!wcscmp(verb, L"linger")) {
		Sleep(INFINITE);
	} else {
		check(!wcscmp(verb, L"pause"));
	}
	printf("%lu\n", GetCurrentProcessId());
	pause_here();
	return argc > 2 ? (int)wcstoul(argv[2], NULL, 0) : 0;
}
