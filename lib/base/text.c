// SPDX-License-Identifier: MIT
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool is_printable(uint32_t c)
{
	bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
	bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
	bool surrogate = c >= 0xd800 && c <= 0xdfff;

	return !control && !reorders && !surrogate && c <= 0x10ffff;
}

/* The length of the printable UTF-8 character at `text`, or 0. The locale has no say. */
static size_t printable_length(const unsigned char *text)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
	uint32_t c = text[0] & (0x7f >> length);

	if (text[0] < 0x80)
		return is_printable(text[0]);
	if (text[0] < 0xc0 || text[0] >= 0xf8)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		c = c << 6 | (text[i] & 0x3f);
	}
	return c >= least[length] && is_printable(c) ? length : 0;
}

bool gpulock_text_clean(char *out, size_t size, const char *text)
{
	size_t used = 0, cut = 0;

	while (*text) {
		size_t length = printable_length((const unsigned char *)text);
		size_t width = length ? length : strlen("\\xNN");

		if (used + width >= size) {
			memcpy(out + cut, "...", sizeof("..."));
			return false;
		}
		if (length)
			memcpy(out + used, text, length);
		else
			snprintf(out + used, size - used, "\\x%02x", (unsigned char)*text);
		text += length ? length : 1;
		used += width;
		if (used + sizeof("...") <= size)
			cut = used;
	}
	out[used] = '\0';
	return true;
}

void gpulock_text_append(char *out, size_t size, const char *format, ...)
{
	size_t used = strlen(out);
	va_list args;

	va_start(args, format);
	vsnprintf(out + used, size - used, format, args);
	va_end(args);
}

bool gpulock_text_is_name(const char *text)
{
	size_t length = strspn(text, LETTERS DIGITS "._-");

	return length > 0 && length < NAME_SIZE && !text[length];
}

char *gpulock_text_trim(char *text)
{
	size_t length;

	text += strspn(text, SPACES);
	length = strlen(text);
	while (length && strchr(SPACES, text[length - 1]))
		text[--length] = '\0';
	return text;
}

char *gpulock_text_program(char *out, size_t size, const char *command)
{
	size_t end = strcspn(command, " "), start = end;

	while (start && command[start - 1] != '/')
		start--;
	end = MIN(end - start, size - 1);
	memcpy(out, command + start, end);
	out[end] = '\0';
	return out;
}

static unsigned int digit_value(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	c |= 0x20;
	return c >= 'a' && c <= 'f' ? c - 'a' + 10 : 16;
}

bool gpulock_text_number(const char **text, unsigned int base, uint64_t max, uint64_t *value)
{
	const char *at = *text;
	uint64_t sum = 0;

	for (unsigned int digit; (digit = digit_value(*at)) < base; at++) {
		if (digit > max || sum > (max - digit) / base)
			return false;
		sum = sum * base + digit;
	}
	if (at == *text)
		return false;
	*text = at;
	*value = sum;
	return true;
}

bool gpulock_text_skip(const char **text, char c)
{
	if (**text != c)
		return false;
	++*text;
	return true;
}

const char *gpulock_text_field(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	while (strncmp(text, prefix, length)) {
		text = strchr(text, '\n');
		if (!text)
			return NULL;
		text++;
	}
	return text + length + strspn(text + length, " \t");
}

const char *gpulock_text_word(char copy[WORD_SIZE], const char *text)
{
	return snprintf(copy, WORD_SIZE, "%s", text) < WORD_SIZE ? gpulock_text_trim(copy) : text;
}

bool gpulock_text_is_quoted(const char *text)
{
	text += strspn(text, SPACES);
	return *text == '"' || *text == '\'';
}
