"""Compiles CUDA source to a cubin with NVRTC, cached by content. It needs no GPU and no CUDA toolkit."""

import hashlib
import logging
import re
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from foxrl.errors import FoxrlError
from foxrl.files import cache_home, write_whole
from foxrl.kernels import SOURCES

log = logging.getLogger(__name__)

INCLUDE_FOLDERS = (SOURCES, SOURCES.parents[1])  # the second is for sim/core/
_OPTIONS = ("-std=c++17", "-lineinfo", "-default-device")
_INCLUDE = re.compile(rb'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)
_DIGEST_BYTES = 32


class Compiled(NamedTuple):
    cubin: bytes
    log: str


@cache
def nvrtc_version() -> tuple[int, int] | None:
    """None if it is not installed."""
    try:
        _, major, minor = _nvrtc().nvrtcVersion()
    except (ImportError, RuntimeError):  # of the bindings, or of the library that they look for
        return None
    return major, minor


def why_not_for(capability: tuple[int, int]) -> str | None:
    """If NVRTC cannot compile for a card of this compute capability."""
    known = _nvrtc().nvrtcGetSupportedArchs()[1]
    if 10 * capability[0] + capability[1] in known:
        return None
    card, oldest, newest = (
        f"{number / 10:.1f}" for number in (10 * capability[0] + capability[1], min(known), max(known))
    )
    return (
        f"the GPU has compute capability {card}, and this NVRTC compiles for {oldest} to {newest} (a build "
        "of torch for another CUDA version brings another)"
    )


def cache_folder() -> Path:
    return cache_home() / "cubins"


def compile_cubin(source: str, architecture: str) -> bytes:
    """`architecture` is such as "sm_90"."""
    texts = [source.encode(), *included_files(source.encode()).values()]
    key = hashlib.sha256(repr((nvrtc_version(), _OPTIONS, architecture, texts)).encode()).hexdigest()
    cached = cache_folder() / f"{key}.bin"
    if (found := _read_intact(cached)) is not None:
        return found
    cubin = compile_afresh(source, architecture).cubin
    try:
        cached.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_whole(cached, hashlib.sha256(cubin).digest() + cubin)
    except (OSError, FoxrlError):
        log.warning(
            "Cannot write to %s, so kernels are compiled for each run. Set XDG_CACHE_HOME.", cached.parent
        )
    return cubin


def compile_afresh(source: str, architecture: str, more_options: Sequence[str] = ()) -> Compiled:
    nvrtc = _nvrtc()
    options = [
        *_OPTIONS,
        f"-arch={architecture}",
        *(f"-I{folder}" for folder in INCLUDE_FOLDERS),
        *more_options,
    ]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        log_bytes = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
        nvrtc.nvrtcGetProgramLog(program, log_bytes)
        text = log_bytes.decode(errors="replace").strip("\0\n")
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise FoxrlError(
                "NVRTC could not compile a kernel. If a plugin's header is at fault, engine=step does "
                "without it; engine=cpu always works.\n" + "\n".join(text.splitlines()[:12])
            )
        cubin = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, cubin)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    return Compiled(bytes(cubin), text)


def _nvrtc() -> Any:
    return import_module("cuda.bindings.nvrtc")


def included_files(source: bytes) -> dict[Path, bytes]:
    """Every file that the source may include, at any depth, a plugin's too."""
    found: dict[Path, bytes] = {}
    pending = [(SOURCES, source)]
    while pending:
        beside, text = pending.pop()
        for name in _INCLUDE.findall(text):
            for folder in (beside, *INCLUDE_FOLDERS):
                if (path := folder / name.decode()).is_file() and path.resolve() not in found:
                    found[path.resolve()] = path.read_bytes()
                    pending.append((path.parent, found[path.resolve()]))
    return found


def _read_intact(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    digest, cubin = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return cubin if hashlib.sha256(cubin).digest() == digest else None
