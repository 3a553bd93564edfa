// SPDX-License-Identifier: MIT
/*
 * Compiles only if our declarations agree with NVIDIA's, or the kernel's. The doubles are defined
 * from the same lists, so this holds them to the headers too. Define one of the CHECK_ macros.
 */
#include <stddef.h>

#include "device/nvidia/nvml.h"
#include "support/doubles/compute.h"

#define SAME(ours, theirs) _Static_assert((long long)(ours) == (long long)(theirs), #ours)
#define SAME_SIZE(ours, theirs) SAME(sizeof(struct ours), sizeof(theirs))
#define SAME_FIELD(ours, our_field, theirs, their_field)                       \
	SAME(offsetof(struct ours, our_field), offsetof(theirs, their_field)); \
	SAME(sizeof(((struct ours *)0)->our_field), sizeof(((theirs *)0)->their_field))
#define SAME_FUNCTION(result, symbol, parameters) \
	_Static_assert(__builtin_types_compatible_p(__typeof__(symbol), result parameters), #symbol)

#ifdef CHECK_CUDA
#include <cuda.h>

SAME(sizeof(int), sizeof(CUresult));
SAME(CUDA_OK, CUDA_SUCCESS);
SAME(CUDA_BAD_VALUE, CUDA_ERROR_INVALID_VALUE);
SAME(CUDA_NO_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
SAME(CUDA_UNINITIALISED, CUDA_ERROR_NOT_INITIALIZED);
SAME(CUDA_STUB, CUDA_ERROR_STUB_LIBRARY);
SAME(CUDA_UNAVAILABLE, CUDA_ERROR_DEVICE_UNAVAILABLE);
SAME(CUDA_NO_DEVICE, CUDA_ERROR_NO_DEVICE);
SAME(CUDA_BAD_DEVICE, CUDA_ERROR_INVALID_DEVICE);
SAME(CUDA_UNLICENSED, CUDA_ERROR_DEVICE_NOT_LICENSED);
SAME(CUDA_NO_CONTEXT, CUDA_ERROR_INVALID_CONTEXT);
SAME(CUDA_BAD_PTX, CUDA_ERROR_INVALID_PTX);
SAME(CUDA_NO_SYMBOL, CUDA_ERROR_NOT_FOUND);
SAME(CUDA_NOT_READY, CUDA_ERROR_SYSTEM_NOT_READY);
SAME(CUDA_MISMATCH, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
SAME(CUDA_NOT_COMPATIBLE, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE);
SAME(CUDA_NO_MPS, CUDA_ERROR_MPS_CONNECTION_FAILED);
#if CUDA_VERSION >= 13000
SAME(CUDA_DRIVER_TOO_OLD, CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER);
#endif

SAME_SIZE(cuda_uuid, CUuuid);
#define cuda_uuid CUuuid_st

#define X(member, symbol, parameters) SAME_FUNCTION(CUresult, symbol, parameters);
CUDA_FUNCTIONS(X)
COMPUTE_FUNCTIONS(X)
#endif

#ifdef CHECK_NVML
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

SAME(sizeof(int), sizeof(nvmlReturn_t));
SAME(NVML_OK, NVML_SUCCESS);
SAME(NVML_UNINITIALISED, NVML_ERROR_UNINITIALIZED);
SAME(NVML_BAD_ARGUMENT, NVML_ERROR_INVALID_ARGUMENT);
SAME(NVML_UNSUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME(NVML_NO_PERMISSION, NVML_ERROR_NO_PERMISSION);
SAME(NVML_NOT_FOUND, NVML_ERROR_NOT_FOUND);
SAME(NVML_TOO_SMALL, NVML_ERROR_INSUFFICIENT_SIZE);
SAME(NVML_NO_DRIVER, NVML_ERROR_DRIVER_NOT_LOADED);
SAME(NVML_NO_LIBRARY, NVML_ERROR_LIBRARY_NOT_FOUND);
SAME(NVML_GPU_LOST, NVML_ERROR_GPU_IS_LOST);
SAME(NVML_BLOCKED, NVML_ERROR_OPERATING_SYSTEM);
SAME(NVML_MISMATCH, NVML_ERROR_LIB_RM_VERSION_MISMATCH);
SAME(NVML_NO_GPU, NVML_ERROR_GPU_NOT_FOUND);
SAME(NVML_NO_POWER, NVML_ERROR_INSUFFICIENT_POWER);
SAME(NVML_NO_INTERRUPT, NVML_ERROR_IRQ_ISSUE);
SAME(NVML_NEEDS_RESET, NVML_ERROR_RESET_REQUIRED);
SAME(NVML_UNKNOWN, NVML_ERROR_UNKNOWN);
SAME(NVML_ONE_THREAD, NVML_COMPUTEMODE_EXCLUSIVE_THREAD);
SAME(NVML_PROHIBITED, NVML_COMPUTEMODE_PROHIBITED);
SAME(NVML_ONE_PROCESS, NVML_COMPUTEMODE_EXCLUSIVE_PROCESS);
SAME(NVML_BY_NVLINK, NVML_P2P_CAPS_INDEX_NVLINK);
SAME(NVML_ON, NVML_FEATURE_ENABLED);
SAME(NVML_PEERS, NVML_P2P_STATUS_OK);
SAME(NVML_SENT_KIB, NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX);
SAME(NVML_RECEIVED_KIB, NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX);
SAME(NVML_SENT_BYTES, NVML_FI_DEV_NVLINK_COUNT_XMIT_BYTES);
SAME(NVML_RECEIVED_BYTES, NVML_FI_DEV_NVLINK_COUNT_RCV_BYTES);
SAME(NVML_RECOVERY_ACTION, NVML_FI_DEV_GET_GPU_RECOVERY_ACTION);
SAME(NVML_NO_RECOVERY, NVML_GPU_RECOVERY_ACTION_NONE);
SAME(NVML_UINT, NVML_VALUE_TYPE_UNSIGNED_INT);
SAME(NVML_ULONG, NVML_VALUE_TYPE_UNSIGNED_LONG);
SAME(NVML_ULLONG, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG);
SAME(NVML_LLONG, NVML_VALUE_TYPE_SIGNED_LONG_LONG);
SAME(NVML_INT, NVML_VALUE_TYPE_SIGNED_INT);
_Static_assert(NVML_MAX_LINKS >= NVML_NVLINK_MAX_LINKS, "NVML_MAX_LINKS");
SAME(NVML_TEXT_SIZE, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
SAME(NVML_TEXT_SIZE, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
SAME(NVML_UNKNOWN_MEMORY, NVML_VALUE_NOT_AVAILABLE);
SAME(NVML_MEMORY_V2, nvmlMemory_v2);

SAME_SIZE(nvml_pci, nvmlPciInfo_t);
SAME_FIELD(nvml_pci, domain, nvmlPciInfo_t, domain);
SAME_FIELD(nvml_pci, bus, nvmlPciInfo_t, bus);
SAME_FIELD(nvml_pci, device, nvmlPciInfo_t, device);
SAME_FIELD(nvml_pci, bus_id, nvmlPciInfo_t, busId);

SAME_SIZE(nvml_memory, nvmlMemory_t);
SAME_FIELD(nvml_memory, total, nvmlMemory_t, total);
SAME_FIELD(nvml_memory, used, nvmlMemory_t, used);

SAME_SIZE(nvml_memory_v2, nvmlMemory_v2_t);
SAME_FIELD(nvml_memory_v2, version, nvmlMemory_v2_t, version);
SAME_FIELD(nvml_memory_v2, total, nvmlMemory_v2_t, total);
SAME_FIELD(nvml_memory_v2, used, nvmlMemory_v2_t, used);

SAME_SIZE(nvml_utilisation, nvmlUtilization_t);
SAME_FIELD(nvml_utilisation, gpu, nvmlUtilization_t, gpu);

SAME_SIZE(nvml_process_v1, nvmlProcessInfo_v1_t);
SAME_FIELD(nvml_process_v1, pid, nvmlProcessInfo_v1_t, pid);
SAME_FIELD(nvml_process_v1, memory, nvmlProcessInfo_v1_t, usedGpuMemory);

SAME_SIZE(nvml_process, nvmlProcessInfo_t);
SAME_FIELD(nvml_process, pid, nvmlProcessInfo_t, pid);
SAME_FIELD(nvml_process, memory, nvmlProcessInfo_t, usedGpuMemory);
SAME_FIELD(nvml_process, gpu_instance, nvmlProcessInfo_t, gpuInstanceId);
SAME_FIELD(nvml_process, compute_instance, nvmlProcessInfo_t, computeInstanceId);

SAME_SIZE(nvml_sample, nvmlProcessUtilizationSample_t);
SAME_FIELD(nvml_sample, pid, nvmlProcessUtilizationSample_t, pid);
SAME_FIELD(nvml_sample, time_us, nvmlProcessUtilizationSample_t, timeStamp);
SAME_FIELD(nvml_sample, compute, nvmlProcessUtilizationSample_t, smUtil);

SAME_SIZE(nvml_field, nvmlFieldValue_t);
SAME_FIELD(nvml_field, id, nvmlFieldValue_t, fieldId);
SAME_FIELD(nvml_field, scope, nvmlFieldValue_t, scopeId);
SAME_FIELD(nvml_field, type, nvmlFieldValue_t, valueType);
SAME_FIELD(nvml_field, code, nvmlFieldValue_t, nvmlReturn);
SAME_FIELD(nvml_field, value.narrow, nvmlFieldValue_t, value.uiVal);
SAME_FIELD(nvml_field, value.native, nvmlFieldValue_t, value.ulVal);
SAME_FIELD(nvml_field, value.wide, nvmlFieldValue_t, value.ullVal);

#define nvml_compute_mode nvmlComputeMode_enum
#define nvml_switch nvmlEnableState_enum
#define nvml_peer_way nvmlGpuP2PCapsIndex_enum
#define nvml_peer_status nvmlGpuP2PStatus_enum
#define nvml_field nvmlFieldValue_st
#define nvml_pci nvmlPciInfo_st
#define nvml_memory nvmlMemory_st
#define nvml_memory_v2 nvmlMemory_v2_st
#define nvml_utilisation nvmlUtilization_st
#define nvml_process_v1 nvmlProcessInfo_v1_st
#define nvml_process nvmlProcessInfo_v2_st
#define nvml_sample nvmlProcessUtilizationSample_st

#define X(member, symbol, parameters) SAME_FUNCTION(nvmlReturn_t, symbol, parameters);
NVML_FUNCTIONS(X)
#endif

#ifdef CHECK_NETLINK
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include "monitor/netlink.h"

SAME(RDMA_PROTOCOL, NETLINK_RDMA);
SAME(ASK_FOR_DUMP, NLM_F_REQUEST | NLM_F_DUMP);
SAME(ATTRIBUTE_TYPE_MASK, NLA_TYPE_MASK & 0xffff);
SAME(MESSAGE_ERROR, NLMSG_ERROR);
SAME(MESSAGE_DONE, NLMSG_DONE);
SAME(MESSAGE_ADAPTER, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET));
SAME(MESSAGE_PAIRS, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_QP_GET));
SAME(ADAPTER_INDEX, RDMA_NLDEV_ATTR_DEV_INDEX);
SAME(ADAPTER_NAME, RDMA_NLDEV_ATTR_DEV_NAME);
SAME(PORT_NUMBER, RDMA_NLDEV_ATTR_PORT_INDEX);
SAME(PAIR_LIST, RDMA_NLDEV_ATTR_RES_QP);
SAME(PAIR, RDMA_NLDEV_ATTR_RES_QP_ENTRY);
SAME(PAIR_PID, RDMA_NLDEV_ATTR_RES_PID);

SAME_SIZE(message_header, struct nlmsghdr);
SAME_FIELD(message_header, length, struct nlmsghdr, nlmsg_len);
SAME_FIELD(message_header, type, struct nlmsghdr, nlmsg_type);
SAME_FIELD(message_header, flags, struct nlmsghdr, nlmsg_flags);
SAME_SIZE(attribute_header, struct nlattr);
SAME_FIELD(attribute_header, length, struct nlattr, nla_len);
SAME_FIELD(attribute_header, type, struct nlattr, nla_type);
#endif
