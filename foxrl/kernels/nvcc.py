"""Compiles CUDA source to a cubin, cached by content. It needs nvcc, but no GPU."""

import hashlib
import logging
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from foxrl.errors import FoxrlError
from foxrl.files import cache_home, write_whole
from foxrl.kernels.sources import SOURCES

log = logging.getLogger(__name__)

_FLAGS = ("--cubin", "-std=c++17", "-lineinfo", f"-I{SOURCES}")
_DIGEST_BYTES = 32


def find_nvcc() -> str | None:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    return shutil.which("nvcc") or shutil.which("nvcc", path=toolkit / "bin")


def cache_folder() -> Path:
    return cache_home() / "cubins"


def compile_cubin(source: str, architecture: str) -> bytes:
    """`architecture` is such as "sm_90"."""
    with tempfile.TemporaryDirectory() as folder:
        unit, cubin = Path(folder, "kernel.cu"), Path(folder, "kernel.cubin")
        unit.write_text(source, encoding="utf-8")
        # The preprocessed text covers every header, a plugin's own included.
        expanded = _nvcc(["-E", *_FLAGS[1:], f"-arch={architecture}", str(unit)]).replace(
            folder.encode(), b""
        )
        key = hashlib.sha256(repr((_version(), _FLAGS, architecture)).encode() + expanded).hexdigest()
        cached = cache_folder() / f"{key}.bin"
        if (found := _read_intact(cached)) is not None:
            return found
        _nvcc([*_FLAGS, f"-arch={architecture}", "-o", str(cubin), str(unit)])
        compiled = cubin.read_bytes()
    try:
        cached.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_whole(cached, hashlib.sha256(compiled).digest() + compiled)
    except (OSError, FoxrlError):
        log.warning(
            "Cannot write to %s, so kernels are compiled for each run. Set XDG_CACHE_HOME.", cached.parent
        )
    return compiled


def _read_intact(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    digest, cubin = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return cubin if hashlib.sha256(cubin).digest() == digest else None


@cache
def _version() -> bytes:
    return _nvcc(["--version"])


def _nvcc(arguments: Sequence[str]) -> bytes:
    done = subprocess.run([find_nvcc() or "nvcc", *arguments], capture_output=True, check=False)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        raise FoxrlError(
            "nvcc could not compile a kernel. If a plugin's header is at fault, engine=step does without it; "
            "engine=cpu always works.\n" + "\n".join(lines[:12])
        )
    return done.stdout
