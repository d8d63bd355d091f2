"""Builds the CPU's libraries. setup.py runs this file first, so it imports only the standard library."""

import hashlib
import os
import platform
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

BUILT = Path(__file__).parent
ZIG = [sys.executable, "-m", "ziglang", "cc"]  # from PyPI, for machines with no compiler
_FLAGS = [
    *("-x", "c++", "-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden"),
    *("-fno-exceptions", "-fno-rtti", "-fno-math-errno"),
]
_EXACT = ("-O2", "-ffp-contract=off")  # so that every processor rounds alike
_FAST = ("-O3", "-ffp-contract=fast", "-fno-trapping-math")


class BuildError(Exception):
    pass


class Recipe(NamedTuple):
    folder: Path  # with a host.cpp
    flags: Sequence[str]
    extensions: Sequence[str] = ()  # of the instruction set

    @property
    def sources(self) -> list[Path]:
        return sorted([*self.folder.glob("*.h"), *self.folder.glob("*.cpp")])

    def file_name(self, name: str) -> str:
        """It changes with the sources, so a library that was built from others is never found."""
        digest = hashlib.sha256(repr((_FLAGS, self.flags, self.extensions)).encode())
        for path in self.sources:
            digest.update(path.read_bytes())
        return f"{name}-{digest.hexdigest()[:16]}.so"

    def compile(self, compiler: Sequence[str], library: Path) -> None:
        if compiler == ZIG:  # it would build for this very processor
            target = ["-mcpu=" + "+".join(["baseline", *self.extensions])]
        else:
            target = [f"-m{extension}" for extension in self.extensions]
        _compile([*compiler, *self.flags, *target], self.folder / "host.cpp", library)


_NETWORKS = Recipe(BUILT.parent / "kernels/cpu", _FAST)
RECIPES = {
    "simulator": Recipe(BUILT.parent / "sim/core", _EXACT),
    "market": Recipe(BUILT.parent / "market/core", (*_EXACT, "-fwrapv")),  # a file may hold any number
    "networks": _NETWORKS,
}
if platform.machine() == "x86_64":
    RECIPES["networks_avx2"] = _NETWORKS._replace(extensions=("avx2", "fma"))
    RECIPES["networks_avx512"] = _NETWORKS._replace(
        extensions=("avx2", "fma", "avx512f", "avx512dq", "avx512vl")
    )


def find_system_compiler() -> list[str] | None:
    """The first that works. A machine may have a `c++` that lacks its headers or its linker."""
    candidates = [shlex.split(os.environ.get("CXX") or "c++"), ["g++"], ["clang++"]]
    with tempfile.TemporaryDirectory() as folder:
        trial = Path(folder, "trial.cpp")
        trial.write_text("#include <math.h>\n")
        for compiler in candidates:
            try:
                _compile(compiler, trial, trial.with_suffix(".so"))
            except BuildError:
                continue
            return compiler
    return None


def build(name: str, folder: Path) -> Path:
    """Into `folder`, where it replaces any library of other sources."""
    if not (compiler := find_system_compiler() or (find_spec("ziglang") and ZIG)):
        raise BuildError("there is no C++ compiler")
    library = folder / RECIPES[name].file_name(name)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch, library.name)  # so that no other process loads half of it
        RECIPES[name].compile(compiler, draft)
        draft.replace(library)
    for stale in set(folder.glob(f"{name}-*.so")) - {library}:
        stale.unlink(missing_ok=True)
    return library


def _compile(compiler: Sequence[str], source: Path, library: Path) -> None:
    try:
        command = [*compiler, *_FLAGS, str(source), "-o", str(library)]
        subprocess.run(command, check=True, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise BuildError(f"{compiler[0]} cannot be run: {error.strerror}") from error
    except subprocess.CalledProcessError as error:
        raise BuildError(f"{shlex.join(compiler)} failed:\n{error.stderr}") from error
