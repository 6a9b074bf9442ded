"""The shape functions: PyTorch's values and messages, their meaning on ragged tensors, and what they cost."""

import re

import pytest
import torch
import torch.nn.functional as F

import serrate as sr

DENSE = [
    "x.reshape(4, -1), x.view(-1), x.view(1, 2, 1, 12), x.reshape(6, 2, 2), x[:0].reshape(5, 0), x.ravel()",
    "x.mT.reshape(3, 8).cumsum(1), (x * 2).permute(2, 0, 1).flatten(1).argmax(1), x.mT.flatten()[3::5]",
    "x.unflatten(2, (2, -1)).flip(2).flatten(2) + x, x.flatten().view_as(x), x.mT.reshape_as(x), x[0, 0, 0].view(1, 1)",
    "x[:, :1].expand(5, -1, 3, 4), x[0, 0].expand_as(x), broadcast_to(x[0, 0, 0], (0, 2))",
    "broadcast_tensors(x[0, :, :1], x[:, :1], x[0, 0, 0])",
    "meshgrid(x[0, 0], x[0, :, 0], indexing='xy') + meshgrid([x[0, 0], x[0, 0, 0]], indexing='ij')",
    "x.split(3, 2) + x.split([1, 0, 2], 1) + x.chunk(3, 2) + x[:0].chunk(2) + x.unbind(1)",
    "x.tensor_split(3, 2) + x.tensor_split([3, 1, 9], -1) + x.hsplit(3) + x.vsplit([1]) + x.dsplit(2)",
    "x.narrow(2, -3, 2), narrow_copy(x, 1, 3, 0), x.movedim((0, 1), (2, 0)), x.swapaxes(0, 2), x[0].t(), x[0].H, x.mH",
    "x.diagonal(1, 2, 0), x.diagonal(-9), torch.linalg.diagonal(x), x.unfold(2, 2, 3), x[0, 0, 0].unfold(0, 1, 1)",
    "atleast_1d(x[0, 0, 0]), atleast_2d(x[0, 0]), *atleast_3d(x[0], x[0, 0], x)",
    "x.repeat(2, 1, 2, 0), x.tile((2, 3)), x.repeat_interleave(2), x.repeat_interleave(x[0, 0] % 3, dim=2)",
    "repeat_interleave(x[0, 0]), x.roll(-5), x.roll((1, 7), (0, 2)), x[:0].roll(1, 0)",
    "x.tril(), x.triu(-1), x[0].diag(1), x[0, 0].diag(-2), x[0].diag_embed(1, 2, 0), x[0].diagflat()",
    "x.fliplr(), x.flipud(), x.rot90(), x.rot90(2, (2, 1)), x.rot90(-1, (0, 2))",
    "hstack((x, x)), hstack((x[0, 0], x[0, 0, 0])), vstack((x[0], x[0, 0])), dstack((x, x[..., 0]))",
    "column_stack((x[0], x[0, :, 0])), row_stack((x, x)), concat((x, x), 2)",
    "F.pad(x, (1, -2, 0, 3), value=7), F.pad(x, (3, 1), 'reflect'), F.pad(x, (5, -1, 1, 0), 'replicate')",
    "F.pad(x, (2, 4), 'circular'), F.pad(x, (-1, 2), 'circular'), F.pad(x, (-1, 2), 'reflect')",
    "x.select_scatter(x[:, 0] * 2, 1, -1), x.slice_scatter(-x[..., :2], 2, 1, None, 2)",
    "x[0].diagonal_scatter(x[1, :, 0]), x[0].diagonal_scatter(x[1, 0, 1:], 1)",
    "x.float().view(torch.int32), x.mT.contiguous() * x.mT.is_contiguous() + x[:, 1].stride(0)",
]


def function_of(expression):
    names = vars(torch) | {"torch": torch, "F": F}
    return eval(f"lambda x: ({expression})", names)


def listed(results):
    return [(str(result.dtype).split(".")[1], tuple(result.shape), result.tolist()) for result in results]


@pytest.mark.parametrize("expression", DENSE)
def test_dense_results_are_pytorchs(expression):
    x = torch.arange(24).reshape(2, 3, 4)
    results = sr.compile(f"def f(x):\n    return {expression}\n")(x)
    assert listed(results) == listed(function_of(expression)(x))


