"""The steps of random programs. To cover another function, add a row to STEPS.

A step is an expression over a module `m`, tensors `x` and `y` of shape [rows, items] or [rows, items, width], and a
small integer `k`. Serrate gets whole tensors. PyTorch gets one row at a time, of shape [1, items, ...], with
`REFERENCE` for what it lacks.
"""

import math
from dataclasses import dataclass
from types import SimpleNamespace

import torch
import torch.nn.functional as F


@dataclass(frozen=True)
class Step:
    source: str
    items: str = "same"  # what dimension 1 becomes: "same", "one", or "new" lengths
    summing: bool = False  # the order of its sums shows, unless they are exact
    rounding: bool = False  # the order of its sums always shows
    of_empty: object = None  # for a reduction that PyTorch refuses on no items: dtype -> its result

    def __call__(self, m, x, y, k):
        return eval(self.source, {"m": m, "x": x, "y": y, "k": k, "first": first, "mix": mix})

    def __repr__(self):
        return self.source


def first(x):
    """One value for each item."""
    return x[:, :, 0] if x.dim() == 3 else x


def mix(weights, x):
    """A matrix product over each row's items."""
    return weights @ x if x.dim() == 3 else (weights @ x[:, :, None])[:, :, 0]


def lowest(dtype):
    return False if dtype == torch.bool else -math.inf if dtype.is_floating_point else torch.iinfo(dtype).min


def highest(dtype):
    return True if dtype == torch.bool else math.inf if dtype.is_floating_point else torch.iinfo(dtype).max


def linear_scan(a, b, dim):
    states = [b.new_zeros(b.sum(dim).shape)]
    for factor, term in zip(a.unbind(dim), b.unbind(dim), strict=True):
        states.append(factor * states[-1] + term)
    return torch.stack(states, dim)[:, 1:]


def gather(x, dim, index, default):
    padded = torch.cat([x, x.new_full((1, 1, *x.shape[2:]), default)], dim)
    return padded.gather(dim, index.where((index >= 0) & (index < x.size(dim)), x.size(dim)))


def select(x, dim, index, default):
    has_item = -x.size(dim) <= index < x.size(dim)
    return x.select(dim, index) if has_item else x.new_full((1, *x.shape[2:]), default)


REFERENCE = SimpleNamespace(
    **vars(torch)
    | {name: getattr(F, name) for name in ("gelu", "silu", "softplus", "elu", "logsigmoid", "normalize", "embedding")}
    | {name: getattr(F, name) for name in ("one_hot", "mse_loss", "cosine_similarity", "hardshrink")}
    | {
        "from_padded": lambda x, length: x[:, :length],
        "gather": gather,
        "lengths": torch.Tensor.size,
        "linear_scan": linear_scan,
        "masked_select": lambda x, mask, dim: x[:, mask[0]],
        "positions": lambda x, dim: torch.arange(x.size(dim))[None],
        "select": select,
        "to_padded_tensor": lambda x, padding: x,
        "topk": lambda x, k, dim: torch.topk(x, min(k, x.size(dim)), dim),
    }
)

UNARY = "abs neg sign square reciprocal sqrt rsqrt exp expm1 log log1p sin cos tanh atan erf sigmoid floor ceil round"
UNARY += " trunc frac isnan isfinite nan_to_num logical_not bitwise_not relu silu softplus elu logsigmoid"
UNARY += " deg2rad angle hardshrink"
BINARY = "heaviside isclose maximum minimum fmax fmin atan2 copysign logical_xor"
OPERATORS = "+ - * / & | ^ == != < >="

