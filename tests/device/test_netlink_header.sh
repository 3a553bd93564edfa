#!/bin/sh
# shellcheck source=tests/device/toolkit.sh
. "$TEST_SOURCE/tests/device/toolkit.sh"

echo '#include <rdma/rdma_netlink.h>' | ${CC:-cc} -E - >/dev/null 2>&1 ||
	skip "the kernel's headers are not installed"
compile_declarations -DCHECK_NETLINK