RAGGED = [
    ("x.view(x.shape[0], None, 2, 3)", "row.view(-1, 2, 3)"),
    ("x.reshape(4, -1, 3)", "row.reshape(-1, 3)"),
    ("x.reshape(2, 2, -1, 6).flatten(0, 1)", "row"),
    ("x.flatten(0, 1).view_as(x)", "row"),
    ("x.unflatten(2, (3, 2)).mT.flatten(2)", "row.unflatten(1, (3, 2)).mT.flatten(1)"),
    ("x[:, :, :1].expand(-1, None, 2)", "row[:, :1].expand(-1, 2)"),
    ("x.tensor_split(2, 1)[0]", "row.tensor_split(2)[0]"),
    ("x.roll((2, 1), (1, 2))", "row.roll((2, 1), (0, 1))"),
    ("x.repeat(1, 2, 1).repeat_interleave(2, 1)", "row.repeat(2, 1).repeat_interleave(2, 0)"),
    ("F.pad(x, (0, 0, 1, 2), value=9)", "F.pad(row, (0, 0, 1, 2), value=9)"),
    ("x.unfold(1, 2, 2)", "row.unfold(0, 2, 2) if len(row) > 1 else row[:0]"),
    ("(x @ x.mT).triu(1)", "(row @ row.mT).triu(1)"),
    ("(x @ x.mT).diagonal(-1, 1, 2)", "(row @ row.mT).diagonal(-1)"),
    ("x.sum(2).diag_embed()", "row.sum(1).diag_embed()"),
]
ROWS = [torch.arange(6 * length).reshape(length, 6) + length for length in (3, 0, 1, 4)]


@pytest.mark.parametrize("whole, each", RAGGED)
def test_ragged_results_are_those_of_each_row(whole, each):
    wanted = [eval(each, {"row": row, "F": F}).tolist() for row in ROWS]
    assert sr.compile(f"def f(x):\n    return {whole}\n")(sr.nested_tensor(ROWS)).tolist() == wanted
    assert eval(whole, {"x": sr.nested_tensor(ROWS), "F": sr}).tolist() == wanted


@pytest.mark.parametrize(
    "expression",
    ["x.reshape(4, 2, -1)", "x.reshape(4, -1, 4)", "x.view(8, 6)", "x.split(2, 1)", "x.unflatten(1, (-1, 2))"],
)
def test_cutting_through_a_ragged_dimension_is_refused(expression):
    with pytest.raises(RuntimeError, match="ragged dimension"):
        eval(expression, {"x": sr.nested_tensor(ROWS)})


BAD = [
    "x.reshape(5, -1)",
    "x.view(2, 3)",
    "x.reshape(-1, -1)",
    "x.reshape(-2, 12)",
    "x[:0].reshape(0, -1)",
    "x.mT.view(-1)",
    "x.unflatten(1, (2, 2))",
    "x.expand(2, 3, 5)",
    "x.expand(-1, 2, 3, 4)",
    "x.narrow(1, 2, 2)",
    "x.narrow(1, -4, 1)",
    "x.split([1, 1], 1)",
    "x.split(0)",
    "x.chunk(0)",
    "x.hsplit(2)",
    "x.t()",
    "x.movedim((0, 0), (1, 2))",
    "x.diagonal(0, 1, 1)",
    "x.unfold(1, 4, 1)",
    "x.repeat(2)",
    "x.repeat_interleave(x[0, 0], 1)",
    "x.roll((1, 2), 0)",
    "x[0, 0].tril()",
    "F.pad(x, (1, 1, 1))",
    "F.pad(x, (4, 0), 'reflect')",
    "F.pad(x, (5, 0), 'circular')",
]


@pytest.mark.parametrize("expression", BAD)
def test_bad_shapes_get_pytorchs_messages(expression):
    """Where PyTorch goes on to print whole shapes or lists, only the words before that are compared."""
    x = torch.arange(24).reshape(2, 3, 4)
    with pytest.raises((RuntimeError, IndexError)) as wanted:
        function_of(expression)(x)
    words = re.split(r"\.  Target|split_sizes=| of input \[| at index| \(\[", str(wanted.value))[0].splitlines()[0]
    with pytest.raises(wanted.type, match=re.escape(words.removeprefix("unflatten got an unexpected error:"))):
        sr.jit(function_of(expression))(x)


