"""Builds the CPU's library. setup.py runs this file first, so it imports only the standard library."""

import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

CORE = Path(__file__).parent
ZIG = [sys.executable, "-m", "ziglang", "cc", "-mcpu=baseline"]  # from PyPI, for machines with no compiler
_FLAGS = [
    *("-x", "c++", "-std=c++17", "-O2", "-shared", "-fPIC", "-fvisibility=hidden"),
    *("-fno-exceptions", "-fno-rtti", "-fno-math-errno"),
    "-ffp-contract=off",  # so that every processor rounds alike
]


class BuildError(Exception):
    pass


def library_name() -> str:
    """It changes with the sources, so a library that was built from others is never found."""
    digest = hashlib.sha256(repr(_FLAGS).encode())
    for path in sorted([*CORE.glob("*.h"), *CORE.glob("*.cpp")]):
        digest.update(path.read_bytes())
    return f"simulator-{digest.hexdigest()[:16]}.so"


def find_system_compiler() -> list[str] | None:
    """The first that works. A machine may have a `c++` that lacks its headers or its linker."""
    candidates = [shlex.split(os.environ.get("CXX") or "c++"), ["g++"], ["clang++"]]
    with tempfile.TemporaryDirectory() as folder:
        trial = Path(folder, "trial.cpp")
        trial.write_text("#include <math.h>\n")
        for compiler in candidates:
            try:
                compile_library(compiler, trial, trial.with_suffix(".so"))
            except BuildError:
                continue
            return compiler
    return None


def build(folder: Path) -> Path:
    """Into `folder`, where it replaces any library of other sources."""
    if not (compiler := find_system_compiler() or (find_spec("ziglang") and ZIG)):
        raise BuildError("there is no C++ compiler")
    library = folder / library_name()
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch, library.name)  # so that no other process loads half of it
        compile_library(compiler, CORE / "host.cpp", draft)
        draft.replace(library)
    for stale in set(folder.glob("simulator-*.so")) - {library}:
        stale.unlink(missing_ok=True)
    return library


def compile_library(compiler: Sequence[str], source: Path, library: Path) -> None:
    try:
        command = [*compiler, *_FLAGS, str(source), "-o", str(library)]
        subprocess.run(command, check=True, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise BuildError(f"{compiler[0]} cannot be run: {error.strerror}") from error
    except subprocess.CalledProcessError as error:
        raise BuildError(f"{shlex.join(compiler)} failed:\n{error.stderr}") from error
