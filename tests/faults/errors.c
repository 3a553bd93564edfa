// SPDX-License-Identifier: MIT
#include "faults/errors.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

#define CALL(name) #name, SYS_##name, 0, 0, 0
#define FCNTL(command) #command, SYS_fcntl, 1, ~0U, command

static const struct fallible table[] = {
	{ "an allocation", CALL_ALLOCATE, 0, 0, 0, { ENOMEM } },
	{ "creat", SYS_openat, 2, O_CREAT, O_CREAT, { ENOSPC, EMFILE, EROFS, EACCES, ENOMEM } },
	{ CALL(openat), { EMFILE, ENOMEM } },
	{ FCNTL(F_OFD_SETLK), { ENOLCK, ENOSYS } },
	{ FCNTL(F_OFD_SETLKW), { ENOLCK, EINTR } },
	{ FCNTL(F_OFD_GETLK), { ENOLCK, ENOSYS } },
	{ FCNTL(F_DUPFD_CLOEXEC), { EMFILE } },
	{ CALL(read), { ENOMEM } },
	{ CALL(pread64), { EIO } },
	{ CALL(pwrite64), { ENOSPC, EIO } },
	{ CALL(fallocate), { EIO, EOPNOTSUPP } },
	{ CALL(ftruncate), { EIO } },
	{ CALL(fsync), { EIO, ENOSPC } },
	{ CALL(utimensat), { EIO, EROFS } },
	{ CALL(fchmod), { EIO, EROFS } },
	{ CALL(fsetxattr), { EOPNOTSUPP, ENOSPC } },
	{ CALL(fstatfs), { EIO } },
	{ CALL(getdents64), { EIO } },
	{ CALL(mknodat), { ENOSPC, EROFS, EPERM } },
	{ CALL(mkdirat), { ENOSPC, EROFS, EACCES } },
	{ CALL(renameat2), { EINVAL, ENOSYS, ENOSPC } },
	{ CALL(unlinkat), { EIO, EROFS } },
	{ CALL(getcwd), { ENOMEM } },
	{ CALL(getrandom), { ENOSYS, EAGAIN } },
	{ CALL(pidfd_open), { ENOSYS, EMFILE, ENOMEM } },
	{ CALL(ppoll), { ENOMEM, EINTR } },
	{ CALL(clock_nanosleep), { EINTR } },
	{ CALL(clone), { EAGAIN, ENOMEM } },
	{ CALL(statx), { ENOMEM, EIO } },
#ifdef SYS_newfstatat
	{ CALL(newfstatat), { ENOMEM, EIO } },
	{ CALL(fstat), { ENOMEM, EIO } },
#endif
#ifdef SYS_renameat
	{ CALL(renameat), { EIO, ENOSPC } },
#endif
#ifdef SYS_mkdir
	{ CALL(mkdir), { ENOSPC, EROFS, EACCES } },
	{ CALL(rmdir), { EIO } },
	{ CALL(poll), { EINTR } },
#endif
};

const struct fallible *fallible_find(const struct call *call)
{
	for (const struct fallible *row = table; row < table + COUNT_OF(table); row++)
		if (row->number == call->number &&
		    (call->args[row->argument] & row->mask) == row->value)
			return row;
	return NULL;
}

bool fallible_gives(const struct fallible *fallible, int error)
{
	for (const int *at = fallible->errors; *at; at++)
		if (*at == error)
			return true;
	return false;
}
