"""Tensors and kernels on each device give what they give on the CPU."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import serrate as sr

ROWS = [[1.0, 2.0], [], [3.0, 4.0, 5.0]]
MATRIX = np.arange(24, dtype=np.float32).reshape(4, 6)

MAKERS = {
    "number": lambda device: sr.tensor(2.5, device=device),
    "lists": lambda device: sr.tensor(ROWS, sr.bfloat16, device),
    "no values": lambda device: sr.tensor([[], []], device=device),
    "strided array": lambda device: sr.tensor(MATRIX[::-1, ::2], device=device),
    "cast array": lambda device: sr.tensor(MATRIX, sr.int8, device),
    "nested": lambda device: sr.nested_tensor([MATRIX[:2, :3], MATRIX[:1]], device=device),
    "as nested": lambda device: sr.as_nested_tensor(MATRIX, device=device),
    "int32 offsets": lambda device: sr.ragged(MATRIX, np.array([1, 1, 3], np.int32), device=device),
    "two levels": lambda device: sr.ragged([1, 2, 3], lengths=[[2, 1], [1, 0, 2]], device=device),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_tensor_reads_as_on_the_cpu(device, make):
    moved, expected = make(device), make("cpu")
    assert (moved.device, moved.dtype, moved.shape) == (device, expected.dtype, expected.shape)
    assert moved.tolist() == moved.cpu().tolist() == expected.tolist()
    assert repr(moved) == repr(expected).removesuffix(")") + f", device='{device}')"
    for twin in pickle.loads(pickle.dumps(moved)), copy.deepcopy(moved), sr.tensor(moved), expected.to(moved):
        assert (twin.device, twin.shape, twin.tolist()) == (device, expected.shape, expected.tolist())


def test_a_seed_gives_the_numbers_of_the_cpu(device):
    draw = sr.jit(lambda x: (sr.dropout(x), sr.randn_like(x), sr.randint_like(x, 1000), sr.multinomial(x[2], 9, True)))

    def numbers(where):
        sr.manual_seed(3)
        return [each.tolist() for each in draw(sr.tensor(ROWS, device=where))]

    assert numbers(device) == numbers("cpu")


def test_to_copies_only_when_it_must(device):
    x = sr.tensor([1, 2], device=device)
    assert x.to(device) is x
    assert x.to(x.device.type) is x
    assert x.detach() is x
    assert x.to(device, copy=True) is not x
    back = x.to("cpu", sr.float64)
    assert (back.device, back.dtype, back.tolist()) == ("cpu", sr.float64, [1.0, 2.0])


def test_devices_are_listed_and_named():
    assert sr.devices()[:3] == ["cpu", "cuda:0", "cuda:1"]
    x = sr.tensor(ROWS).cuda(1)
    assert (x.device, x.device.type, x.device.index, x.is_cuda) == (torch.device("cuda:1"), "cuda", 1, True)
    assert (x.cuda().device, x.cuda().tolist()) == ("cuda:0", ROWS)
    with pytest.raises(NotImplementedError, match="cuda:2"):
        x.cuda(2)
    with pytest.raises(RuntimeError, match="must be cuda device"):
        x.cuda("cpu")
    with pytest.raises(RuntimeError, match="at least two devices, cuda:1 and cuda:0"):
        x + x.cuda()


def test_a_long_tensor_prints_its_edges(device):
    x = sr.tensor(np.arange(5000), device=device)
    assert repr(x).startswith("Tensor([0, 1, 2, ..., 4997, 4998, 4999], ")


def test_parts_of_a_ragged_tensor_stay_on_the_device(device):
    x = sr.tensor(ROWS, device=device)
    parts = [*x.unbind(), x[1:], x.values(), x.offsets(), x[1:].offsets()]
    del x
    assert {part.device for part in parts} == {device}
    assert [part.tolist() for part in parts] == [*ROWS, ROWS[1:], [1, 2, 3, 4, 5], [0, 2, 2, 5], [2, 2, 5]]


def test_components_bring_their_device(device):
    x = sr.nested_tensor([sr.tensor(row, device=device) for row in ROWS])
    assert (x.device, x.tolist()) == (device, ROWS)


@pytest.mark.parametrize("dtype", [sr.int32, sr.int64])
def test_offsets_may_be_on_the_device(device, dtype):
    values = sr.tensor([0.0, 1.0, 2.0, 3.0, 4.0, 5.0], device=device)
    x = sr.ragged(values, sr.tensor([1, 3, 3, 6], dtype, device))
    assert (x.tolist(), x.sum(1).tolist()) == (ROWS, [3, 0, 12])
    assert sr.ragged(x, sr.tensor([0, 1, 3], dtype, device)).tolist() == [ROWS[:1], ROWS[1:]]
    assert sr.ragged(values[1:], lengths=sr.tensor([2, 0, 3], dtype, device)).tolist() == ROWS
    assert sr.ragged(values.cpu(), sr.tensor([1, 3, 3, 6], dtype, device)).tolist() == ROWS
    for offsets, phrase in ([0, 3, 2], "decrease"), ([0, 7], "past the 6"):
        with pytest.raises(ValueError, match=phrase):
            sr.ragged(values, sr.tensor(offsets, dtype, device))


@pytest.mark.parametrize("part", [np.s_[:, 1:3], np.s_[::2, ::3], np.s_[2]], ids=str)
def test_a_write_through_a_view_leaves_the_rest(device, part):
    x, expected = sr.tensor(MATRIX, device=device), MATRIX.copy()
    x[part].neg_()
    expected[part] *= -1
    assert x.tolist() == expected.tolist()
    assert x.T.contiguous().tolist() == expected.T.tolist()


def test_indices_and_assigned_values_may_come_from_the_cpu(device):
    x = sr.tensor(MATRIX, device=device)
    x[0] = MATRIX[3]
    assert x[np.array([0, 1])].tolist() == MATRIX[[3, 1]].tolist()
    assert sr.tensor(MATRIX).copy_(x).tolist() == MATRIX[[3, 1, 2, 3]].tolist()


def test_out_is_resized_on_its_device(device):
    out = sr.tensor([], device=device)
    assert sr.neg(sr.tensor(ROWS, device=device), out=out) is out
    assert (out.device, out.tolist()) == (device, [[-1, -2], [], [-3, -4, -5]])


def test_only_a_cpu_scalar_that_is_read_may_join_a_device(device):
    x, scalar = sr.tensor([1.0, 2.0], device=device), sr.tensor(3.0)
    product = scalar * x
    assert (product.device, product.tolist()) == (device, [3, 6])
    for mix in lambda: x * sr.tensor([1.0, 2.0]), lambda: scalar.add_(x[0]), lambda: sr.neg(x[0], out=scalar):
        with pytest.raises(RuntimeError, match="Expected all tensors to be on the same device"):
            mix()
    assert scalar.item() == 3


def pairs_above(x):
    kept = sr.masked_select(x, x > 1, dim=1)
    return kept[:, :, None] * kept[:, None, :]


def test_shapes_that_depend_on_values_carry_on(device):
    pairs, expected = sr.jit(pairs_above)(sr.tensor(ROWS, device=device)), pairs_above(sr.tensor(ROWS))
    assert (pairs.device, pairs.tolist()) == (device, expected.tolist())
    assert pairs.sum(1).tolist() == expected.sum(1).tolist()  # which needs to know that the rows are square
    assert pairs.cpu().sum(1).tolist() == expected.sum(1).tolist()


def test_a_trace_knows_its_device(device):
    @sr.jit
    def shift(x):
        return x.to(x.device) + sr.tensor([10, 20], device=x.device) + sr.tensor([100, 200])

    for where in "cpu", device, "cuda:1", "cpu":
        result = shift(sr.tensor([1, 2], device=where))
        assert (result.device, result.tolist()) == (where, [111, 222])
    with pytest.raises(RuntimeError, match=f"cannot move a tensor from {device} to cpu"):
        sr.jit(lambda x: x.cpu())(sr.tensor([1], device=device))


def test_rows_that_matched_once_match_only_their_like(device):
    same, other = [1] * 300, [1] * 298 + [2, 0]
    a, b, c, d = (sr.ragged([1.0] * 300, lengths=each, device=device) for each in (same, same, other, other))
    for _ in range(2):
        assert (a + b).values().tolist() == (c + d).values().tolist() == [2] * 300
        with pytest.raises(RuntimeError, match="row 298"):
            b + c


def test_bench_makes_its_arguments_on_the_device():
    figures = sr.jit(lambda x: -x).bench(sig="(float32[n])", sizes={"n": 10}, seconds=0.01, device="cuda:1")
    assert figures["device"] == "cuda:1"


def test_vmap(device):
    x = sr.tensor(ROWS, device=device)
    totals = sr.vmap(lambda row: row.sum())(x)
    assert (totals.device, totals.tolist()) == (device, [3, 0, 12])
    batched = sr.func.add_batch_dim(x, 0, 1)
    assert (batched.device, sr.func.get_unwrapped(batched.cpu()).device) == (device, "cpu")


def test_lod_tensors(device):
    lod = sr.lod.create_lod_tensor(MATRIX, [[3, 1]], device)
    assert (lod.device, pickle.loads(pickle.dumps(lod)).device) == (device, device)
    assert sr.sum(lod, 1).tolist() == [MATRIX[:3].sum(0).tolist(), MATRIX[3].tolist()]
    assert sr.lod.create_random_int_lodtensor([[2]], [1], device, 7, 7).device == device


@pytest.mark.parametrize("export", [sr.Tensor.numpy, np.asarray, np.median, sr.Tensor.awkward])
def test_numpy_refuses_as_pytorch_does(device, export):
    with pytest.raises(TypeError, match=rf"can't convert {device} device type tensor to numpy. Use Tensor.cpu\(\)"):
        export(sr.tensor([1.0], device=device))


def test_arrow_refuses(device):
    with pytest.raises(NotImplementedError, match="needs a tensor on the CPU"):
        sr.tensor(ROWS, device=device).arrow()


def test_threads_share_a_tensor(device):
    x = sr.tensor(ROWS, device=device)
    with ThreadPoolExecutor(4) as pool:
        totals = list(pool.map(lambda scale: (x * float(scale)).sum(1).tolist(), range(24)))
    assert totals == [[3 * scale, 0, 12 * scale] for scale in range(24)]


def test_a_forked_child_keeps_the_cpu_and_is_refused_the_device(device):
    x = sr.tensor(ROWS, device=device)
    on_cpu = x.cpu()

    def child():
        with pytest.raises(RuntimeError, match="forked"):
            x.tolist()
        assert on_cpu.sum(1).tolist() == [3, 0, 12]

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
