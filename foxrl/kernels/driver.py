"""Loads cubins with PyCUDA and launches them in order with torch's work."""

import gc
import re
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from foxrl.kernels.compose import LANES
from foxrl.kernels.nvrtc import compile_cubin, nvrtc_version, why_not_for

_INSTALL = "`python -m foxrl.install_cuda`"
_WARPS = 4  # a block, in kernels with one thread for each item


def why_no_gpu() -> str | None:
    """What is missing for the GPU engines, with the way out. Asking makes no CUDA context."""
    if torch.version.cuda is None:
        return f"torch has no CUDA (for a GPU, install a CUDA build of torch and run {_INSTALL})"
    if cause := _why_no_device():
        return cause
    try:
        import_module("pycuda.driver")
    except ImportError as error:
        return f"PyCUDA cannot be imported ({error}; run {_INSTALL})"
    if nvrtc_version() is None:
        return f"NVRTC cannot be loaded (it comes with a CUDA build of torch, and {_INSTALL})"
    capability = torch.cuda.get_device_capability()
    return why_not_for(capability) or _why_not_in_torch(capability)


@cache
def _why_no_device() -> str | None:
    """torch gives the cause, such as a driver that is too old, as a warning and only once."""
    with warnings.catch_warnings(record=True, action="always") as said:
        if torch.cuda.is_available():
            return None
    cause = str(said[0].message) if said else "check the driver with nvidia-smi, and CUDA_VISIBLE_DEVICES"
    return f"no CUDA device is visible ({cause})"


