/* SPDX-License-Identifier: MIT */
#include <string.h>

#define strcasecmp _stricmp
#define strncasecmp _strnicmp
