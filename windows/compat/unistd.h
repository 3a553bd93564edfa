/* SPDX-License-Identifier: MIT */
#include <io.h>

#define F_OK 0
#define W_OK 2
#define R_OK 4