def _why_not_in_torch(capability: tuple[int, int]) -> str | None:
    """A binary runs on later cards of its own generation, and PTX on all later ones."""
    builds, card = torch.cuda.get_arch_list(), 10 * capability[0] + capability[1]
    for kind, number in re.findall(r"(sm|compute)_(\d+)", " ".join(builds)):
        if int(number) <= card and (kind == "compute" or int(number) // 10 == capability[0]):
            return None
    return f"the GPU is sm_{card}, and this torch is built for {', '.join(builds)} (install another build)"


def has_tensor_cores() -> bool:
    """For TF32, which came with the A100."""
    return torch.cuda.get_device_capability() >= (8, 0)


class Gpu:
    """torch's current device, through torch's own primary context."""

    def __init__(self, index: int) -> None:
        import pycuda.driver

        self.cuda = pycuda.driver
        self.device = torch.device("cuda", index)
        torch.zeros(1, device=self.device)
        self.cuda.init()
        card = self.cuda.Device(index)
        self.architecture = "sm_{}{}".format(*card.compute_capability())
        self.shared_bytes: int = card.get_attribute(
            self.cuda.device_attribute.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
        )
        self.multiprocessors: int = card.get_attribute(self.cuda.device_attribute.MULTIPROCESSOR_COUNT)
        self._context = card.retain_primary_context()
        self._modules: dict[str, Any] = {}
        # PyCUDA cannot adopt a stream of torch's, so torch adopts one of PyCUDA's.
        with self.current():
            self.raw_stream = self.cuda.Stream()
        self.stream = torch.cuda.ExternalStream(self.raw_stream.handle, self.device)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Contexts belong to threads, and torch runs a backward pass on a thread of its own."""
        self._context.push()
        try:
            yield
        finally:
            self._context.pop()

    def free_bytes(self) -> int:
        """What torch could still allocate."""
        free, total = torch.cuda.mem_get_info(self.device)
        allowed = total * torch.cuda.get_per_process_memory_fraction(self.device)
        return int(
            min(free + torch.cuda.memory_reserved(self.device), allowed)
            - torch.cuda.memory_allocated(self.device)
        )

    def wait(self) -> None:
        torch.cuda.current_stream(self.device).synchronize()

    def is_synchronised_by(self, work: Callable[[], None]) -> bool:
        """Runs it, as far as its first wait. Ask first: a failed capture leaves CUDA's state in doubt."""
        mode = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(action="ignore"):  # that this mode is a prototype
            torch.cuda.set_sync_debug_mode("error")
            try:
                work()
            except RuntimeError:
                return True
            finally:
                torch.cuda.set_sync_debug_mode(mode)
        return False

    def graph(self, work: Callable[[], None]) -> Callable[[], None]:
        """Records what `work` queues, without running it, and gives a function that queues it all again."""
        graph = torch.cuda.CUDAGraph()
        with _no_collection(), torch.cuda.graph(graph, stream=self.stream):
            work()
        return graph.replay

    def load(self, *sources: str) -> None:
        """Compiles them side by side."""
        new = list(set(sources) - set(self._modules))
        with ThreadPoolExecutor() as pool, self.current():
            cubins = pool.map(partial(compile_cubin, architecture=self.architecture), new)
            self._modules.update(zip(new, map(self.cuda.module_from_buffer, cubins), strict=True))

    def kernel(self, source: str, name: str) -> "Kernel":
        self.load(source)
        with self.current():
            return Kernel(self, self._modules[source].get_function(name))

    def mapped(self, layout: np.dtype, shape: int | tuple[int, ...] = 1) -> tuple[NDArray[Any], np.uintp]:
        """Records in pinned host memory, and their address on the device."""
        with self.current():
            block = self.cuda.pagelocked_zeros(shape, layout, mem_flags=self.cuda.host_alloc_flags.DEVICEMAP)
            return block, np.uintp(block.base.get_device_pointer())


@contextmanager
def _no_collection() -> Iterator[None]:
    """Freeing an earlier engine's pinned memory or graphs would spoil a capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def _gpu(index: int) -> Gpu:
    return Gpu(index)


def gpu() -> Gpu:
    return _gpu(torch.cuda.current_device())


class Kernel:
    def __init__(self, owner: Gpu, function: Any) -> None:
        self._gpu, self._function = owner, function
        self._shared_bytes = 0

    def reserve_shared(self, size: int) -> None:
        with self._gpu.current():
            self._function.set_attribute(
                self._gpu.cuda.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, size
            )
        self._shared_bytes = size

    def for_each(self, count: int, *arguments: Any) -> None:
        """One thread for each of `count` items."""
        if count:
            self.launch((-(-count // (LANES * _WARPS)), 1), _WARPS, *arguments)

    def read_ints(self, count: int) -> list[int]:
        """Of a kernel that only writes some integers."""
        answers = torch.zeros(count, dtype=torch.int32, device=self._gpu.device)
        self.launch((1, 1), 1, answers)
        return answers.tolist()

    def launch(self, blocks: tuple[int, int], warps: int, *arguments: Any) -> None:
        """Runs as if on torch's current stream, in a graph capture too."""
        owner, caller = self._gpu, torch.cuda.current_stream(self._gpu.device)
        is_elsewhere = caller.cuda_stream != owner.stream.cuda_stream
        if is_elsewhere:
            owner.stream.wait_stream(caller)
        with owner.current():
            self._function(
                *chain.from_iterable(map(_aligned, map(c_value, arguments))),
                grid=blocks,
                block=(LANES, warps, 1),
                shared=self._shared_bytes,
                stream=owner.raw_stream,
            )
        if is_elsewhere:
            caller.wait_stream(owner.stream)


def _aligned(value: Any) -> tuple[Any, ...]:
    """PyCUDA aligns numbers and not arrays, so a struct's first word goes as a number."""
    return (value[0], value[1:]) if isinstance(value, np.ndarray) else (value,)


def c_value(argument: Any) -> Any:
    """A tensor passes as its address, an int or float in 32 bits, and a tuple as a struct of 64-bit words."""
    if isinstance(argument, torch.Tensor):
        if not argument.is_contiguous():
            raise ValueError("Kernels take contiguous tensors")
        return np.uintp(argument.data_ptr())
    if isinstance(argument, tuple):
        return np.array([c_value(member) for member in argument], np.uint64)
    if isinstance(argument, np.generic):
        return argument
    return np.int32(argument) if isinstance(argument, int) else np.float32(argument)
