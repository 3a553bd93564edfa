/* SPDX-License-Identifier: MIT */
/* In place of tools/private.h: the little of it that the shared subcommands use. */
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "base/user.h"
#include "device/device.h"
