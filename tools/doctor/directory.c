// SPDX-License-Identifier: MIT
#include "doctor/doctor.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "gpulock.h"

#define FUSE_MAGIC 0x65735546
#define LOCAL_DIRECTORY "set GPULOCK_DIR, for every user alike, to a directory on a local disk"

struct place {
	const char *path;
	char word[4 * PATH_MAX]; /* the path as a shell reads it */
	struct stat st;
};

static void quote(const char *path, char *word, size_t size)
{
	const char *mark = path[strcspn(path, " \t\n!\"#$&'()*;<>?[\\]^`{|}~")] ? "'" : "";

	snprintf(word, size, "%s", mark);
	for (; *path; path++)
		gpulock_text_append(word, size, *path == '\'' ? "%c\\''" : "%c", *path);
	gpulock_text_append(word, size, "%s", mark);
}

static const struct {
	const char *trouble, *remedy;
} isolations[] = {
	[ISOLATION_CONTAINER] = { PRIVATE_TO("container"),
				  "run 'install -d -m 1777 " DEFAULT_DIRECTORY
				  "' on the host, and start the "
				  "container with '-v " DEFAULT_DIRECTORY ":" DEFAULT_DIRECTORY
				  "' (in Kubernetes, a hostPath volume)" },
	[ISOLATION_PRIVATE_TMP] = { PRIVATE_TO("service (PrivateTmp)"),
				    "add 'BindPaths=" DEFAULT_DIRECTORY
				    "' to the unit's [Service] section" },
	[ISOLATION_GVISOR] = { GVISOR_TROUBLE,
			       "lock on the host, as in 'gpulock run -- docker run ...', or "
			       "give the sandbox GPUs of its own; then, inside it, export "
			       "GPULOCK_DIR=/dev/shm/gpulock" },
};

/* False at the root. */
static bool ascend(char *path)
{
	char *slash = strrchr(path, '/');

	if (!slash || !path[1])
		return false;
	slash[slash == path] = '\0';
	return true;
}

static bool cards_are_shared(const struct doctor *doctor, enum isolation isolation)
{
	struct directory dir = { .fd = -1 };
	bool shared = doctor->snapshot->inventory.kind == DEVICE_NVIDIA &&
		      !gpulock_directory_add_driver(&dir) && dir.driver_count &&
		      (!isolation || gpulock_isolation_is_bridged(&dir));

	gpulock_directory_close(&dir);
	return shared;
}

static void check_reach(struct doctor *doctor, const struct place *place, const char *choice)
{
	enum isolation isolation = gpulock_isolation_detect();

	if (*choice && *choice != '/') {
		doctor_finds(doctor, VERDICT_WARNING,
			     "GPULOCK_DIR is relative, so jobs in other folders see no lock");
		doctor_prescribes(doctor, "export GPULOCK_DIR=%s", place->word);
	} else if (isolation != ISOLATION_GVISOR && (isolation || *choice) &&
		   cards_are_shared(doctor, isolation)) {
		doctor_finds(doctor, VERDICT_OK,
			     "locks on these cards hold in every directory; share this one to "
			     "have names, policy and history in common");
	} else if (isolation) {
		doctor_finds(doctor, VERDICT_PROBLEM, "%s", isolations[isolation].trouble);
		doctor_prescribes(doctor, "%s", isolations[isolation].remedy);
	} else if (strcmp(doctor->snapshot->directory, DEFAULT_DIRECTORY)) {
		doctor_finds(doctor, VERDICT_OK,
			     "GPULOCK_DIR is set: locks exclude only those who use this directory");
	}
}

static void check_filesystem(struct doctor *doctor, const char *path)
{
	struct statfs fs;

	if (statfs(path, &fs))
		return;
	if (fs.f_blocks && !fs.f_bavail) {
		doctor_finds(
			doctor, VERDICT_WARNING,
			"its disk is full, so holders are not named and waiters have no order");
		doctor_prescribes(doctor, "free some space");
	}
	/* Under gVisor that is every shared folder, and another disk would not help. */
	if (fs.f_type == FUSE_MAGIC ||
	    (fs.f_type == PLAN_9_MAGIC && !gpulock_isolation_is_gvisor())) {
		doctor_finds(doctor, VERDICT_WARNING,
			     "it is on a %s filesystem, whose locks others may not see",
			     fs.f_type == FUSE_MAGIC ? "FUSE" : "9p");
		doctor_prescribes(doctor, LOCAL_DIRECTORY);
	}
}

static void check_missing(struct doctor *doctor, const struct place *place)
{
	char parent[PATH_MAX];
	struct statfs fs;

	snprintf(parent, sizeof(parent), "%s", place->path);
	while (ascend(parent) && access(parent, F_OK))
		;
	if (!statfs(parent, &fs) &&
	    gpulock_directory_refuse_network(place->path, (uint32_t)fs.f_type)) {
		doctor_finds(doctor, VERDICT_PROBLEM, "%s", gpulock_message());
		doctor_prescribes(doctor, LOCAL_DIRECTORY);
		return;
	}
	if (faccessat(AT_FDCWD, parent, W_OK | X_OK, AT_EACCESS)) {
		doctor_finds(doctor, VERDICT_PROBLEM, "%s is missing, and cannot be made in %s: %s",
			     place->path, parent, strerror(errno));
		doctor_prescribes(doctor, "sudo install -d -m 1777 %s", place->word);
		return;
	}
	doctor_finds(doctor, VERDICT_OK, "%s will be made on first use", place->path);
	check_filesystem(doctor, parent);
}

