"""Stands in for `foxrl.kernels.driver.Gpu` by building the CUDA sources for the host."""

import ctypes
import hashlib
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import torch

from foxrl.kernels.driver import Kernel, c_value
from foxrl.kernels.nvrtc import INCLUDE_FOLDERS, included_files

_COMPILER = [
    *("g++", "-std=c++17", "-O1", "-fPIC", "-fno-gnu-unique", "-fno-strict-aliasing", "-w", "-pipe"),
    *("-ffp-contract=off", "-fcf-protection=none", *(f"-I{folder}" for folder in INCLUDE_FOLDERS)),
]
_RUNTIME = Path(__file__).with_name("cuda_on_host.h")
_KERNEL = re.compile(rb'^extern "C" __global__ void (?:__launch_bounds__\(.*\)\s+)?(\w+)\(', re.MULTILINE)
_LAUNCHER = """
extern "C" void launch_{0}(const int* shape, void** values) {{
  host::kernel = [] {{ host::call({0}); }}, host::arguments = values;
  host::launch(shape);
}}
"""


class HostGpu:
    device = torch.device("cpu")
    shared_bytes = 227 * 1024
    multiprocessors = 8

    def __init__(self, folder):
        self._folder, self._libraries = folder, {}

    def free_bytes(self):
        return 1 << 33

    def wait(self):
        pass

    def graph(self, work):
        return work

    def load(self, *sources):
        for source in set(sources) - set(self._libraries):
            # g++ takes the precompiled header, which saves a third of each build.
            self._build(f"{_RUNTIME.name}.gch", "-x", "c++-header", _RUNTIME)
            names = _KERNEL.findall(b"".join(included_files(source.encode()).values()))
            whole = source + "".join(_LAUNCHER.format(name.decode()) for name in names)
            name = f"{hashlib.sha256(source.encode()).hexdigest()}.so"
            runtime = self._folder / _RUNTIME.name
            library = self._build(name, "-shared", "-include", runtime, "-x", "c++", "-", text=whole)
            self._libraries[source] = ctypes.CDLL(library)

    def _build(self, name, *options, text=None):
        built = self._folder / name
        if not built.exists():  # another process of the same test run may have built it
            partial = built.with_suffix(f".{os.getpid()}")
            subprocess.run([*_COMPILER, *options, "-o", partial], input=text, text=True, check=True)
            partial.rename(built)
        return built

    def kernel(self, source, name):
        self.load(source)
        return HostKernel(self, self._libraries[source][f"launch_{name}"])

    def mapped(self, layout, shape=1):
        block = np.zeros(shape, layout)
        return block, np.uintp(block.ctypes.data)


class HostKernel(Kernel):
    def reserve_shared(self, size):
        assert size <= self._gpu.shared_bytes
        self._shared_bytes = size

    def launch(self, blocks, warps, *arguments):
        values = [np.array(c_value(argument)) for argument in arguments]
        addresses = np.array([value.ctypes.data for value in values], np.uintp)
        shape = np.array([*blocks, 32, warps, self._shared_bytes], np.int32)
        self._function(*(ctypes.c_void_p(array.ctypes.data) for array in (shape, addresses)))
