# SPDX-License-Identifier: MIT
"""use() before and after CUDA starts. Each case has a process of its own, with the doubles."""

import textwrap

import pytest
from support import CUDA, finish


@pytest.fixture
def script(doubles, start):
    doubles("gpu; gpu; gpu")
    return lambda code, **how: finish(start("-c", CUDA + textwrap.dedent(code), **how))


def test_it_neither_loads_nor_starts_the_driver(script, tmp_path):
    pid = script("""
        gpulock.use(devices=2)
        assert "libcuda" not in open("/proc/self/maps").read()
        ctypes.CDLL("libcuda.so.1")  # as `import torch` does
        assert gpulock.use(count=2).held
        print(os.getpid())
    """).strip()
    calls = (tmp_path / "log").read_text().splitlines()
    assert f"{pid} cuDeviceGetCount" in calls
    assert f"{pid} cuInit" not in calls


def test_after_cuda_has_started_it_is_too_late(script):
    assert "restart the kernel or program" in script("""
        cuda_ids()
        before = dict(os.environ)
        print(refusal(gpulock.use))
        assert not gpulock.held() and os.environ == before
    """)


def test_after_rocm_has_started_it_is_too_late(script, start):
    private = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none /dev && exec "$@"', "sh"]
    if start(program="true", wrapper=private).wait():
        pytest.skip("needs to mount over /dev")
    code = """
        os.environ["GPULOCK_DEVICES"] = "a"
        with open("/dev/kfd", "w"):
            print(refusal(gpulock.use))
        assert gpulock.use().held
    """
    assert "already initialised" in script(code, wrapper=private)


def test_cuda_may_not_start_during_the_wait(script, holder):
    other = holder("-g", "3")
    assert "already initialised" in script(f"""
        def progress(*_):
            cuda_ids()
            with contextlib.suppress(ProcessLookupError):
                os.kill({other.pid}, 15)

        before = dict(os.environ)
        print(refusal(gpulock.use, progress=progress))
        assert not gpulock.held() and os.environ == before
    """)


def test_afterwards_only_the_same_terms_will_do(script):
    assert "repeat the earlier ones" in script("""
        lock = gpulock.use(devices=[2, 1])
        assert cuda_ids() == lock.ids
        before = dict(os.environ)
        assert gpulock.use(devices=lock.ids, timeout="1m") is lock
        print(refusal(gpulock.use, count=1))
        assert gpulock.held() == [lock] and os.environ == before
    """)


@pytest.mark.parametrize(
    "terms", ["count=1", "count=2", "devices=[2, 1]", "count=2, devices='2,1'"]
)
def test_after_a_release_it_waits_for_the_same_cards(script, terms):
    script(f"""
        before = dict(os.environ)
        with hold("0"):
            lock = gpulock.use({terms})
        ids, mask = cuda_ids(), os.environ["CUDA_VISIBLE_DEVICES"]
        lock.release()
        assert os.environ == before
        with hold(ids[0]):
            assert "held" in refusal(gpulock.use, {terms}, timeout=0)
        assert "call use() again" in refusal(gpulock.device_lock)
        assert "repeat the earlier ones" in refusal(gpulock.use, count=3)
        assert not gpulock.held() and os.environ == before
        lock = gpulock.use({terms})
        assert (lock.ids, os.environ["CUDA_VISIBLE_DEVICES"]) == (ids, mask)
        assert gpulock.use({terms}) is lock
        assert gpulock.device_lock(0, timeout=0).ids == ids[:1]
    """)


def test_cards_of_mixed_models(script, doubles):
    doubles("gpu name=Slow; gpu name=Fast speed=1")
    assert "aaaa0001" in script("""
        lock = gpulock.use(devices=0)
        assert cuda_ids() == lock.ids
        print(lock.ids)
    """)


def test_inside_gpulock_run_it_chooses_among_the_jobs_cards(script):
    code = """
        before = dict(os.environ)
        assert "2" in refusal(gpulock.use, count=3)
        assert gpulock.use(count=2, timeout=0).ordinals == (0, 1)
        with gpulock.use(devices=1, timeout=0) as lock:
            assert cuda_ids() == lock.ids
        assert os.environ == before
        print(lock.ids)
    """
    assert "aaaa0001" in script(code, wrapper=["gpulock", "run", "-d", "2,1", "--"])


def test_a_reload_loses_nothing(script):
    script("""
        before = dict(os.environ)
        lock = gpulock.use()
        cuda_ids()
        for name in [name for name in sys.modules if name.startswith("gpulock")]:
            del sys.modules[name]
        import gpulock
        assert gpulock.use() is lock and gpulock.held() == [lock]
        lock.release()
        assert os.environ == before
    """)


def test_a_release_empties_torchs_cache_first_even_if_that_fails(script):
    output = script("""
        class Cuda:
            is_initialized = lambda: True

            def empty_cache():
                print(lock.held)
                raise RuntimeError("CUDA error: device-side assert triggered")

        sys.modules["torch.cuda"] = Cuda
        with gpulock.use() as lock:
            cuda_ids()
        print(lock.held)
    """)
    assert output.split() == ["True", "False"]


def test_inside_a_lazy_job_it_takes_the_jobs_cards(script):
    code = """
        before = dict(os.environ)
        assert gpulock.use(timeout=60).ordinals == (0,)
        print(*gpulock.use(count=2, timeout=60).ids)
        gpulock.held()[0].release()
        assert os.environ == before
        lock = gpulock.use(devices=1, timeout=60)
        assert cuda_ids() == lock.ids
        print(*lock.ids)
    """
    output = script(code, wrapper=["gpulock", "run", "-q", "--lazy", "-d", "2,1", "--"])
    assert [id[:12] for id in sorted(output.split())] == ["GPU-aaaa0001"] * 2 + ["GPU-aaaa0002"]


def test_inside_a_lazy_job_cuda_may_start_after_a_release(script, holder):
    holder("-d", "0")
    code = "gpulock.use(timeout=60).release(); print(*cuda_ids())"
    (card,) = script(code, wrapper=["gpulock", "run", "-q", "--lazy", "--"]).split()
    assert card.startswith("GPU-aaaa0001")
