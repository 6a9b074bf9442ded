"""Devices and their streams. Once PyTorch uses CUDA, its current device and stream are Serrate's too."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
from typing import Any

from . import _native
from ._dtypes import is_instance


class device(str):
    """Where a tensor's values are. It equals its name, and the `torch.device` of that name."""

    __slots__ = ()

    @property
    def type(self) -> str:
        return self.partition(":")[0]

    @property
    def index(self) -> int | None:  # type: ignore[override]
        number = self.partition(":")[2]
        return int(number) if number else None

    def __eq__(self, other: object) -> bool:
        return str(self) == (str(other) if is_instance(other, "torch", "device") else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


CPU = device("cpu")

_MOST_DEVICES = 32  # of one kind

in_use: dict[str, device] = {}
"""The accelerators that may hold tensors, by their full names."""

_cuda_indices: dict[str, int] = {}


def _torch_on_cuda() -> Any:
    torch = sys.modules.get("torch")
    return torch if torch and torch.cuda.is_initialized() and not torch.version.hip else None


def _follow_torch() -> None:
    if torch := _torch_on_cuda():
        for name, index in _cuda_indices.copy().items():
            # The public torch.cuda.current_stream() builds an object, which takes as long as a launch.
            _native.set_stream(name, torch._C._cuda_getCurrentRawStream(index))


# In NVIDIA's packages for CUDA 13 and 12, and in Triton, which PyTorch installs.
_LIBDEVICE_FOLDERS = ("nvidia/cu13/nvvm/libdevice", "nvidia/cuda_nvcc/nvvm/libdevice", "triton/backends/nvidia/lib")


def _offer_libdevice() -> None:
    """Most machines that have PyTorch have no CUDA toolkit, which is where the compiler looks by itself."""
    paths = (f"{site}/{folder}/libdevice.10.bc" for site in sys.path if site for folder in _LIBDEVICE_FOLDERS)
    in_toolkit = f"{os.environ.get('CUDA_HOME')}/nvvm/libdevice/libdevice.10.bc"
    is_chosen = os.environ.get("SERRATE_LIBDEVICE") or os.path.exists(in_toolkit)
    if not is_chosen and (path := next(filter(os.path.exists, paths), "")):
        os.environ["SERRATE_LIBDEVICE"] = path


def as_device(value: object) -> device:
    """Opens the device of a name or a `torch.device`, and gives its full name."""
    name = str(value)
    if name in in_use:
        return in_use[name]
    if name == "cuda" and (torch := _torch_on_cuda()):
        name = f"cuda:{torch.cuda.current_device()}"
    found = device(_native.describe_device(name)[0])
    if found == CPU:
        return CPU
    if found.type == "cuda":
        _offer_libdevice()
        _cuda_indices[found] = found.index or 0
        _native.set_stream_hook(_follow_torch)
    return in_use.setdefault(found, found)


def stream_of(where: device) -> int:
    """The handle of the stream that this thread's work goes to; zero for the default."""
    return _native.describe_device(where)[1]


def devices() -> list[device]:
    """The CPU, and every other device that can be used. Listing takes no memory on a CUDA device."""
    found = [CPU]
    for kind in itertools.takewhile(bool, map(_native.device_kind, itertools.count(1))):
        for index in range(_MOST_DEVICES):
            with contextlib.suppress(RuntimeError):
                found.append(device(_native.describe_device(f"{kind}:{index}")[0]))
    return found


def synchronize(device: Any) -> None:
    """Waits until `device` has done all that is on the current stream. Reading a tensor waits without being asked."""
    _native.synchronize(as_device(device))


def empty_cache(device: Any = None) -> None:
    """Waits for `device`, or for each that has been used, and frees the memory that Serrate keeps there for reuse."""
    for where in list(in_use) if device is None else [as_device(device)]:
        _native.trim(where)
