// SPDX-License-Identifier: MIT
/* Who holds RDMA queue pairs, which only netlink tells. */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "monitor/netlink.h"
#include "monitor/rdma.h"

#define DATAGRAM_SIZE 32768 /* the most that the kernel puts in one, if there is room */

struct payload {
	const char *bytes;
	size_t size;
};

/* Moves past a message or an attribute, and gives what follows its header. */
static bool take(struct payload *from, size_t header, size_t length, struct payload *payload)
{
	size_t padded = MIN((length + 3) & ~(size_t)3, from->size);

	if (length < header || length > from->size)
		return false;
	*payload = (struct payload){ from->bytes + header, length - header };
	*from = (struct payload){ from->bytes + padded, from->size - padded };
	return true;
}

/* Moves past the next attribute of this type. */
static bool next_attribute(struct payload *from, uint16_t type, struct payload *value)
{
	struct attribute_header header;

	while (from->size >= sizeof(header)) {
		memcpy(&header, from->bytes, sizeof(header));
		if (!take(from, sizeof(header), header.length, value))
			break;
		if ((header.type & ATTRIBUTE_TYPE_MASK) == type)
			return true;
	}
	return false;
}

static bool find_number(struct payload from, uint16_t type, uint32_t *number)
{
	struct payload value;

	if (!next_attribute(&from, type, &value) || value.size != sizeof(*number))
		return false;
	memcpy(number, value.bytes, sizeof(*number));
	return true;
}

static bool is_of_adapter(struct payload message, const struct rdma_port *port)
{
	struct payload name;

	return next_attribute(&message, ADAPTER_NAME, &name) &&
	       name.size == strlen(port->adapter) + 1 &&
	       !memcmp(name.bytes, port->adapter, name.size);
}

/* The kernel's own pairs have no PID, and one that is not yet connected has no port. */
static void add_pair(struct payload pair, struct rdma_port *port)
{
	uint32_t number, pid;
	size_t at = 0;

	if (!find_number(pair, PORT_NUMBER, &number) || number != port->number ||
	    !find_number(pair, PAIR_PID, &pid) || !pid || pid > INT32_MAX)
		return;
	while (at < port->owner_count && port->owners[at].pid != (pid_t)pid)
		at++;
	if (at == MAX_PORT_OWNERS)
		return;
	if (at == port->owner_count)
		port->owners[port->owner_count++] = (struct rdma_owner){ (pid_t)pid, 0 };
	port->owners[at].pairs++;
}

static void add_pairs(struct payload message, struct rdma_port *port)
{
	struct payload list, pair;

	if (!next_attribute(&message, PAIR_LIST, &list))
		return;
	while (next_attribute(&list, PAIR, &pair))
		add_pair(pair, port);
}

static void take_in(uint16_t type, struct payload message, struct rdma_adapters *adapters,
		    struct rdma *rdma)
{
	bool ours = false;

	for (struct rdma_port *port = rdma->ports; port < rdma->ports + rdma->count; port++) {
		if (!is_of_adapter(message, port))
			continue;
		ours = port->listed = true;
		if (type == MESSAGE_PAIRS)
			add_pairs(message, port);
	}
	if (ours && type == MESSAGE_ADAPTER && adapters->count < COUNT_OF(adapters->indices))
		adapters->count +=
			find_number(message, ADAPTER_INDEX, &adapters->indices[adapters->count]);
}

int gpulock_rdma_parse_reply(const void *bytes, size_t size, struct rdma_adapters *adapters,
			     struct rdma *rdma)
{
	struct payload rest = { bytes, size }, message;
	struct message_header header;

	do {
		if (rest.size < sizeof(header))
			return -1;
		memcpy(&header, rest.bytes, sizeof(header));
		if (!take(&rest, sizeof(header), header.length, &message) ||
		    header.type == MESSAGE_ERROR)
			return -1;
		/* A dump that fails ends as usual, but with an errno. */
		if (header.type == MESSAGE_DONE)
			return message.size >= sizeof(int) &&
					       memcmp(message.bytes, &(int){ 0 }, sizeof(int))
				       ? -1
				       : 0;
		take_in(header.type, message, adapters, rdma);
	} while (rest.size);
	return 1;
}

static bool dump(int fd, uint16_t type, uint32_t index, struct rdma_adapters *adapters,
		 struct rdma *rdma)
{
	struct {
		struct message_header header;
		struct attribute_header attribute;
		uint32_t index;
	} request = { { sizeof(request), type, ASK_FOR_DUMP, 0, 0 },
		      { sizeof(request.attribute) + sizeof(index), ADAPTER_INDEX },
		      index };
	char *reply;
	int more = 1;

	if (type == MESSAGE_ADAPTER)
		request.header.length = sizeof(request.header);
	if (send(fd, &request, request.header.length, MSG_NOSIGNAL) < 0)
		return false;
	reply = malloc(DATAGRAM_SIZE);
	while (reply && more > 0) {
		ssize_t size = recv(fd, reply, DATAGRAM_SIZE, 0);

		more = gpulock_rdma_parse_reply(reply, (size_t)MAX(size, 0), adapters, rdma);
	}
	free(reply);
	return !more;
}

static void forget_owners(struct rdma *rdma)
{
	for (size_t i = 0; i < rdma->count; i++) {
		rdma->ports[i].listed = false;
		rdma->ports[i].owner_count = 0;
	}
}

void gpulock_rdma_find_owners(struct rdma *rdma)
{
	int fd = rdma->count ? socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, RDMA_PROTOCOL) : -1;
	struct rdma_adapters adapters = { 0 };
	bool whole;

	forget_owners(rdma);
	if (fd < 0)
		return;
	whole = dump(fd, MESSAGE_ADAPTER, 0, &adapters, rdma);
	for (size_t i = 0; whole && i < adapters.count; i++)
		whole = dump(fd, MESSAGE_PAIRS, adapters.indices[i], &adapters, rdma);
	if (!whole)
		forget_owners(rdma);
	close(fd);
}
