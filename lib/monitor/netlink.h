/* SPDX-License-Identifier: MIT */
/* What we use of RDMA netlink, as musl has no kernel headers. A test compares it with them. */
#ifndef GPULOCK_MONITOR_NETLINK_H
#define GPULOCK_MONITOR_NETLINK_H

#include <stdint.h>

#define RDMA_PROTOCOL 20
#define ASK_FOR_DUMP 0x301
#define ATTRIBUTE_TYPE_MASK 0x3fff

/* The types of messages. */
enum {
	MESSAGE_ERROR = 2,
	MESSAGE_DONE = 3,
	MESSAGE_ADAPTER = (5 << 10) + 1,
	MESSAGE_PAIRS = (5 << 10) + 10,
};

/* The types of attributes. */
enum {
	ADAPTER_INDEX = 1,
	ADAPTER_NAME = 2,
	PORT_NUMBER = 3,
	PAIR_LIST = 19,
	PAIR = 20,
	PAIR_PID = 28,
};

/* Each length includes its header, but not the padding to four bytes. */
struct message_header {
	uint32_t length;
	uint16_t type, flags;
	uint32_t sequence, port;
};

struct attribute_header {
	uint16_t length, type;
};

#endif