ELEMENTWISE = [
    *(Step(f"m.{name}(x)") for name in UNARY.split()),
    *(Step(f"m.{name}(x, y)") for name in BINARY.split()),
    *(Step(f"x {symbol} y") for symbol in OPERATORS.split()),
    *(Step(f"x.{cast}()") for cast in ("bool", "half", "bfloat16", "float", "double")),
    *map(Step, ["x * k", "k - x", "x + k / 2", "x // (abs(k) + 1)", "x % (abs(k) + 2)", "x ** 2", "x > k"]),
    *map(Step, ["m.where(x > 0, x, y)", "x.clamp(min=k)", "x.masked_fill(x < 0, 1)"]),
    *map(Step, ["m.addcmul(x, x, y, value=2)", "(x * 1).add_(1).mul_(2)", "x.clamp(0, 9).nan_to_num().int() << 2"]),
]
REDUCTIONS = [
    Step("x.sum(1, keepdim=True)", "one", summing=True),
    Step("x.mean(1, keepdim=True)", "one", summing=True),
    Step("x.any(1, keepdim=True)", "one"),
    Step("x.count_nonzero(1)[:, None]", "one"),
    Step("x.amax(1, keepdim=True)", "one", of_empty=lowest),
    Step("x.amin(1, keepdim=True)", "one", of_empty=highest),
    Step("x.argmax(1, keepdim=True)", "one", of_empty=lambda _: -1),
    Step("x.min(1, keepdim=True).indices", "one", of_empty=lambda _: -1),
    Step("x.var(1, keepdim=True)", "one", rounding=True),
    Step("x.float().logsumexp(1, keepdim=True)", "one", rounding=True),
    Step("x.nanmean(1, keepdim=True)", "one", summing=True),
    Step("m.cosine_similarity(x.double(), y.double(), 1)[:, None]", "one", rounding=True),
    Step("m.softmax(x, 1)", rounding=True),
    Step("m.log_softmax(x.float(), 1)", rounding=True),
    Step("m.normalize(x.double(), dim=1)", rounding=True),
]
STRUCTURE = [
    Step("x.cumsum(1)", summing=True),
    Step("x.cummax(1).values"),
    Step("x.cummin(1).indices"),
    Step("m.linear_scan(m.full_like(x.double(), 0.5), x.double().nan_to_num(0, 1, -1), 1)", rounding=True),
    Step("x.flip(1)"),
    Step("x.sort(dim=1, stable=True).values"),
    Step("x.argsort(dim=1, descending=True, stable=True)"),
    Step("m.topk(x.float(), 2, 1).values", "new"),
    Step("x[:, k:]", "new"),
    Step("x[:, :k:2]", "new"),
    Step("x.diff(dim=1)", "new"),
    Step("m.cat([x, y], 1)", "new"),
    Step("m.masked_select(x, first(x) > k, dim=1)", "new"),
    Step("m.masked_select(x, m.positions(x, 1) % 3 != k, dim=1)", "new"),
    Step("m.gather(x, 1, (x > 0) * 2 + k, default=1)"),
    Step("m.take_along_dim(x, x.argsort(dim=1, stable=True), 1)"),
    Step("(m.one_hot((x > 0).long(), 3) * m.arange(k, k + 3)).sum(-1)"),
    Step("m.isin(x.float(), m.linspace(k, k + 2, 5))"),
    Step("m.mse_loss(x.float(), x.flip(1).float(), reduction='none')"),
    Step("m.tensor([5, 7, 9])[(x > 0).long() - (y > 0).long()]"),
    Step("(x[:, :, None] < y[:, None]).sum(2)"),
    Step("m.stack([x, x * 2], 2).amax(2)"),
    Step("m.stack([x, x.flip(1)], 2).flatten(1, 2)", "new"),
    Step("m.where(x > 0, 1, -1).cumprod(1)"),
    Step("x.double().logcumsumexp(1)", rounding=True),
    Step("m.embedding((x > k).int(), m.tensor([[1, 2], [3, 5]])).sum(-1)"),
    Step("m.select(x, 1, k, default=1)[:, None]", "one"),
    Step("m.from_padded(m.to_padded_tensor(x, 0), m.lengths(x, 1) // 2)", "new"),
    Step("(x[:, :, None] > x[:, None, k:]).sum(1)", "new"),
    Step("mix((first(x)[:, :, None] > first(x)[:, None]).double(), (x > k).double())"),
]
STEPS = {"elementwise": ELEMENTWISE, "reductions": REDUCTIONS, "structure": STRUCTURE}