def heads(x):
    b, t, c = x.shape
    q, k = (part.view(b, t, 4, -1).transpose(1, 2) for part in x.chunk(2, -1))
    return (q * k).softmax(-1).transpose(1, 2).contiguous().view(b, t, c // 2)


@pytest.mark.parametrize(
    "function",
    [
        heads,
        lambda x: (x * 2).transpose(0, 2).reshape(4, -1),
        lambda x: (x.view(-1, 16).softmax(1) @ x[0, :1].T).view(x.shape[0], x.shape[1], -1) + 1,
        lambda x: x[:, None].expand(-1, 5, -1, -1).flatten(1).sum(1),
        lambda x: F.pad(x.roll(x.shape[1] // 2, 1).repeat(1, 2, 1), (0, 0, x.shape[0], 0)),
    ],
)
def test_reshaping_stores_nothing_and_compiles_once(function):
    kernel = sr.jit(function)
    counts = []
    for rows, length in [(3, 5), (2, 7), (9, 2), (4, 4)]:
        x = torch.randn(rows, length, 16, dtype=torch.float64, generator=torch.Generator().manual_seed(rows))
        torch.testing.assert_close(kernel(x).torch(), function(x))
        counts.append(sr.cache_info().hits)
    assert counts == list(range(counts[0], counts[0] + 4))
    assert "1 stage, 0 temporaries" in kernel.explain(x, stage="plan")


def test_an_element_at_a_constant_position_is_read():
    def function(x):
        return (x + torch.stack(x.unbind(0), 1)).sum(0, keepdim=True)

    x = torch.arange(16.0).view(4, 4)
    assert sr.jit(function)(x).tolist() == function(x).tolist()


def test_merged_heads_are_read_without_a_division():
    loops = sr.jit(heads).explain(torch.ones(2, 3, 64), stage="loops")
    in_loops = [line for line in loops.splitlines() if line.startswith("    ")]
    assert any("int64 = mul" in line for line in in_loops)
    assert not any(re.search("int64 = (div|rem)", line) for line in in_loops)


def assign(cache, t, k):
    cache[:, t] = k


WRITES = [
    assign,
    lambda cache, t, k: cache[:, t].add_(k).shape,
    lambda cache, t, k: cache.narrow(1, t, 1).copy_(k[:, None]).shape,
    lambda cache, t, k: torch.mul(k, cache[:, t - 1].sum(), out=cache.select(1, t)).shape,
    lambda cache, t, k: cache.view(2, -1, 2, 2).transpose(0, 1)[t].copy_(k.view(2, 2, 2)).shape,
    lambda cache, t, k: cache.flatten(1)[:, t : t + 4].copy_(k).shape,
    lambda cache, t, k: [assign(cache, t + step, cache[:, t + step - 1] + k) for step in range(3)],
    lambda cache, t, k: assign(cache, torch.arange(2) - t, k[:, None] * k),
    lambda cache, t, k: cache.index_copy_(1, torch.arange(1) + t, k[:, None]).shape,
    lambda cache, t, k: cache.index_put_((torch.arange(2), torch.arange(2) * t), k).shape,
    lambda cache, t, k: cache[1:].transpose(0, 1).index_fill_(0, torch.arange(4) // 2 + t, 5).shape,
    lambda cache, t, k: [
        assign(cache, torch.arange(2) * 0 + t + i, k[:, None] * k + cache[:, t, None]) for i in (0, 1)
    ],
]


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("t", [3, torch.tensor(3)])
def test_writing_a_part_visits_only_that_part(write, t):
    """A plan commits an argument that it has computed whole."""
    k = torch.arange(8.0).reshape(2, 4) + 1
    small, wanted = torch.ones(2, 8, 4), torch.ones(2, 8, 4)
    kernel = sr.jit(write)
    kernel(small, t, k)
    write(wanted, t, k)
    assert torch.equal(small, wanted)
    assert "commit" not in kernel.explain(small, t, k, stage="plan")


def test_a_failure_leaves_every_part_unwritten():
    def write(first, second, ids):
        first[0] = 1
        second[1] = first[ids].sum(0)

    first, second = torch.zeros(2, 3), torch.zeros(2, 3)
    with pytest.raises(IndexError, match="out of range"):
        sr.jit(write)(first, second, torch.tensor([0, 2]))
    assert not first.any()
    assert not second.any()


def test_parts_take_the_values_from_before_any_write():
    def swap(a, b, position):
        old = a[position[0]].clone()
        a[position[0]] = b[1]
        position[0] += 1
        b[position[0]] = old
        a[1:] += b[:-1]

    arguments = [torch.arange(6).reshape(3, 2), -torch.arange(6).reshape(3, 2), torch.tensor([0, 7])]
    wanted = [argument.clone() for argument in arguments]
    swap(*wanted)
    sr.jit(swap)(*arguments)
    assert [argument.tolist() for argument in arguments] == [argument.tolist() for argument in wanted]
