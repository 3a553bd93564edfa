# SPDX-License-Identifier: MIT
"""A notebook's day, in a real Jupyter kernel beside the driver doubles."""

from pathlib import Path

import pytest
from support import CUDA, finish, until

SECOND_CARD = "GPU-aaaa0001-1111-2222-3333-444455556666"


class Notebook:
    def __init__(self, manager):
        self.manager, self.client = manager, manager.client()
        self.client.start_channels()
        self.open()

    def open(self):
        self.client.wait_for_ready(120)
        self.run(CUDA)

    def run(self, cell, status="ok", on_output=lambda text: None):
        """What the cell printed, or its exception."""
        texts = []

        def collect(message):
            content = message["content"]
            texts.append(
                content.get("text") or content.get("ename", "") + content.get("evalue", "")
            )
            on_output(texts[-1])

        reply = self.client.execute_interactive(cell, output_hook=collect, timeout=120)
        assert reply["content"]["status"] == status, texts
        return "".join(texts).strip()


@pytest.fixture
def notebook(doubles, tmp_path, monkeypatch):
    pytest.importorskip("ipykernel")
    from jupyter_client import KernelManager

    doubles("gpu; gpu")
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # with it, ipykernel does not capture descriptors
    manager = KernelManager(transport="ipc", ip="kernel")
    manager.start_kernel()
    try:
        notebook = Notebook(manager)
        yield notebook
        notebook.client.stop_channels()
    finally:
        manager.shutdown_kernel(now=True)


def test_a_notebook(notebook, holder, start):
    def is_free():
        return not start("run", "-n", "-d", SECOND_CARD, "true", program="gpulock").wait()

    def interrupt(text):
        if "gpulock: waiting" in text:
            notebook.manager.interrupt_kernel()

    holder("-d", "0")
    second = holder("-d", "1")
    assert "KeyboardInterrupt" in notebook.run("lock = gpulock.use()", "error", interrupt)
    assert notebook.run("print(gpulock.held(), os.getenv('CUDA_VISIBLE_DEVICES'))") == "[] None"
    finish(second)

    notebook.run("%load_ext autoreload\n%autoreload 2\nlock = gpulock.use()")
    assert notebook.run("print(*cuda_ids())") == SECOND_CARD
    assert notebook.run("print(gpulock.use() is lock)") == "True"
    assert "restart the kernel" in notebook.run("gpulock.use(count=2)", "error")
    assert not is_free()

    Path("train.py").write_text(CUDA + "print(*cuda_ids())")
    assert notebook.run("!{sys.executable} train.py") == SECOND_CARD
    assert notebook.run("!gpulock run -n -- {sys.executable} train.py") == SECOND_CARD

    notebook.run("lock.release()")
    assert is_free()
    assert notebook.run("print(*gpulock.use().ids)") == SECOND_CARD
    assert not is_free()

    notebook.manager.restart_kernel()
    until(is_free)
    notebook.open()
    assert notebook.run("print(*gpulock.use(fraction=0.5).ids)") == SECOND_CARD
