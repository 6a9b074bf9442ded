"""Tensors over PyTorch's memory, which PyTorch may move or free: `share_memory_()`, `resize_()`, `w.data = new`.

Such a tensor carries a loan for each storage that it reads. The extension calls `follow` before every use of it, and
`note_write` after every write.
"""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _native, _torch_private
from ._devices import as_device
from ._dtypes import as_dtype
from ._layout import Layout, layout_of, read_only

if TYPE_CHECKING:
    from ._tensor import Tensor


class Loan(NamedTuple):
    """A PyTorch tensor's storage, and where that was when it was last looked at."""

    lender: Any
    storage: Any
    address: int
    size_bytes: int
    required_grad: bool
    is_of_values: bool = True  # or else of offsets, which are never written

    def renewed(self) -> Loan:
        size_bytes = self.storage.nbytes()
        if size_bytes < self.size_bytes:
            raise RuntimeError(
                f"this tensor shares PyTorch's memory, which has shrunk from {self.size_bytes} bytes to {size_bytes}: "
                "make it again from the PyTorch tensor"
            )
        return self._replace(address=self.storage.data_ptr())


def refuse_autograd(tensor: Any) -> None:
    if tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise RuntimeError(
            "this tensor requires grad, and only a kernel with returns='torch' takes part in autograd: give the tensor "
            "to such a kernel as it is, pass tensor.detach(), or use torch.no_grad()"
        )


def refuse_transform() -> NotImplementedError:
    return NotImplementedError(
        "torch.func and batched gradients cannot see into a kernel: use serrate.vmap or serrate.grad inside it"
    )


def refuse_stand_in(tensor: Any) -> None:
    if _torch_private.is_transformed(tensor):
        raise refuse_transform()
    if sys.modules["torch"].autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise NotImplementedError("Serrate has no forward-mode derivatives, and this tensor has a tangent")


def _geometry(tensor: Any) -> tuple[Any, ...]:
    return tensor.dtype, tensor.shape, tensor.stride(), tensor.data_ptr()


def borrow(tensor: Any, resizable: bool = False) -> Tensor:
    """A tensor that is the dense PyTorch `tensor`, whatever becomes of that."""
    if tensor.layout is not sys.modules["torch"].strided:
        raise TypeError(f"the layout {tensor.layout} is not supported: convert it with tensor.to_dense()")
    is_on_cpu = tensor.is_cpu
    if not is_on_cpu and (not tensor.is_cuda or sys.modules["torch"].version.hip):
        raise NotImplementedError(f"the tensor is on the device '{tensor.device}': move it with tensor.cpu()")
    kind = as_dtype(tensor.dtype)
    if tensor.is_neg() or tensor.data_ptr() % kind.itemsize:
        return read_only(_native.without_loans(borrow(tensor.detach().resolve_neg().clone())))
    geometry = _, shape, strides, address = _geometry(tensor)
    storage = tensor.untyped_storage()
    loan = Loan(tensor, storage, storage.data_ptr(), storage.nbytes(), tensor.requires_grad)
    last = tensor.storage_offset()
    for size, stride in zip(shape, strides, strict=True):
        last += (size - 1) * stride
    if last * kind.itemsize >= loan.size_bytes and 0 not in shape:
        raise RuntimeError(f"the tensor's storage has been freed or resized: its {loan.size_bytes} bytes are too few")
    where = None if is_on_cpu else as_device(tensor.device)
    borrowed = _native.wrap(Layout(kind, tuple(shape), strides, address, (), 0, False, where), storage, resizable)
    borrowed._loans, borrowed._geometry = (loan,), geometry
    return borrowed


def _moved(tensor: Tensor) -> Tensor:
    """A view, or a ragged tensor, stays with its storages wherever they go."""
    loans, earlier = tensor._loans, _native.without_loans(tensor)
    renewed = tuple([loan.renewed() for loan in loans])

    def shifted(address: int) -> int:
        pairs = zip(loans, renewed, strict=True)
        shifts = (new.address - old.address for old, new in pairs if 0 <= address - old.address < old.size_bytes)
        return address + next(shifts, 0)

    layout = layout_of(earlier)
    rows = tuple(each._replace(address=shifted(each.address)) for each in layout.rows)
    moved = _native.wrap(layout._replace(address=shifted(layout.address), rows=rows), earlier)
    moved._loans = renewed
    return moved


def follow(tensor: Tensor, is_for_call: bool) -> None:
    """Points `tensor` at where its memory is now."""
    is_current = True
    for lender, storage, address, size_bytes, required_grad, _ in tensor._loans:
        if is_for_call and not required_grad and lender.requires_grad:
            refuse_autograd(lender)
        is_current &= storage.data_ptr() == address and storage.nbytes() >= size_bytes
    geometry = getattr(tensor, "_geometry", None)
    if geometry and not (is_current and geometry == _geometry(lender)):
        current = borrow(lender)
        tensor._geometry = getattr(current, "_geometry", ())
    elif is_current:
        return
    else:
        current = _moved(tensor)
    _native.exchange(tensor, current)
    tensor._owner = None


def note_write(tensor: Tensor) -> None:
    """Autograd learns from a tensor's version that it has changed since it was saved."""
    for loan in tensor._loans:
        if loan.is_of_values:
            sys.modules["torch"].autograd.graph.increment_version(loan.lender)


def take_resized(original: Any, resized: Tensor) -> None:
    """A tensor that `out=` resized has left the memory of PyTorch's `original`."""
    if resized.is_nested:
        raise RuntimeError("a dense PyTorch tensor cannot take a ragged result: pass a serrate.Tensor as out")
    original.resize_(resized.shape).copy_(resized.torch())


def _note_write_to(original: Any, tensor: Tensor) -> None:
    sys.modules["torch"].autograd.graph.increment_version(original)
    if tensor.shape != original.shape:
        take_resized(original, tensor)


@functools.cache
def open_shortcut() -> None:
    """Lets the extension take PyTorch's usual tensors by itself. They need no loans, since they last for one call."""
    torch = sys.modules["torch"]
    if api := getattr(torch.Tensor, "__dlpack_c_exchange_api__", None):
        modes = torch.get_default_dtype, torch.is_grad_enabled, _torch_private.any_autocast_test()
        usual = (_torch_private.forward_mode_binding(),)
        tensor, storage = torch.Tensor, torch.UntypedStorage
        methods = tensor.is_neg, tensor.clone, tensor.untyped_storage, storage.data_ptr, storage.nbytes
        _native.configure_torch(api, tensor, torch.nn.Parameter, *modes, _note_write_to, usual, methods)


def of_offsets(offsets: Tensor) -> tuple[Loan, ...]:
    return tuple(loan._replace(is_of_values=False) for loan in offsets._loans)
