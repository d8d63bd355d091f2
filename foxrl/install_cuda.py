"""`python -m foxrl.install_cuda` installs what the GPU engines need. It takes a C++ compiler, and no toolkit.

PyCUDA comes as source only. It is built here against the headers in NVIDIA's wheels.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import requires
from pathlib import Path

# A driver also runs what was built for an older CUDA, and no torch that foxrl allows has an older one.
_HEADERS = ("nvidia-cuda-runtime-cu12==12.6.*", "nvidia-cuda-profiler-api-cu12==12.6.*")


def main() -> None:
    compiler = shlex.split(os.environ.get("CXX", "g++"))
    if not shutil.which(compiler[0]):
        sys.exit(f"PyCUDA needs a C++ compiler, and {compiler[0]} is not found. Install it, or set CXX.")
    wanted = [line.partition(";")[0] for line in requires("foxrl") or () if line.endswith('extra == "cuda"')]
    pycuda = next(requirement for requirement in wanted if requirement.startswith("pycuda"))
    print("Building PyCUDA. It takes a few minutes.", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        try:
            _pip("install", _configured_source(pycuda, compiler, Path(folder)), *wanted)
        except subprocess.CalledProcessError as error:
            sys.exit(f"PyCUDA was not installed, since this failed: {shlex.join(map(str, error.cmd))}")


def _configured_source(requirement: str, compiler: list[str], folder: Path) -> Path:
    _pip("install", "--no-deps", "--target", folder, *_HEADERS)
    _pip("download", "--no-deps", "--no-binary", "pycuda", "--dest", folder, requirement)
    shutil.unpack_archive(next(folder.glob("pycuda-*.tar.gz")), folder)  # its setup.py runs in any case
    # The linker only has to learn the driver's name, so an image can be built where there is no driver.
    stand_in = ["-shared", "-Wl,-soname,libcuda.so.1", "-x", "c++", os.devnull]
    subprocess.run([*compiler, *stand_in, "-o", folder / "libcuda.so"], check=True)
    settings = {
        "CUDA_ROOT": str(folder),
        "CUDA_INC_DIR": list(map(str, folder.glob("nvidia/*/include"))),
        "CUDADRV_LIBNAME": [],
        "CUDA_ENABLE_CURAND": False,
        "CXXFLAGS": ["-O1", "-g0", "-w"],
        "LDFLAGS": ["-s", "-Wl,--no-as-needed", str(folder / "libcuda.so")],
    }
    source = next(folder.glob("pycuda-*/"))
    (source / "siteconf.py").write_text("".join(f"{name} = {value!r}\n" for name, value in settings.items()))
    return source


def _pip(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


if __name__ == "__main__":
    main()
