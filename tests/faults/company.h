/* SPDX-License-Identifier: MIT */
/* Everyone in a scene but its subject. They keep their own account of who is inside. */
#ifndef TESTS_FAULTS_COMPANY_H
#define TESTS_FAULTS_COMPANY_H

#include "faults/scene.h"

#define expect(condition, ...) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, __VA_ARGS__))

/* Makes the folder of driver doubles that scenes which are `apart` share, unless it is there. */
void company_install_drivers(void);
/* Points this process at the subject's lock directory, or at that of the others. */
void company_use_directory(bool subjects);
void company_gather(const struct scene *scene);

/* What the subject does. A wait is endless if nothing but the lock will wake it. */
void company_sees_wait(bool endless);
void company_sees_entry(bool disk_full);
void company_sees_exit(void);
void company_sees_death(void);

/* A rival asks while the subject is stopped. True if it got the lock, which it may `keep`. */
bool company_intrudes(bool keep);
void company_deletes_files(void);

/* All leave but the partner. Then `uid`, or the suite's user for 0, must get in at once. */
void company_hands_on(uid_t uid);
/* Gives back whatever is still held. */
void company_leaves(void);

#endif
