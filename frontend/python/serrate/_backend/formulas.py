"""ATen's operators that the catalog lacks, mostly those of backward passes, as formulas.

Each takes its operator's arguments in order, with 16-bit floats widened to float32. Its results are rounded afterwards.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import _functions

FORMULAS: dict[str, Callable[..., Any]] = {}

_NONE, _MEAN, _SUM = range(3)  # a loss's reduction


class _Library:
    def __getattr__(self, name: str) -> Any:
        return _functions.function(name)


sr = _Library()


def _formula(function: Callable[..., Any]) -> Callable[..., Any]:
    FORMULAS[function.__name__] = function
    return function


# --- Activations ---


@_formula
def tanh_backward(gradient: Any, y: Any) -> Any:
    return gradient * (1 - y * y)


@_formula
def sigmoid_backward(gradient: Any, y: Any) -> Any:
    return gradient * (1 - y) * y


@_formula
def threshold_backward(gradient: Any, x: Any, threshold: Any) -> Any:
    return sr.where(x <= threshold, 0, gradient)


@_formula
def leaky_relu_backward(gradient: Any, x: Any, slope: Any, is_result: bool) -> Any:
    return sr.where(x > 0, gradient, gradient * slope)


@_formula
def hardtanh_backward(gradient: Any, x: Any, low: Any, high: Any) -> Any:
    return sr.where((x <= low) | (x >= high), 0, gradient)


@_formula
def hardsigmoid_backward(gradient: Any, x: Any) -> Any:
    return sr.where((x > -3) & (x < 3), gradient / 6, 0)


@_formula
def hardswish_backward(gradient: Any, x: Any) -> Any:
    return sr.where(x <= -3, 0, sr.where(x < 3, gradient * (x / 3 + 0.5), gradient))


@_formula
def silu_backward(gradient: Any, x: Any) -> Any:
    gate = x.sigmoid()
    return gradient * gate * (1 + x * (1 - gate))


@_formula
def softplus_backward(gradient: Any, x: Any, beta: Any, threshold: Any) -> Any:
    return sr.where(x * beta > threshold, gradient, gradient * (x * beta).sigmoid())


@_formula
def gelu_backward(gradient: Any, x: Any, approximate: str = "none") -> Any:
    if approximate == "none":
        density = (x * x * -0.5).exp() * (2 * math.pi) ** -0.5
        return gradient * (0.5 * (1 + (x * 0.5**0.5).erf()) + x * density)
    scale, cubic = (2 / math.pi) ** 0.5, 0.044715
    gate = (scale * (x + cubic * x * x * x)).tanh()
    return gradient * (0.5 * (1 + gate) + 0.5 * x * (1 - gate * gate) * scale * (1 + 3 * cubic * x * x))


@_formula
def elu(x: Any, alpha: Any = 1, scale: Any = 1, input_scale: Any = 1) -> Any:
    return sr.where(x > 0, x * scale, (x * input_scale).expm1() * (alpha * scale))


@_formula
def elu_backward(gradient: Any, alpha: Any, scale: Any, input_scale: Any, is_result: bool, x: Any) -> Any:
    below = x + alpha * scale if is_result else (x * input_scale).exp() * (alpha * scale)
    return gradient * sr.where(x <= 0, below * input_scale, scale)


@_formula
def _safe_softmax(x: Any, dim: int, dtype: Any = None) -> Any:
    return sr.where((x == -math.inf).all(dim, keepdim=True), 0, x.softmax(dim, dtype))


@_formula
def _softmax_backward_data(gradient: Any, y: Any, dim: int, dtype: Any) -> Any:
    return y * (gradient - (gradient * y).sum(dim, keepdim=True))


@_formula
def _log_softmax_backward_data(gradient: Any, y: Any, dim: int, dtype: Any) -> Any:
    return gradient - y.exp() * gradient.sum(dim, keepdim=True)


# --- Dropout and look-ups ---


@_formula
def native_dropout(x: Any, p: Any, is_training: bool | None) -> Any:
    if is_training is False:
        return x, sr.ones_like(x)
    is_kept = sr.rand_like(x) >= p
    return x * is_kept * (0 if p == 1 else 1 / (1 - p)), is_kept


@_formula
def native_dropout_backward(gradient: Any, is_kept: Any, scale: Any) -> Any:
    return gradient * is_kept * scale


@_formula
def embedding_dense_backward(gradient: Any, ids: Any, row_count: Any, padding: Any, scales_by_count: bool) -> Any:
    if scales_by_count:
        raise NotImplementedError("scale_grad_by_freq is set")
    ids, rows = ids.reshape(-1), gradient.reshape(ids.numel(), gradient.size(-1))
    if padding >= 0:
        rows = sr.where((ids == padding)[:, None], 0, rows)
    return rows.new_zeros((row_count, rows.size(1))).index_add(0, ids, rows)


# --- Norms ---


def _moments(x: Any, dims: Sequence[int]) -> tuple[Any, Any]:
    mean = x.mean(dims, keepdim=True)
    return mean, (x - mean).square().mean(dims, keepdim=True)


def _affine(x: Any, weight: Any, bias: Any) -> Any:
    scaled = x if weight is None else x * weight
    return scaled if bias is None else scaled + bias


def _total(x: Any, dims: Sequence[int]) -> Any:
    return x.sum(dims) if dims else x  # to sum(), no dimensions mean all


def _through_norm(gradient: Any, normalized: Any, inverse_deviation: Any, dims: Sequence[int]) -> Any:
    """The gradient of `x`, from that of `normalized`, which is `x` with mean 0 and variance 1 along `dims`."""
    along = (gradient * normalized).mean(dims, keepdim=True)
    return (gradient - gradient.mean(dims, keepdim=True) - normalized * along) * inverse_deviation


@_formula
def native_layer_norm(x: Any, shape: Sequence[Any], weight: Any, bias: Any, eps: Any) -> Any:
    mean, variance = _moments(x, range(-len(shape), 0))
    inverse = (variance + eps).rsqrt()
    return _affine((x - mean) * inverse, weight, bias), mean, inverse


@_formula
def native_layer_norm_backward(gradient: Any, x: Any, shape: Any, mean: Any, inverse: Any, weight: Any, *_: Any) -> Any:
    normalized, outer = (x - mean) * inverse, range(x.ndim - len(shape))
    of_x = _through_norm(_affine(gradient, weight, None), normalized, inverse, range(-len(shape), 0))
    return of_x, _total(gradient * normalized, outer), _total(gradient, outer)


def _by_channel(x: Any, *vectors: Any) -> list[Any]:
    """Each vector, lined up with dimension 1 of `x`."""
    return [None if each is None else each[(..., *[None] * (x.ndim - 2))] for each in vectors]


def _all_but_channels(x: Any) -> tuple[int, ...]:
    return 0, *range(2, x.ndim)


@_formula
def _native_batch_norm_legit_no_training(
    x: Any, weight: Any, bias: Any, mean: Any, variance: Any, momentum: Any, eps: Any
) -> Any:
    weight, bias, mean, variance = _by_channel(x, weight, bias, mean, variance)
    return _affine((x - mean) * (variance + eps).rsqrt(), weight, bias), x.new_zeros(0), x.new_zeros(0)


@_formula
def _native_batch_norm_legit_functional(
    x: Any, weight: Any, bias: Any, old_mean: Any, old_variance: Any, is_training: bool, momentum: Any, eps: Any
) -> Any:
    if not is_training:
        raise NotImplementedError("it is not training")
    mean, variance = _moments(x, _all_but_channels(x))
    inverse, count = (variance + eps).rsqrt(), x.numel() // x.size(1)
    y = _affine((x - mean) * inverse, *_by_channel(x, weight, bias))
    new_mean = momentum * mean.flatten() + (1 - momentum) * old_mean
    new_variance = momentum * (variance.flatten() * count / (count - 1)) + (1 - momentum) * old_variance
    return y, mean.flatten(), inverse.flatten(), new_mean, new_variance


@_formula
def native_batch_norm_backward(gradient: Any, x: Any, weight: Any, *rest: Any) -> Any:
    running_mean, running_variance, mean, inverse, is_training, eps, _ = rest
    if not is_training:
        mean, inverse = running_mean, (running_variance + eps).rsqrt()
    weight, mean, inverse = _by_channel(x, weight, mean, inverse)
    normalized, dims = (x - mean) * inverse, _all_but_channels(x)
    of_x = _through_norm(gradient, normalized, inverse, dims) if is_training else gradient * inverse
    return _affine(of_x, weight, None), (gradient * normalized).sum(dims), gradient.sum(dims)


@_formula
def native_group_norm(x: Any, weight: Any, bias: Any, batch: Any, channels: Any, area: Any, *rest: Any) -> Any:
    group_count, eps = rest
    grouped = x.reshape(batch, group_count, channels // group_count, area)
    mean, variance = _moments(grouped, (2, 3))
    inverse = (variance + eps).rsqrt()
    weight, bias = (None if each is None else each.reshape(group_count, -1, 1) for each in (weight, bias))
    return _affine((grouped - mean) * inverse, weight, bias).reshape_as(x), mean.flatten(1), inverse.flatten(1)


@_formula
def native_group_norm_backward(gradient: Any, x: Any, mean: Any, inverse: Any, weight: Any, *rest: Any) -> Any:
    batch, channels, area, group_count, _ = rest
    gradient, grouped = (each.reshape(batch, group_count, channels // group_count, area) for each in (gradient, x))
    inverse = inverse[..., None, None]
    normalized = (grouped - mean[..., None, None]) * inverse
    scaled = gradient if weight is None else gradient * weight.reshape(group_count, -1, 1)
    of_x = _through_norm(scaled, normalized, inverse, (2, 3)).reshape_as(x)
    return of_x, (gradient * normalized).sum((0, 3)).flatten(), gradient.sum((0, 3)).flatten()


# --- Losses ---


def _reduced(losses: Any, reduction: int) -> Any:
    return losses if reduction == _NONE else losses.mean() if reduction == _MEAN else losses.sum()


@_formula
def mse_loss(x: Any, target: Any, reduction: int = _MEAN) -> Any:
    return _reduced((x - target).square(), reduction)


@_formula
def mse_loss_backward(gradient: Any, x: Any, target: Any, reduction: int) -> Any:
    scaled = 2 * (x - target) * gradient
    return scaled / x.numel() if reduction == _MEAN else scaled


@_formula
def binary_cross_entropy_with_logits(
    x: Any, target: Any, weight: Any = None, pos_weight: Any = None, reduction: int = _MEAN
) -> Any:
    losses = sr.binary_cross_entropy_with_logits(x, target, weight, reduction="none", pos_weight=pos_weight)
    return _reduced(losses, reduction)


def _weights_of(target: Any, weight: Any, ignored: Any, dtype: Any) -> Any:
    is_used = target != ignored
    return is_used.to(dtype) if weight is None else sr.where(is_used, weight[sr.where(is_used, target, 0)], 0)


@_formula
def nll_loss_forward(x: Any, target: Any, weight: Any, reduction: int, ignored: Any) -> Any:
    losses = sr.nll_loss(x, target, weight, ignore_index=ignored, reduction="none")
    total = _weights_of(target, weight, ignored, x.dtype).sum()
    if reduction == _NONE:
        return losses, total if x.ndim == 1 else sr.zeros_like(total)
    return losses.sum() / total if reduction == _MEAN else losses.sum(), total


@_formula
def nll_loss_backward(gradient: Any, x: Any, target: Any, weight: Any, reduction: int, ignored: Any, total: Any) -> Any:
    each = -_weights_of(target, weight, ignored, x.dtype) * (gradient / total if reduction == _MEAN else gradient)
    is_picked = (sr.arange(x.size(-1)) == target[..., None]) & (target != ignored)[..., None]
    return sr.where(is_picked, each[..., None], 0).reshape_as(x)
