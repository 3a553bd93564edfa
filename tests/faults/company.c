// SPDX-License-Identifier: MIT
#include "faults/company.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "device/nvidia/cuda.h"
#include "device/nvidia/nvml.h"
#include "queue/roster.h"
#include "support/machine.h"

/* Enough sleeps for the subject to refresh its ticket. */
#define SLEEPS_BLOCKED 2

struct party {
	struct gpulock_lock *lock;
	struct gpulock_range *range;
};

static struct company {
	const struct scene *scene;
	const char *rival;
	struct party partner, intruder;
	struct actor *follower;
	bool blocked, followed, inside, deleted;
	unsigned int sleeps;
} company;

static char drivers[PATH_MAX];

static void remove_drivers(void)
{
	if (!chdir(drivers) && !unlink("lib/" CUDA_LIBRARY) && !unlink("lib/" NVML_LIBRARY) &&
	    !rmdir("lib"))
		rmdir(drivers);
}

/* A process finds them once, so they get a sandbox that outlasts every run's. */
void company_install_drivers(void)
{
	if (drivers[0])
		return;
	require(!sandbox_teardown(NULL) && !sandbox_setup(NULL));
	machine_install(CUDA_LIBRARY);
	machine_install(NVML_LIBRARY);
	require(realpath(scratch_path("."), drivers) && !atexit(remove_drivers));
	setenv("DOUBLE_MACHINE", "gpu; gpu", 1);
	require(!sandbox_setup(NULL));
}

void company_use_directory(bool subjects)
{
	setenv("GPULOCK_DIR", scratch_path(subjects || !company.scene->apart ? "locks" : "other"),
	       1);
}

static int take(const char *words, int timeout_ms, struct party *party)
{
	struct gpulock_request *request;
	int ret;

	if (!strcmp(words, RANGE)) {
		int fd = range_file();

		ret = gpulock_range_lock(fd, GPULOCK_WRITE, 0, 1, 0, timeout_ms, &party->range);
		close(fd);
		return ret;
	}
	request = request_from(words);
	require(!gpulock_request_set_timeout(request, timeout_ms));
	ret = gpulock_acquire(request, &party->lock);
	gpulock_request_free(request);
	return ret;
}

static bool holds(const struct party *party)
{
	return party->lock || party->range;
}

static void let_go(struct party *party)
{
	struct party held = *party;

	*party = (struct party){ 0 };
	require(!gpulock_release(held.lock) && !gpulock_range_unlock(held.range));
}

static int try(const char *words)
{
	struct party party = { 0 };
	int ret = take(words, 0, &party);

	let_go(&party);
	return ret;
}

static int try_beside_subject(const char *words)
{
	int ret;

	company_use_directory(true);
	ret = try(words);
	company_use_directory(false);
	return ret;
}

void company_gather(const struct scene *scene)
{
	struct directory dir;

	company = (struct company){ scene, .rival = scene->rival ? scene->rival : scene->request };
	if (!strcmp(scene->request, RANGE)) {
		write_file(scratch_path("data"), "");
		require(!chmod(scratch_path("data"), 0666));
	} else if (!scene->no_directory) {
		require(!gpulock_directory_open(&dir, true));
		gpulock_directory_close(&dir);
	}
	if (scene->apart)
		unsetenv("GPULOCK_DEVICES");
	company_use_directory(false);
	if (scene->partner)
		require(!take(scene->partner, 0, &company.partner));
	if (scene->nested)
		setenv("GPULOCK_TOKEN", token_of(company.partner.lock), 1);
	if (scene->set)
		scene->set();
	company.blocked = scene->unblock;
}

static void unblock(void)
{
	if (company.blocked)
		company.scene->unblock();
	company.blocked = false;
}

static void follow(void)
{
	if (company.scene->follower && !company.followed)
		company.follower = start_waiter(NULL, company.rival);
	company.followed = true;
}

void company_sees_wait(bool endless)
{
	let_go(&company.intruder);
	if (company.blocked) {
		follow();
	} else if (company.follower) {
		/* It got ahead, as it may after a fault, and would never let go. */
		actor_kill(company.follower);
		company.follower = NULL;
	}
	if ((++company.sleeps >= SLEEPS_BLOCKED || endless) && !company.scene->stays_blocked)
		unblock();
}

static void expect_alone(void)
{
	bool blocked = company.blocked && !company.scene->harmless;
	int ret;

	expect(!blocked && !holds(&company.intruder), "overlap: the subject came in on a holder");
	expect(!company.follower || !actor_answered(company.follower),
	       "overlap: the follower came in on the subject");
	if (company.scene->orphaned)
		let_go(&company.partner);
	ret = try(company.rival);
	if (ret == -EBUSY && company.scene->apart)
		ret = try_beside_subject(company.rival);
	expect(ret, "overlap: a rival came in on the subject");
	expect(ret == -EBUSY, "a rival got %d: %s", ret, gpulock_message());
}

/* A record in a file that was unlinked would tell nobody that its process lingers. */
static void expect_stamp(bool may_be_nameless)
{
	struct roster roster;
	bool found = false;

	company_use_directory(true);
	require(!gpulock_roster_read(NULL, 0, &roster));
	company_use_directory(false);
	for (size_t i = 0; i < roster.holder_count; i++) {
		pid_t pid = roster.holders[i].record.process.pid;

		found |= may_be_nameless || (pid && pid != getpid());
	}
	gpulock_roster_free(&roster);
	expect(found, "the subject's stamp cannot be found");
}

void company_sees_entry(bool disk_full)
{
	company.inside = true;
	expect_alone();
	if (!company.deleted && strcmp(company.rival, RANGE))
		expect_stamp(disk_full);
	follow();
}

void company_sees_exit(void)
{
	expect_alone();
	company.inside = false;
}

void company_sees_death(void)
{
	company.inside = false;
}

bool company_intrudes(bool keep)
{
	int ret;

	if (company.scene->orphaned)
		let_go(&company.partner);
	ret = take(company.rival, 1, &company.intruder);
	expect(!ret || ret == -ETIMEDOUT, "a rival got %d: %s", ret, gpulock_message());
	expect(ret || !company.inside, "overlap: a rival came in on the stopped subject");
	if (!keep)
		let_go(&company.intruder);
	return !ret;
}

static int delete_file(void *data, const char *name)
{
	unlinkat(((struct directory *)data)->fd, name, 0);
	return 0;
}

void company_deletes_files(void)
{
	struct directory dir;
	bool missing;

	company.deleted = true;
	company_use_directory(true);
	missing = gpulock_directory_open(&dir, false);
	company_use_directory(false);
	if (missing)
		return;
	require(!gpulock_directory_list(&dir, delete_file, &dir));
	gpulock_directory_close(&dir);
}

static void be_next(uid_t uid)
{
	if (uid)
		become_user(uid);
	expect(!try(company.rival) && !try_beside_subject(company.scene->request), "wedged: %s",
	       gpulock_message());
	unsetenv("GPULOCK_TOKEN");
	expect(!holds(&company.partner) || try("gpus=all") == -EBUSY,
	       "overlap: the partner has lost its lock");
}

void company_hands_on(uid_t uid)
{
	pid_t pid;

	let_go(&company.intruder);
	unblock();
	if (company.follower)
		actor_release(company.follower);
	company.follower = NULL;
	pid = sandbox_fork();
	if (!pid) {
		be_next(uid);
		_exit(0);
	}
	expect(!sandbox_wait(pid), "the next process failed");
}

void company_leaves(void)
{
	let_go(&company.intruder);
	let_go(&company.partner);
	unblock();
}
