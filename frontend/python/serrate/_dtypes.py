"""Dtypes and layouts: the small constants that describe a tensor."""

from __future__ import annotations

import enum
import sys
from typing import Any

from . import _native


def is_instance(value: object, module: str, name: str) -> bool:
    """`isinstance` for a class of an optional library, which it never imports."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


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


class dtype:
    """The type of a tensor's elements, such as `serrate.float32`. It equals its PyTorch and NumPy namesakes."""

    __slots__ = ("itemsize", "name")

    def __init__(self, name: str, itemsize: int) -> None:
        self.name = name
        self.itemsize = itemsize

    @property
    def is_floating_point(self) -> bool:
        return "float" in self.name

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
        return hash(self.name)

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
    name = value if isinstance(value, str) else foreign_dtype_name(value)
    if name in DTYPES:
        return DTYPES[name]
    if name and "complex" in name:
        raise TypeError("complex numbers are not supported: pass the real and imaginary parts as two tensors")
    raise TypeError(f"the dtype {value} is not supported: use one of {', '.join(DTYPES)}")


class layout(enum.Enum):
    """`jagged` if a tensor has a ragged dimension, and otherwise `strided`."""

    strided = "strided"
    jagged = "jagged"

    def __repr__(self) -> str:
        return f"serrate.{self.name}"

    __str__ = __repr__
