"""Dtypes and layouts: the small constants that describe a tensor."""

from __future__ import annotations

import enum
import functools
import sys
from typing import Any

from . import _native


def is_instance(value: object, module: str, name: str) -> bool:
    """`isinstance` for a class of an optional library, which it never imports."""
    return issubclass(type(value), getattr(sys.modules.get(module), name, ()))


def foreign_dtype_name(value: object) -> str | None:
    """The name of a PyTorch or NumPy dtype, or None for anything else."""
    if is_instance(value, "torch", "dtype"):
        return str(value).removeprefix("torch.")
    if is_instance(value, "numpy", "dtype"):
        return str(value)
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, type) and issubclass(value, numpy.generic):
        return str(numpy.dtype(value))
    return None


# c10::ScalarType
_TORCH_NUMBERS = {"uint8": 0, "int8": 1, "int16": 2, "int32": 3, "int64": 4, "float16": 5, "float32": 6, "float64": 7}
_TORCH_NUMBERS |= {"bool": 11, "bfloat16": 15, "uint16": 27, "uint32": 28, "uint64": 29}


class dtype(_native.Dtype):
    """The type of a tensor's elements, such as `serrate.float32`. It equals its PyTorch and NumPy namesakes."""

    __slots__ = ("_hash", "itemsize", "name")

    def __init__(self, name: str, itemsize: int) -> None:
        self.name = name
        self.itemsize = itemsize
        self._torch_number = _TORCH_NUMBERS[name]
        self._hash: int | None = None

    @property
    def is_floating_point(self) -> bool:
        return "float" in self.name

    @property
    def is_complex(self) -> bool:
        return False

    @property
    def is_signed(self) -> bool:
        return not self.name.startswith(("uint", "bool"))

    @property
    def __numpy_dtype__(self) -> Any:
        return sys.modules["numpy"].dtype(self.name)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """So that `torch.zeros(3, dtype=x.dtype)` works."""

        def convert(value: object) -> object:
            return getattr(sys.modules["torch"], value.name) if isinstance(value, cls) else value

        return function(*map(convert, args), **{key: convert(value) for key, value in (kwargs or {}).items()})

    def __eq__(self, other: object) -> bool:
        return self is other or self.name == foreign_dtype_name(other)

    def __hash__(self) -> int:
        """That of its PyTorch namesake, so that each is found in a set of the other kind. It must never change, so
        that holds only if PyTorch was imported before the first hash."""
        if self._hash is None:
            self._hash = hash(getattr(sys.modules.get("torch"), self.name, self.name))
        return self._hash

    def __repr__(self) -> str:
        return f"serrate.{self.name}"

    def __reduce__(self) -> str:
        return self.name


DTYPES = {name: dtype(name, itemsize) for name, itemsize in _native.dtypes()}
BOOL, INT32, INT64, FLOAT32, FLOAT64 = (DTYPES[name] for name in ("bool", "int32", "int64", "float32", "float64"))


def as_dtype(value: object) -> dtype:
    """Accepts a dtype of Serrate, PyTorch or NumPy, or its name."""
    if isinstance(value, dtype):
        return value
    return _find_foreign(value) if type(value).__module__.startswith(("torch", "numpy.dtypes")) else _find(value)


def _find(value: object) -> dtype:
    name = value if isinstance(value, str) else foreign_dtype_name(value)
    if name in DTYPES:
        return DTYPES[name]
    if name and "complex" in name:
        raise TypeError("complex numbers are not supported: pass the real and imaginary parts as two tensors")
    raise TypeError(f"the dtype {value} is not supported: use one of {', '.join(DTYPES)}")


_find_foreign = functools.lru_cache(maxsize=64)(_find)


class layout(enum.Enum):
    """`jagged` if a tensor has a ragged dimension, and otherwise `strided`."""

    strided = "strided"
    jagged = "jagged"

    def __eq__(self, other: object) -> bool:
        return self is other or (is_instance(other, "torch", "layout") and str(other) == f"torch.{self.name}")

    __hash__ = enum.Enum.__hash__

    def __repr__(self) -> str:
        return f"serrate.{self.name}"

    __str__ = __repr__
