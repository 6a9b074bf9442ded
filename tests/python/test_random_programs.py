"""Random programs on random dtypes, strides and row lengths.

Each step runs eagerly and is compared with PyTorch on the same inputs, so that rounding does not add up. Then the whole
program runs fused, and must give what the steps gave.
"""

from dataclasses import dataclass

import pytest
import torch
from hypothesis import given, note, strategies as st

import serrate as sr
from programs import REFERENCE, STEPS

pytestmark = pytest.mark.filterwarnings("ignore:var.*degrees of freedom")

DTYPES = [torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.int64, torch.int32, torch.int16]
DTYPES += [torch.int8, torch.uint8, torch.bool]
LENGTHS = st.sampled_from([2, 0, 1, 3, 7, 8, 17, 33, 70])
SPECIALS = torch.tensor([torch.nan, torch.inf, -torch.inf, -0.0])
LAYOUTS = {
    "packed": lambda values: values,
    "gaps": lambda values: torch.stack([values, values], -1)[..., 1],
    "row gaps": lambda values: torch.stack([values, values], 1)[:, 1],
    "transposed": lambda values: values.transpose(0, -1).contiguous().transpose(0, -1),
}


@dataclass
class Value:
    tensor: sr.Tensor
    items: object  # values with the same object here have the same lengths; None if every row has one item
    is_stable: bool = True  # its bits do not depend on the order of a sum

    def rows(self):
        return [row.torch()[None] for row in self.tensor.unbind()]

    def has_exact_sums(self):
        values = self.tensor.values().torch().double().nan_to_num(0, 0, 0)
        return bool(((values * 16 % 1 == 0) & (values.abs() < 256)).all())


def draw_values(draw, shape):
    generator = torch.Generator().manual_seed(draw(st.integers(0, 999), "seed"))
    dtype = draw(st.sampled_from(DTYPES), "dtype")
    values = torch.randint(-12, 13, shape, generator=generator)
    if dtype.is_floating_point:
        values = values / 4
        if draw(st.booleans(), "specials"):
            picks = torch.randint(40, shape, generator=generator)
            values = torch.where(picks < len(SPECIALS), SPECIALS[picks % len(SPECIALS)], values)
    return LAYOUTS[draw(st.sampled_from(list(LAYOUTS)), "layout")](
        (values > 0) if dtype == torch.bool else values.to(dtype)
    )


def draw_inputs(draw, is_ragged):
    """Two tensors whose rows have the same lengths, and one with a single item in each row."""
    lengths = draw(st.lists(LENGTHS, min_size=1, max_size=5), "lengths")
    width = draw(st.sampled_from([(), (1,), (3,), (16,), (19,)]), "width")

    def draw_items():
        if not is_ragged:
            return sr.from_dlpack(draw_values(draw, (len(lengths), lengths[0], *width)))
        start = draw(st.sampled_from([0, 3]), "start")
        offsets = torch.tensor([start, *lengths]).cumsum(0).to(draw(st.sampled_from([torch.int64, torch.int32])))
        return sr.ragged(draw_values(draw, (int(offsets[-1]) + start, *width)), offsets)

    per_row = sr.from_dlpack(draw_values(draw, (len(lengths), 1, *width)))
    return [Value(draw_items(), "inputs"), Value(draw_items(), "inputs"), Value(per_row, None)]


def expected_row(step, x, y, k, is_ragged):
    if step.of_empty and is_ragged and x.size(1) == 0:
        model = step(REFERENCE, x.new_zeros(1, 1, *x.shape[2:]), y, k)
        return torch.full_like(model, step.of_empty(model.dtype))
    return step(REFERENCE, x, y, k)


def assert_rows_close(actual, expected, is_exact, inputs=()):
    """A sum's error grows with its terms, not with its result."""
    for at, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        epsilon = torch.finfo(theirs.dtype).eps if theirs.dtype.is_floating_point and not is_exact else 0
        scale = max([1, *(float(rows[at].double().nan_to_num(0, 0, 0).abs().sum()) for rows in inputs)])
        ulps = 2 if theirs.element_size() == 2 else 16
        torch.testing.assert_close(ours, theirs, rtol=ulps * epsilon, atol=ulps * epsilon * scale, equal_nan=True)


