# SPDX-License-Identifier: MIT
"""State that must outlive a reload of the package, as the locks themselves do.

IPython's %autoreload empties and runs again each module whose file changes, as in an upgrade.
"""

from __future__ import annotations

import sys
import types
from typing import TypeVar, cast

Value = TypeVar("Value")


def kept(name: str, first: Value) -> Value:
    """The value that `name` was first given in this process."""
    home = sys.modules.setdefault("_gpulock_kept", types.ModuleType("_gpulock_kept"))
    return cast(Value, vars(home).setdefault(name, first))
