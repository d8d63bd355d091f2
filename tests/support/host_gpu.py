"""Stands in for `foxrl.kernels.driver.Gpu` by building the CUDA sources for the host."""

import ctypes
import subprocess

import numpy as np
import torch

from foxrl.kernels.driver import c_value
from foxrl.kernels.sources import SOURCES


class HostGpu:
    device = torch.device("cpu")
    stream = None
    shared_bytes = 227 * 1024

    def __init__(self, folder):
        self._folder, self._libraries = folder, {}

    def free_bytes(self):
        return 1 << 33

    def wait(self):
        pass

    def kernel(self, source, name):
        if source not in self._libraries:
            library = self._folder / f"{len(self._libraries)}.so"
            flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-fno-gnu-unique", "-fno-strict-aliasing"]
            command = ["g++", *flags, f"-I{SOURCES}", "-x", "c++", "-", "-o", library]
            subprocess.run(command, input=source.encode(), check=True)
            self._libraries[source] = ctypes.CDLL(library)
        return HostKernel(self._libraries[source], name)

    def mapped(self, layout, count=1):
        block = np.zeros(count, layout)
        return block, np.uintp(block.ctypes.data)


class HostKernel:
    def __init__(self, library, name):
        self._function, self._block = library[name], ctypes.c_int.in_dll(library, "blockIdx")

    def reserve_shared(self, size):
        assert size <= HostGpu.shared_bytes

    def for_each(self, count, *arguments):
        values = [_as_ctype(c_value(argument)) for argument in arguments]
        for self._block.value in range(count):
            self._function(*values)

    def launch(self, blocks, threads, *arguments):
        self.for_each(blocks * threads[0], *arguments)  # on the host, a block has one lane


def _as_ctype(value):
    if not isinstance(value, np.ndarray):
        return np.ctypeslib.as_ctypes_type(value.dtype)(value.item())
    fields = [(f"word{index}", ctypes.c_uint64) for index in range(len(value))]
    return type("Words", (ctypes.Structure,), {"_fields_": fields})(*value.tolist())