def run_step(step, x, y, k):
    """The step's result, checked against PyTorch; None if PyTorch refuses the dtypes or sizes."""
    try:
        step(REFERENCE, *(value.rows()[0].new_ones(1, 2, 2) for value in (x, y)), k)  # empty rows skip dtype checks
        expected = [expected_row(step, *rows, k, x.tensor.is_nested) for rows in zip(x.rows(), y.rows(), strict=True)]
    except (RuntimeError, IndexError, TypeError):
        return None
    items = {"same": x.items, "one": None, "new": object()}[step.items]
    is_stable = not step.rounding and (not step.summing or x.has_exact_sums())
    result = Value(step(sr, x.tensor, y.tensor, k), items, is_stable)
    assert_rows_close(result.rows(), expected, False, [] if is_stable else [x.rows()])
    return result


@pytest.mark.parametrize("is_ragged", [False, True], ids=["dense", "ragged"])
@pytest.mark.parametrize(
    "kinds", ["elementwise", "elementwise reductions", "elementwise reductions structure structure"]
)
@given(data=st.data())
def test_programs_agree_with_pytorch(is_ragged, kinds, data):
    values = draw_inputs(data.draw, is_ragged)
    inputs, program = [value.tensor for value in values], []
    for _ in range(data.draw(st.integers(2, 6), "steps")):
        step = data.draw(st.sampled_from(STEPS[data.draw(st.sampled_from(kinds.split()))]))
        usable = [at for at in reversed(range(len(values))) if values[at].is_stable]
        x = data.draw(st.sampled_from([at for at in usable if values[at].items]), "x")
        y = data.draw(st.sampled_from([at for at in usable if values[at].items in (None, values[x].items)]), "y")
        k = data.draw(st.integers(-2, 3), "k")
        if "topk" in step.source and not values[x].tensor.is_nested and values[x].tensor.size(1) < 2:
            continue  # only a ragged row may give fewer than were asked for
        result = run_step(step, values[x], values[y], k)
        if result:
            note(f"v{len(values)} = {step}, with x = v{x}, y = v{y}, k = {k}")
            values.append(result)
            program.append((step, x, y, k))
    kept = sorted({len(values) - 1, *data.draw(st.lists(st.sampled_from(range(len(values))), max_size=2), "results")})

    def fused(*traced):
        for step, x, y, k in program:
            traced += (step(sr, traced[x], traced[y], k),)
        return [traced[at] for at in kept]

    for at, tensor in zip(kept, sr.jit(fused)(*inputs), strict=True):
        assert tensor.shape == values[at].tensor.shape
        sources = [] if values[at].is_stable else [values[program[at - len(inputs)][1]].rows()]
        assert_rows_close(Value(tensor, None).rows(), values[at].rows(), values[at].is_stable, sources)


INDEX = st.none() | st.integers(-4, 4) | st.just(...) | st.slices(4)


@given(st.lists(st.integers(0, 3), max_size=4), st.lists(INDEX, max_size=4).map(tuple))
def test_views_agree_with_pytorch(shape, key):
    x = torch.rand(shape)
    try:
        expected = x[key]
    except (IndexError, ValueError):
        with pytest.raises((IndexError, ValueError), match=r"ind|step|ellipsis"):
            sr.from_dlpack(x)[key]
    else:
        if key.count(...) <= 1:
            torch.testing.assert_close(sr.from_dlpack(x)[key].torch(), expected, rtol=0, atol=0)


@given(st.lists(st.lists(st.lists(st.integers(-9, 9), max_size=3), max_size=3), min_size=1, max_size=4), st.slices(4))
def test_nested_lists_survive_every_round_trip(data, rows):
    rows = slice(rows.start, rows.stop)
    x = sr.nested_tensor(data, dtype=sr.int64)[rows]
    for copy in (x, x + 0, sr.tensor(x), sr.from_arrow(x.arrow()), sr.tensor(x.awkward())):
        assert copy.tolist() == [row.tolist() for row in copy] == data[rows]
