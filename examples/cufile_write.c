// SPDX-License-Identifier: MIT
/*
 * Writes text into a file with cuFile, at any offset, while other programs do the same.
 *
 * cuFile carries out an unaligned write by rewriting whole 4 KiB blocks, so two writers that touch
 * different bytes of one block can undo each other. The range lock covers those blocks.
 *
 *   cc cufile_write.c -lgpulock -lcufile -o cufile_write
 *   ./cufile_write data.bin 4090 "across two blocks"
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cufile.h>
#include <gpulock.h>

static int fail(const char *what, const char *why)
{
	fprintf(stderr, "%s: %s\n", what, why);
	return 1;
}

/* `buffer` may be in device memory or, as here, in host memory. */
static int write_locked(int fd, CUfileHandle_t handle, const void *buffer, size_t size,
			off_t offset)
{
	struct gpulock_range *range;
	ssize_t written;

	if (gpulock_range_lock(fd, GPULOCK_WRITE, offset, size, 0, -1, &range))
		return fail("gpulock_range_lock", gpulock_message());
	written = cuFileWrite(handle, buffer, size, offset, 0);
	gpulock_range_unlock(range);
	return written == (ssize_t)size ? 0 : fail("cuFileWrite", "not all was written");
}

static int write_text(int fd, const char *text, off_t offset)
{
	CUfileDescr_t description = { .type = CU_FILE_HANDLE_TYPE_OPAQUE_FD, .handle.fd = fd };
	CUfileError_t error = cuFileDriverOpen();
	CUfileHandle_t handle;
	int status;

	if (error.err != CU_FILE_SUCCESS)
		return fail("cuFileDriverOpen", CUFILE_ERRSTR(error.err));
	error = cuFileHandleRegister(&handle, &description);
	if (error.err == CU_FILE_SUCCESS) {
		status = write_locked(fd, handle, text, strlen(text), offset);
		cuFileHandleDeregister(handle);
	} else {
		status = fail("cuFileHandleRegister", CUFILE_ERRSTR(error.err));
	}
	cuFileDriverClose();
	return status;
}

int main(int argc, char **argv)
{
	char *end = NULL;
	off_t offset = argc == 4 ? strtoll(argv[2], &end, 10) : -1;
	int fd, status;

	if (offset < 0 || end == argv[2] || *end)
		return fail("usage", "cufile_write FILE OFFSET TEXT");
	fd = open(argv[1], O_RDWR | O_CREAT, 0666);
	if (fd < 0)
		return fail(argv[1], strerror(errno));
	status = write_text(fd, argv[3], offset);
	close(fd);
	return status;
}
