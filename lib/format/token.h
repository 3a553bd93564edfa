/* SPDX-License-Identifier: MIT */
/*
 * GPULOCK_TOKEN: what a process's ancestors hold, outermost first, as KEY:GRANT:PATH entries
 * separated by commas. An entry counts only while its owner keeps the grant's mark.
 */
#ifndef GPULOCK_FORMAT_TOKEN_H
#define GPULOCK_FORMAT_TOKEN_H

#include "base/buffer.h"
#include "format/share.h"

struct token_entry {
	struct scope scope; /* the inside of the ancestor's holding */
	uint64_t grant;
	const char *note; /* where its fourth field starts in the token, or NULL; see outer.h */
};

/* Reads an entry and moves past it: 1, 0 at the end, or -EINVAL. */
int gpulock_token_next(const char **token, struct token_entry *entry);
/* The innermost entry. False if there is none, or `token` is NULL. */
bool gpulock_token_last(const char *token, struct token_entry *entry);
/* Adds an entry to a token, which may be empty. */
void gpulock_token_add(struct buffer *token, const struct token_entry *entry);

/* Stands for a grant in a record, where the grant itself would admit everyone. */
uint64_t gpulock_token_digest(uint64_t grant);

#endif
