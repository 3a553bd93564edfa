# SPDX-License-Identifier: MIT
"""Stands aside in a project that has its own use for the name `gpu`."""

from __future__ import annotations

import re
import types
from collections.abc import Sequence
from typing import Any

import pytest

# The plugin loads into whatever pytest is installed. Before 7, there is no version_tuple.
PYTEST_VERSION: tuple[Any, ...] = getattr(pytest, "version_tuple", (6,))

_PLUGIN = "gpulock.pytest_plugin"
_FIXTURES = ("gpu", "gpus", "gpu_lock")
_NOTE = "gpulock: this project has its own `gpu` {}; to lock, use @pytest.mark.gpulock"


def _project_has_marker(config: pytest.Config) -> bool:
    """A description that mentions gpulock is of our marker, whoever wrote it."""
    lines: list[str] = config.getini("markers")
    return any(re.match(r"\s*gpu\s*([:(]|$)", line) and "gpulock" not in line for line in lines)


def has_own_fixture(item: pytest.Item, name: str) -> bool:
    """Does the name lead to a fixture that neither is ours nor extends ours?"""
    place: Any = item if PYTEST_VERSION >= (8, 1) else item.nodeid
    for fixture in reversed(item.session._fixturemanager.getfixturedefs(name, place) or ()):
        if fixture.func.__module__ == _PLUGIN:
            return False
        if name not in fixture.argnames:
            return not set(_FIXTURES).intersection(fixture.argnames)
    return False


def gpu_marker_is_ours(item: pytest.Item) -> bool:
    return not _project_has_marker(item.config) and not has_own_fixture(item, "gpu")


def restore_fixtures(config: pytest.Config) -> None:
    """Ours would hide those of plugins that were loaded earlier, so registers theirs again."""
    theirs = types.ModuleType("gpulock-restored")
    for name, plugin in config.pluginmanager.list_name_plugin():
        if isinstance(plugin, types.ModuleType) and not name.endswith("conftest.py"):
            if plugin.__name__ == _PLUGIN:
                break
            vars(theirs).update({key: vars(plugin)[key] for key in vars(plugin).keys() & _FIXTURES})
    config.pluginmanager.register(theirs)


class Notes:
    """Says so, as early as it is known: fixtures and deeper conftests come with the collection."""

    said = False

    def pytest_report_header(self, config: pytest.Config) -> list[str]:
        self.said = _project_has_marker(config)
        return [_NOTE.format("marker")] if self.said else []

    def pytest_report_collectionfinish(
        self, config: pytest.Config, items: Sequence[pytest.Item]
    ) -> list[str]:
        if _project_has_marker(config):
            return [] if self.said else [_NOTE.format("marker")]
        if any(has_own_fixture(item, "gpu") for item in items):
            return [_NOTE.format("fixture")]
        return []
