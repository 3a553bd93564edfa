// SPDX-License-Identifier: MIT
#include "monitor/traffic.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>

#define KIB 1024
#define XGMI_LINKS 8

/* Ids and a type, from the kernel's amdgpu_metrics_attr_id and amdgpu_metrics_attr_type. */
#define XGMI_READ 29
#define XGMI_WRITTEN 30
#define TYPE_U64 6

/* A link that is not there reads as all ones. */
static bool add_links(const unsigned char *counters, size_t links, uint64_t *sum)
{
	bool known = false;

	*sum = 0;
	for (size_t i = 0; i < links; i++) {
		uint64_t count;

		memcpy(&count, counters + i * sizeof(count), sizeof(count));
		*sum += count == UINT64_MAX ? 0 : count;
		known |= count != UINT64_MAX;
	}
	return known;
}

/*
 * Revision 1.9 has eight bytes of header, then packed attributes. Each is a 64-bit tag, with the
 * number of values in bits 0-9, the id in 10-19 and the type in 20-23, and then the values.
 */
static bool add_attribute(const unsigned char *bytes, size_t size, unsigned int id, uint64_t *sum)
{
	uint64_t tag;

	for (size_t at = 8; at + sizeof(tag) <= size;) {
		const unsigned char *values = bytes + at + sizeof(tag);
		size_t count, type;

		memcpy(&tag, bytes + at, sizeof(tag));
		count = tag & 0x3ff;
		type = tag >> 20 & 0xf;
		/* The types are unsigned and signed in turn, of 1, 2, 4 and 8 bytes. */
		at += sizeof(tag) + (count << type / 2);
		if (type > TYPE_U64 + 1 || at > size)
			return false;
		if ((tag >> 10 & 0x3ff) == id)
			return type == TYPE_U64 && add_links(values, count, sum);
	}
	return false;
}

/* The table starts with two bytes of size, its format and its revision. */
bool gpulock_traffic_parse_metrics(const void *metrics, size_t size, uint64_t *sent,
				   uint64_t *received)
{
	/* Of xgmi_read_data_acc in the kernel's gpu_metrics_v1_N. xgmi_write_data_acc follows. */
	static const size_t offsets[] = { [4] = 104, [5] = 176, [6] = 128, [7] = 136, [8] = 136 };
	const size_t width = XGMI_LINKS * sizeof(uint64_t);
	const unsigned char *bytes = metrics;
	size_t revision = size >= 4 && bytes[2] == 1 ? bytes[3] : 0;
	size_t offset = revision < COUNT_OF(offsets) ? offsets[revision] : 0;

	if (revision == 9)
		return add_attribute(bytes, size, XGMI_READ, received) &&
		       add_attribute(bytes, size, XGMI_WRITTEN, sent);
	return offset && size >= offset + 2 * width &&
	       add_links(bytes + offset, XGMI_LINKS, received) &&
	       add_links(bytes + offset + width, XGMI_LINKS, sent);
}

static void count_xgmi(const char *root, const struct device *device, struct traffic *traffic)
{
	char metrics[2048];
	uint64_t sent = 0, received = 0;
	ssize_t size = gpulock_read_path(AT_FDCWD, metrics, sizeof(metrics),
					 "%s/sys/class/drm/renderD%d/device/gpu_metrics", root,
					 device->minor);
	bool known = gpulock_traffic_parse_metrics(metrics, (size_t)MAX(size, 0), &sent, &received);

	gpulock_counter_update(&traffic->sent, known, sent, KIB, gpulock_clock_now());
	gpulock_counter_update(&traffic->received, known, received, KIB, gpulock_clock_now());
}

/* NVML adds up the links for the field in KiB. The newer one, in bytes, is read link by link. */
static void count_nvlink(const struct nvml *nvml, nvml_device card, unsigned int in_kib,
			 unsigned int in_bytes, struct counter *counter)
{
	struct nvml_field fields[NVML_MAX_LINKS] = { { .id = in_kib, .scope = NVML_ALL_LINKS } };
	unsigned long long count = 0;
	bool known;

	if (card && gpulock_nvml_read_fields(nvml, card, fields, 1, &count)) {
		gpulock_counter_update(counter, true, count, KIB, gpulock_clock_now());
		return;
	}
	for (unsigned int link = 0; link < NVML_MAX_LINKS; link++)
		fields[link] = (struct nvml_field){ .id = in_bytes, .scope = link };
	known = card && gpulock_nvml_read_fields(nvml, card, fields, NVML_MAX_LINKS, &count);
	gpulock_counter_update(counter, known, count, 1, gpulock_clock_now());
}

/* True if a counter has been read for the first time. */
static bool count_once(struct telemetry *telemetry)
{
	bool first = false;

	for (size_t i = 0; i < telemetry->inventory->count; i++) {
		const struct device *device = &telemetry->inventory->devices[i];
		struct traffic *traffic = &telemetry->meters[i].traffic;
		/* The counters are the card's, which a MIG instance cannot use. */
		nvml_device card = device->parent[0] ? NULL : telemetry->cards[i];
		bool was_known = traffic->sent.total != UNKNOWN;

		if (telemetry->inventory->kind == DEVICE_AMD) {
			count_xgmi(telemetry->root, device, traffic);
		} else {
			count_nvlink(&telemetry->nvml, card, NVML_SENT_KIB, NVML_SENT_BYTES,
				     &traffic->sent);
			count_nvlink(&telemetry->nvml, card, NVML_RECEIVED_KIB, NVML_RECEIVED_BYTES,
				     &traffic->received);
		}
		first |= !was_known && traffic->sent.total != UNKNOWN;
	}
	return first;
}

void gpulock_traffic_count(struct telemetry *telemetry)
{
	if (!count_once(telemetry))
		return;
	poll(NULL, 0, FIRST_RATE_SPAN / MILLISECOND);
	count_once(telemetry);
}
