"""Serrate fuses tensor expressions over dense and ragged data into machine code, and gives PyTorch's answers.

>>> import serrate as sr
>>> @sr.jit
... def row_totals(x):
...     return (x * 2).sum(1)
>>> row_totals(sr.nested_tensor([[1, 2], [], [3]])).tolist()
[6, 0, 6]
"""

import typing as _typing

from . import (
    _catalog,
    _dtypes,
    _functions,
    _loans,
    _native,
    _traced,
    _tracing,
    func as func,
    lod as lod,
    pytree as pytree,
)
from ._arrays import from_dlpack as from_dlpack
from ._create import (
    as_nested_tensor as as_nested_tensor,
    nested_tensor as nested_tensor,
    ragged as ragged,
    tensor as tensor,
)
from ._devices import device as device, devices as devices, empty_cache as empty_cache, synchronize as synchronize
from ._dtypes import dtype as dtype, layout as layout
from ._foreign import from_arrow as from_arrow
from ._kernel import Kernel as Kernel, compile as compile, jit as jit
from ._records import Record as Record
from ._settings import (
    CacheInfo as CacheInfo,
    cache_info as cache_info,
    get_default_dtype as get_default_dtype,
    get_num_threads as get_num_threads,
    manual_seed as manual_seed,
    set_default_dtype as set_default_dtype,
    set_num_threads as set_num_threads,
)
from ._tensor import Tensor as Tensor
from .func import grad as grad, grad_and_value as grad_and_value, vjp as vjp, vmap as vmap

__version__ = _native.VERSION

if _typing.TYPE_CHECKING:
    from ._library import *  # noqa: F403
else:
    for _name in _functions.PARAMETERS:
        globals().setdefault(_name, _functions.function(_name))  # outside a kernel, `tensor` can do more

    def __getattr__(name: str) -> object:
        if name.removesuffix("_") not in _functions.PARAMETERS:
            raise _catalog.no_attribute("module 'serrate'", name, "torch")
        return _functions.function(name)  # an in-place form


bool = _dtypes.DTYPES["bool"]
uint8 = _dtypes.DTYPES["uint8"]
uint16 = _dtypes.DTYPES["uint16"]
uint32 = _dtypes.DTYPES["uint32"]
uint64 = _dtypes.DTYPES["uint64"]
int8 = _dtypes.DTYPES["int8"]
int16 = short = _dtypes.DTYPES["int16"]
int32 = int = _dtypes.DTYPES["int32"]
int64 = long = _dtypes.DTYPES["int64"]
float16 = half = _dtypes.DTYPES["float16"]
bfloat16 = _dtypes.DTYPES["bfloat16"]
float32 = float = _dtypes.DTYPES["float32"]
float64 = double = _dtypes.DTYPES["float64"]
strided, jagged = layout.strided, layout.jagged

# Pickles store these names, so the private modules stay free to change.
for _public in [*globals().values()]:
    if callable(_public) and getattr(_public, "__module__", "").startswith("serrate._"):
        _public.__module__ = __name__

_native.configure(
    Tensor,
    _traced.TracedTensor,
    _traced.TracedNumber,
    (*_dtypes.DTYPES.values(),),
    _functions.named_result,
    _loans.follow,
    _loans.note_write,
    _tracing.TraceAgain,
)
