// SPDX-License-Identifier: MIT
/*
 * Usage: job FIFO MILLISECONDS
 * Sleeps, and then writes when it started and ended.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	double started = now();
	FILE *report = argc == 3 ? fopen(argv[1], "a") : NULL;
	long length;

	if (!report)
		return 1;
	length = strtol(argv[2], NULL, 10);
	nanosleep(&(struct timespec){ length / 1000, length % 1000 * 1000000 }, NULL);
	fprintf(report, "%f %f\n", started, now());
	return fclose(report) != 0;
}