static void check_mode(struct doctor *doctor, const struct place *place)
{
	mode_t mode = place->st.st_mode & 07777;
	int refusal = faccessat(AT_FDCWD, place->path, R_OK | W_OK | X_OK, AT_EACCESS) ? errno : 0;

	if (refusal)
		doctor_finds(doctor, VERDICT_PROBLEM,
			     "%s has mode %o, and you cannot lock in it: %s", place->path, mode,
			     strerror(refusal));
	else if ((mode & 0777) != 0777)
		doctor_finds(doctor, VERDICT_WARNING, "%s has mode %o, so not every user can lock",
			     place->path, mode);
	else if (!(mode & S_ISVTX))
		doctor_finds(doctor, VERDICT_WARNING,
			     "%s has mode %o, so anyone can delete others' files", place->path,
			     mode);
	else
		doctor_finds(doctor, VERDICT_OK, "%s has mode %o", place->path, mode);
	if (refusal == EROFS)
		doctor_prescribes(doctor, "mount it read-write");
	else if (refusal || (mode & 01777) != 01777)
		doctor_prescribes(doctor, "sudo chmod 1777 %s", place->word);
}

static void check_parents(struct doctor *doctor, const struct place *place)
{
	char parent[PATH_MAX];
	struct stat st;

	snprintf(parent, sizeof(parent), "%s", place->path);
	while (ascend(parent)) {
		if (stat(parent, &st) || (st.st_mode & S_IXOTH))
			continue;
		doctor_finds(doctor, VERDICT_WARNING, "other users cannot reach it through %s",
			     parent);
		doctor_prescribes(doctor, "use a place that all can reach, such as %s",
				  DEFAULT_DIRECTORY);
		return;
	}
}

/* A version, then eight bytes an entry: two of tag, two of permissions, four of id. */
static bool acl_grants_all(const unsigned char *acl, ssize_t length)
{
	for (ssize_t at = 4; at + 8 <= length; at += 8)
		if ((acl[at + 2] & 06) != 06)
			return false;
	return length > 4;
}

static void check_acl(struct doctor *doctor, const struct place *place)
{
	unsigned char acl[4096];
	ssize_t length = getxattr(place->path, "system.posix_acl_default", acl, sizeof(acl));
	bool possible = length >= 0 || errno != ENOTSUP;

	if (acl_grants_all(acl, length))
		return;
	doctor_finds(doctor, VERDICT_WARNING,
		     "it has no default ACL that is open to all, so a process that is killed while "
		     "making a lock file can leave one that other users cannot open");
	if (possible)
		doctor_prescribes(doctor, "sudo setfacl -d -m u::rwx,g::rwx,o::rwx %s",
				  place->word);
	else
		doctor_prescribes(doctor, "keep it on a filesystem with ACLs, such as ext4");
}

static void check_owner(struct doctor *doctor, const struct place *place)
{
	char owner[USER_SIZE];

	if (!place->st.st_uid) {
		doctor_finds(doctor, VERDICT_OK, "root owns it");
		return;
	}
	gpulock_user_name(place->st.st_uid, owner);
	doctor_finds(doctor, VERDICT_WARNING,
		     "user %s owns it, and so can set its policy or remove it", owner);
	doctor_prescribes(doctor, "sudo chown root:root %s", place->word);
}

static void check_existing(struct doctor *doctor, const struct place *place)
{
	check_mode(doctor, place);
	if (place->st.st_mode & S_IWOTH)
		check_parents(doctor, place);
	if (place->st.st_mode & (S_IWGRP | S_IWOTH))
		check_acl(doctor, place);
	check_owner(doctor, place);
	check_filesystem(doctor, place->path);
}

void doctor_check_directory(struct doctor *doctor)
{
	const struct outcome *locks = &doctor->snapshot->sources[SOURCE_LOCKS];
	struct place place = { .path = doctor->snapshot->directory };
	bool exists = !stat(place.path, &place.st) && S_ISDIR(place.st.st_mode);
	char choice[PATH_MAX];

	if (gpulock_directory_choice(choice)) {
		doctor_finds(doctor, VERDICT_PROBLEM, "%s", gpulock_message());
		doctor_prescribes(doctor, "correct it where it is set, such as a .env file");
		return;
	}
	quote(place.path, place.word, sizeof(place.word));
	if (exists)
		check_existing(doctor, &place);
	else if (!locks->error)
		check_missing(doctor, &place);
	/* Lack of permission on the directory itself has been explained. */
	if (locks->error && !doctor->counts[VERDICT_PROBLEM]) {
		doctor_finds(doctor, VERDICT_PROBLEM, "%s", locks->message);
		doctor_prescribes(doctor, "mend that, or " LOCAL_DIRECTORY);
	}
	check_reach(doctor, &place, choice);
}
