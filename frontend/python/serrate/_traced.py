"""The values that a function sees while it is traced."""

from __future__ import annotations

import builtins
import math
import operator
import sys
from typing import TYPE_CHECKING, Any, NoReturn

from . import _devices, _dtypes, _native, _torch_private
from ._constants import Size
from ._dispatch import Dispatching
from ._tensor import Tensor, irregular


class StandIn(Tensor):
    """A tensor whose values cannot be read."""

    __slots__ = ()
    _has_values = False

    def _common_length(self, dim: int) -> NoReturn:
        raise irregular(dim)

    def __bool__(self) -> NoReturn:
        if scope := _native.scope():
            scope.has_branched = True
        raise RuntimeError(
            "cannot branch on a traced tensor, whose values are not known until the kernel runs: "
            "use where(condition, a, b) in place of `if`, and & | ~ in place of `and`, `or` and `not`"
        )

    def __repr__(self) -> str:
        shape = ", ".join("*" if size is None else "?" for size in self.shape)
        return f"<{type(self).__name__} {_dtypes.as_dtype(self.dtype).name}[{shape}]>"


class TracedTensor(StandIn):
    """A tensor of the kernel that is being traced. Its sizes are run-time numbers."""

    __slots__ = ("array_class", "unwrapped")
    array_class: builtins.type | None  # for an argument of `jit`: what the caller passed, if it is another library's
    unwrapped: Tensor  # for an argument of `vmap`: the whole batch

    def _stands_for(self) -> builtins.type | None:
        scope = _native.scope()
        return getattr(self, "array_class", scope.array_class if scope else None)

    @property
    def dtype(self) -> Any:
        """PyTorch's own, if it stands for one of PyTorch's tensors."""
        kind, torch = _native.describe(self)[0], sys.modules.get("torch")
        return getattr(torch, kind.name) if torch and issubclass(self._stands_for() or object, torch.Tensor) else kind

    @property
    def device(self) -> _devices.device:
        return _devices.as_device(_native.traced_device())

    @property
    def requires_grad(self) -> bool:  # type: ignore[override]
        scope = _native.scope()
        return bool(scope and scope.tape and scope.tape.requires_grad(self))

    @property
    def data(self) -> Tensor:
        return self.detach()

    @property
    def ndim(self) -> int:
        return _native.describe(self)[1]

    @property
    def shape(self) -> tuple[Any, ...]:
        return Size(_native.apply(".shape", (self,)))

    def size(self, dim: int | None = None) -> Any:
        size = _native.apply("Tensor.size", (self, dim))
        return Size(size) if dim is None else size

    def __len__(self) -> int:
        try:
            return super().__len__()
        except RuntimeError as error:
            error.add_note(
                "len() must give a Python int. x.shape[0] may be a size that is only known as the kernel runs"
            )
            raise

    def values(self) -> Any:
        return _native.apply("Tensor.values", (self,))

    def numel(self) -> Any:
        return _native.apply("numel", (self,))

    def item(self) -> Any:
        return _native.apply("Tensor.item", (self,))

    # Older spellings and questions, which only code that was written for PyTorch has.

    is_sparse = is_meta = False
    nelement = numel

    @property
    def is_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def itemsize(self) -> int:
        return _dtypes.as_dtype(self.dtype).itemsize

    def element_size(self) -> int:
        return self.itemsize

    def ndimension(self) -> int:
        return self.ndim

    def is_complex(self) -> bool:
        return False

    def type(self, dtype: Any, non_blocking: bool = False) -> Tensor:
        """Takes a dtype, or a class such as `torch.FloatTensor`."""
        is_class = isinstance(dtype, type) and dtype.__module__ == "torch"
        return self.to(dtype.dtype if is_class else dtype)


class TracedNumber(Dispatching):
    """A Python number that may differ from call to call, such as an argument or a size.

    Arithmetic keeps it so. Where Python needs its value, the kernel is compiled for that value, and again for another.
    """

    __slots__ = ()

    def _value(self) -> Any:
        try:
            return _native.specialize(self)
        except NotImplementedError as error:
            raise RuntimeError(f"{error}; to choose between values, use where(condition, a, b)") from None

    def __bool__(self) -> bool:
        is_nonzero = _native.apply("!=", (self, 0))  # so that the kernel depends on no more than this
        return bool(is_nonzero._value() if isinstance(is_nonzero, TracedNumber) else is_nonzero)

    def __index__(self) -> int:
        return operator.index(self._value())

    def __int__(self) -> int:
        return int(self._value())

    def __float__(self) -> float:
        return float(self._value())

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._value(), ndigits)

    def __floor__(self) -> int:
        return math.floor(self._value())  # type: ignore[no-any-return]

    def __ceil__(self) -> int:
        return math.ceil(self._value())  # type: ignore[no-any-return]

    def __trunc__(self) -> int:
        return int(self._value())

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __format__(self, spec: str) -> str:
        try:
            return format(_native.specialize(self), spec)
        except NotImplementedError:  # it depends on a tensor's values
            return repr(self)

    def __str__(self) -> str:
        return format(self)

    def _stands_for(self) -> type:
        kind = _native.describe(self)[0]
        return float if kind.is_floating_point else bool if kind is _dtypes.BOOL else int

    def _passes_for_symint(self) -> bool:
        """PyTorch's parser refuses `ones(n, n)` if `n` has a `__torch_function__`, but takes its own symbolic ints.

        So an int passes for one of those while the trace's mode is on, which gets the call in any case.
        """
        return "torch" in sys.modules and _torch_private.has_function_mode() and self._stands_for() is int

    if not TYPE_CHECKING:

        @property
        def __class__(self) -> type:
            return sys.modules["torch"].SymInt if self._passes_for_symint() else TracedNumber

        @property
        def __torch_function__(self) -> Any:
            if self._passes_for_symint():
                raise AttributeError("__torch_function__")
            return Dispatching.__torch_function__

        def __getattr__(self, name: str) -> Any:
            """The methods of Python's numbers."""
            if name.startswith("_") or not hasattr(self._stands_for(), name):
                raise AttributeError(f"a traced number has no attribute '{name}'")
            if name == "is_integer":  # the kernel depends on no more than the answer
                return lambda: bool(self % 1 == 0)
            return self if name == "real" else getattr(self._value(), name)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __hash__(self) -> int:
        return hash(self._value())

    def __repr__(self) -> str:
        return f"<TracedNumber {self._stands_for().__name__}>"
