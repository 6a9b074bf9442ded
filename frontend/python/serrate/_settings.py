"""What holds for the whole process: threads, and the count of compiled kernels."""

from typing import NamedTuple

from . import _native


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
