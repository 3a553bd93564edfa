# SPDX-License-Identifier: MIT
"""GPU tests that can run side by side, in one pytest or several. Without a GPU they are skipped.

pytest -n 4 test_kernels.py
"""

import pytest
from workload import fill


@pytest.mark.parametrize("share", [0.6, 0.65, 0.7, 0.75])
def test_alone_on_any_gpu(gpu, share):
    assert fill(gpu, share)


@pytest.mark.gpulock(fraction="1/4")
@pytest.mark.parametrize("share", [0.1, 0.15, 0.2])
def test_beside_three_others(gpu, share):
    assert fill(gpu, share)


@pytest.mark.gpulock(memory="2G")
def test_within_a_budget(gpu):
    assert fill(gpu, 0.005) < 2 << 30


@pytest.mark.gpulock(count=2)
def test_on_two_gpus(gpus):
    first, second = gpus
    assert fill(first, 0.6)
    assert fill(second, 0.6)
