// SPDX-License-Identifier: MIT
#include "format/offsets.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

uint64_t gpulock_hash(const char *text)
{
	uint64_t bits = UINT64_C(0xcbf29ce484222325);

	for (; *text; text++)
		bits = (bits ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
	bits = (bits ^ bits >> 33) * UINT64_C(0xff51afd7ed558ccd);
	bits = (bits ^ bits >> 33) * UINT64_C(0xc4ceb9fe1a85ec53);
	return bits ^ bits >> 33;
}

uint64_t gpulock_scope_id_at(const char *key, const struct path *path, unsigned int depth)
{
	char text[KEY_SIZE + PATH_TEXT_SIZE];

	memcpy(text, key, strlen(key) + 1);
	for (unsigned int i = 0; i < depth; i++)
		gpulock_text_append(text, sizeof(text), "/%u", path->steps[i].slot);
	return gpulock_hash(text);
}

uint64_t gpulock_scope_id(const struct scope *scope)
{
	return gpulock_scope_id_at(scope->key, &scope->within, scope->within.depth);
}

int64_t gpulock_offset_of_holders(uint64_t scope)
{
	return (int64_t)(scope >> 32) * HOLDERS_WIDTH;
}

/* The path is hashed in, so a token that was altered grants nothing. */
int64_t gpulock_offset_of_grant(const struct scope *scope, uint64_t grant)
{
	char path[PATH_TEXT_SIZE], text[KEY_SIZE + sizeof(":0123456789abcdef:") + sizeof(path)];

	gpulock_path_format(&scope->within, path);
	snprintf(text, sizeof(text), "%s:%016" PRIx64 ":%s", scope->key, grant, path);
	return GRANT_MARKS + (int64_t)(gpulock_hash(text) >> 3);
}

static uint64_t hash_pair(uint64_t first, uint64_t second)
{
	char text[40];

	snprintf(text, sizeof(text), "%" PRIx64 "+%" PRIx64, first, second);
	return gpulock_hash(text);
}

int64_t gpulock_offset_of_copy(uint64_t grant, uint64_t file)
{
	return GRANT_MARKS + (int64_t)(hash_pair(grant, file) >> 3);
}

int64_t gpulock_offset_of_turns(uint64_t scope, int64_t period)
{
	/* The last would end past the last offset. */
	return TURN_MARKS +
	       (int64_t)(hash_pair(scope, (uint64_t)period) % UINT16_MAX) * TURNS_WIDTH;
}
