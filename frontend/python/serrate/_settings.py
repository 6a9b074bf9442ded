"""What holds for the whole process: threads, the seed, the default dtype, and the count of compiled kernels."""

import operator
from typing import Any, NamedTuple

from . import _native
from ._dtypes import as_dtype, dtype


class CacheInfo(NamedTuple):
    """Counts since the process started."""

    compiles: int  # kernel variants that LLVM compiled
    hits: int  # calls that found their code in memory
    disk_hits: int  # variants loaded from the disk cache


def cache_info() -> CacheInfo:
    """How often kernels were compiled, and how often their code was found."""
    return CacheInfo(*_native.cache_info())


def set_num_threads(count: int) -> None:
    """Sets how many threads a large call uses. Results do not depend on it."""
    if count < 1:
        raise RuntimeError("set_num_threads expects a positive integer")
    _native.set_threads(count)


def get_num_threads() -> int:
    """How many threads a large call uses: at first SERRATE_NUM_THREADS, or else the cores available."""
    return _native.get_threads()


def manual_seed(seed: int) -> None:
    """Makes the random numbers of later calls repeat from run to run. With `returns="torch"`, seed PyTorch instead."""
    if not -(2**63) <= operator.index(seed) < 2**64:
        raise ValueError(f"a seed has 64 bits, and {seed} does not fit them")
    _native.set_seed(operator.index(seed))


def set_default_dtype(d: Any) -> None:
    """Sets the float that integers promote to, and that Python's floats give. PyTorch's holds for its own tensors."""
    kind = as_dtype(d)
    if not kind.is_floating_point:
        raise TypeError("only floating-point types are supported as the default type")
    _native.set_default_dtype(kind)


def get_default_dtype() -> dtype:
    """At first float32."""
    return _native.get_default_dtype()
