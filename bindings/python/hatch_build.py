# SPDX-License-Identifier: MIT
"""Puts the C sources into an sdist, and what `make` builds from them into a wheel."""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

HERE = Path(__file__).resolve().parent
# An sdist has a copy of the C sources. A checkout has them at its top.
SOURCES = HERE / "native" if (HERE / "native").is_dir() else HERE.parent.parent
SOURCE_NAMES = ("Makefile", "include", "lib", "tools")
SONAME = "libgpulock.so.1"
# By the e_machine field of an ELF header, as it is stored.
PLATFORMS = {b"\x3e\0": "linux_x86_64", b"\xb7\0": "linux_aarch64"}


def elf_machine(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(20)[18:]


def platform_of(library: Path) -> str:
    """That of what was built, since CC may be a cross-compiler."""
    machine = elf_machine(library)
    if "_PYTHON_HOST_PLATFORM" in os.environ or machine == elf_machine(Path(sys.executable)):
        return re.sub(r"[-.]", "_", sysconfig.get_platform())
    if machine not in PLATFORMS:
        raise RuntimeError("CC builds for another machine; name it in _PYTHON_HOST_PLATFORM")
    return PLATFORMS[machine]


class VersionHook(MetadataHookInterface):
    def update(self, metadata):
        header = (SOURCES / "include/gpulock.h").read_text()
        metadata["version"] = re.search(r'#define GPULOCK_VERSION "(.+)"', header)[1]


class NativeHook(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":
            raise RuntimeError("gpulock cannot be installed editable; leave out -e")
        if self.target_name == "sdist":
            self.add_sources(build_data)
        else:
            self.add_binaries(build_data)

    def add_sources(self, build_data):
        for name in (*SOURCE_NAMES, "LICENSE"):
            build_data["force_include"][str(SOURCES / name)] = f"native/{name}"

    def add_binaries(self, build_data):
        self.scratch = tempfile.TemporaryDirectory()  # removed when the build ends
        built = Path(self.scratch.name)
        # The variables of a make that called pip are not meant for this one.
        subprocess.run(
            ["make", "-s", f"-j{len(os.sched_getaffinity(0))}", f"BUILD={built}"],
            cwd=SOURCES,
            env={**os.environ, "MAKEFLAGS": ""},
            check=True,
        )
        build_data["force_include"][str(built / SONAME)] = f"gpulock/{SONAME}"
        build_data["extra_metadata"][str(SOURCES / "LICENSE")] = "LICENSE"
        # The programs themselves go into bin/, so no interpreter stands between them and a signal.
        # The command looks for its hook beside itself, and cannot tell where the package went.
        for name in ("gpulock", "gpulock-top", "libgpulock-hook.so"):
            if (built / name).exists():
                build_data["shared_scripts"][str(built / name)] = name
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_of(built / SONAME)}"
