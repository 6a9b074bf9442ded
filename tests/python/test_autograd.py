"""A kernel with `returns="torch"` takes part in PyTorch's autograd, and gives the untraced function's gradients."""

import gc
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

import serrate as sr

jit = sr.jit(returns="torch")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def variable(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def outcome(function, arguments, captured=()):
    """Its results, which of them require grad, and the gradients of a loss over them, with None where there is none."""
    results = sr.pytree.tree_flatten(function(*arguments))[0]
    wanted = [x for x in (*sr.pytree.tree_flatten(arguments)[0], *captured) if getattr(x, "requires_grad", False)]
    loss = sum((result * (at + 1)).sin().sum() for at, result in enumerate(results) if result.requires_grad)
    return results, [x.requires_grad for x in results], torch.autograd.grad(loss, wanted, allow_unused=True)


def assert_like_untraced(function, *arguments, captured=()):
    kernel = jit(function)
    for _ in range(2):  # the first call traces, and the second may take a shortcut
        assert_close(outcome(kernel, arguments, captured), outcome(function, arguments, captured))


def saved_shapes(kernel, *arguments):
    shapes = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: shapes.append(tuple(x.shape)) or x, lambda x: x):
        kernel(*arguments)
    return shapes


def jagged(values, offsets):
    return torch.nested.nested_tensor_from_jagged(values, torch.tensor(offsets))


# --- Arguments and results ---


def test_arguments_of_every_kind():
    def function(x, pair, scale, flag, *, bias):
        return (x * pair["a"] * scale).tanh() + pair["b"].sum(0) * (2 if flag else 3) + bias

    kernel, x, pair, bias = jit(function), variable(4, 3), {"a": variable(3), "b": torch.randn(2, 3)}, variable()
    for scale, flag in [(0.5, True), (1.5, True), (2, False)]:
        assert_close(
            *(
                outcome(lambda x, pair, bias, f=f: f(x, pair, scale, flag, bias=bias), (x, pair, bias))  # noqa: B023
                for f in (kernel, function)
            )
        )


def test_which_arguments_require_grad_may_change():
    def function(x, y):
        return x * y, y.exp() * (2 if x.requires_grad else 3)

    kernel = jit(function)
    for flags in [(True, True), (True, False), (False, True)] * 2:
        arguments = [variable(3).detach().requires_grad_(flag) for flag in flags]
        assert_close(outcome(kernel, arguments), outcome(function, arguments))
    with torch.no_grad():
        assert not kernel(variable(3), variable(3))[0].requires_grad


def test_results_and_arguments_without_a_gradient():
    assert_like_untraced(
        lambda x, unused, y: (x.exp(), x.argmax(), y.detach() * 2, (y > 0).double(), x),
        variable(3),
        variable(2),
        variable(4),
    )


def test_an_unused_result_passes_nothing():
    x, y = variable(3), torch.zeros(3, requires_grad=True)
    used, _ = jit(lambda x, y: (x * 2, y.sqrt() * x))(x, y)
    used.sum().backward()
    assert x.grad.tolist() == [2, 2, 2] and y.grad is None


def test_one_tensor_in_several_places():
    w = variable(3)
    assert_like_untraced(lambda x, y: x * y.sin() * w.cos(), w, w)
    assert_close(torch.autograd.grad(jit(lambda x: x * x)(w), w, w), (2 * w * w,))


def test_layouts_dtypes_and_sizes():
    def function(x, y):
        return (x.reshape(-1, 2) * y).sum(1)

    kernel = jit(function)
    for x in [variable(4, 6).T, variable(3, 8)[:, ::2], variable(1, 2).expand(5, 2), variable(0, 2), variable(2)]:
        for y in [variable(2), torch.randn(2, dtype=torch.bfloat16, requires_grad=True)]:
            assert_close(outcome(kernel, (x, y)), outcome(function, (x, y)))


def test_vmap_grad_text_and_other_kernels_inside():
    w = variable(4, 3)
    inner = sr.compile("def f(x, w): return (x @ w).tanh()", returns="torch")

    def function(library, product):
        return lambda x: library.vmap(lambda row: product(row, w) + library.grad(lambda v: v.cos().sum())(row)[:3])(x)

    x = variable(5, 4)
    expected = outcome(function(torch.func, lambda x, w: (x @ w).tanh()), (x,), [w])
    assert_close(outcome(jit(function(sr, inner)), (x,), [w]), expected)
    assert_close(outcome(jit(function(sr, lambda x, w: (x @ w).tanh())), (x,), [w]), expected)
    assert_close(outcome(inner, (x, w)), outcome(lambda x, w: (x @ w).tanh(), (x, w)))


# --- Captured tensors ---


def test_parameters_train_as_in_pytorch():
    def train(wrap):
        torch.manual_seed(1)
        model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.GELU(), nn.Linear(8, 1))
        forward, optimizer = wrap(model), torch.optim.SGD(model.parameters(), 0.1)
        for step in range(4):
            model[0].requires_grad_(step != 2)
            optimizer.zero_grad()
            (forward(torch.randn(6, 4)).square().mean() + forward(torch.randn(6, 4)).mean()).backward()
            optimizer.step()
        assert not any(buffer.requires_grad for buffer in model.buffers())
        return model.state_dict()

    assert_close(train(jit), train(lambda model: model))


def test_what_pytorch_computes_from_parameters_has_gradients():
    a, b = variable(3, 3), variable(3, 3)
    assert_like_untraced(lambda x: x * (a @ b) + torch.linalg.matrix_exp(a) * (1 + b), torch.randn(3), captured=[a, b])


def test_backward_sees_the_state_that_forward_saw():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight, self.power = nn.Parameter(torch.tensor(2.0)), 2

        @jit
        def forward(self, x):
            return self.weight * x**self.power * (1 if self.training else 100)

    model, x = Model(), torch.tensor(3.0, requires_grad=True)
    first, y = model.weight, model(x)
    model.eval().weight, model.power = nn.Parameter(torch.tensor(5.0)), 3
    z = model(x)
    assert torch.autograd.grad(y, [x, first]) == (12, 9)
    assert torch.autograd.grad(z, [x, model.weight]) == (13500, 2700)


def test_a_call_without_grad_hides_no_parameter_from_later_ones():
    w = variable(3)
    kernel = jit(lambda x: x * w)
    with torch.no_grad():
        kernel(sr.ones(3))
    kernel(sr.ones(3)).sum().backward()
    assert w.grad.tolist() == [1, 1, 1]


def test_no_grad_inside():
    w = variable(3)

    def function(x):
        outer = w * 2
        with torch.no_grad():
            w.clamp_(-1, 1)
            inner = w.exp()
            scale = (x * outer).abs().amax()
        return x * outer * inner / scale + w

    function(variable(3))  # so that later clamps change nothing
    assert_like_untraced(function, variable(3), captured=[w])


# --- Jagged tensors ---


@pytest.mark.parametrize("offsets", [[0, 3, 3, 7], [1, 2, 2, 5]])
def test_jagged_arguments_and_results(offsets):
    def row_function(row, q):
        weights = (row * q).sum(1, keepdim=True).softmax(0)
        return weights * row, (weights * row).sum(0)

    def by_kernel(values, q):
        x = jagged(values, offsets)
        weighted, pooled = kernel(x, q)
        assert offsets[0] > 0 or weighted.offsets() is x.offsets()
        return weighted.values(), pooled

    def by_rows(values, q):
        weighted, pooled = zip(*map(row_function, values.tensor_split(offsets)[1:-1], q), strict=True)
        return torch.cat(weighted), torch.stack(pooled)

    kernel, arguments = jit(sr.vmap(row_function)), (variable(7, 4), variable(3, 4))
    assert_close(outcome(by_kernel, arguments), outcome(by_rows, arguments))


def test_jagged_leaves_get_gradients_with_their_own_offsets():
    x, y = (jagged(torch.randn(5), [0, 2, 5]).requires_grad_() for _ in range(2))
    jit(lambda x, y: (x * y).sum(1))(x, y).sum().backward()
    assert x.grad.offsets() is x.offsets() and y.grad.offsets() is y.offsets()
    assert_close((x.grad.values(), y.grad.values()), (y.values(), x.values()))


def test_rows_of_ids_from_another_library():
    ids, table = torch.tensor([2, 0, 2, 1]), variable(3, 2)
    bags = sr.ragged(ids, [0, 3, 3, 4])
    expected = outcome(lambda table: F.embedding_bag(ids, table, torch.tensor([0, 3, 3]), mode="sum"), (table,))
    assert_close(outcome(jit(lambda table: table[bags].sum(1)), (table,)), expected)
    pooled = jit(lambda bags, table: table[bags].sum(1))(bags, table)
    ids[0] = 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        pooled.sum().backward()


# --- Writes ---


@pytest.mark.parametrize("part", [slice(None), slice(1, 3)])
def test_a_written_argument_takes_on_the_history_of_its_values(part):
    def update(h, total, w):
        total += h.sum()
        return h.mul_(w).sigmoid_(), h * 2

    def step(function):
        def run(x, w):
            h, total = x * 1, torch.zeros((), dtype=x.dtype)
            view = h[part]
            same, doubled = function(view, total, w)
            assert same is view
            return h, total, doubled

        return run

    kernel, arguments = jit(update), (variable(4, 3), variable(3))
    for _ in range(2):
        assert_close(outcome(step(kernel), arguments), outcome(step(update), arguments))
    assert torch.autograd.gradgradcheck(step(kernel), arguments, fast_mode=True)


def test_a_write_to_a_leaf_is_refused_and_undone():
    x = torch.ones(3, requires_grad=True)
    with pytest.raises(RuntimeError, match="a leaf Variable that requires grad"):
        jit(lambda x: x.mul_(2))(x)
    assert x.tolist() == [1, 1, 1]


# --- What is saved ---


def test_a_tensor_that_changes_before_backward_is_noticed():
    w, x = variable(3), torch.randn(3)
    for changed in (w, x):
        y = jit(lambda x: (x * w).sin())(x)
        with torch.no_grad():
            changed += 1
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            y.sum().backward()


def test_a_result_may_change_before_backward():
    def function(x):
        return (x @ x).exp()

    x = variable(3, 3)
    assert_close(outcome(lambda x: jit(function)(x).mul_(2), (x,)), outcome(lambda x: function(x) * 2, (x,)))


@pytest.mark.parametrize("scale", [torch.tensor(2.0), 2.0])
def test_retain_graph(scale):
    x = variable(3)
    y = jit(lambda x, scale: x.sin().sum() * scale)(x, scale)
    y.backward(retain_graph=True)
    y.backward()
    assert_close(x.grad, 4 * x.cos())
    with pytest.raises(RuntimeError, match="backward through the graph a second time"):
        y.backward()


def test_products_are_saved_if_they_are_needed_and_the_rest_is_not():
    x, w, v = variable(5, 4), variable(4, 8), variable(8, 2)
    assert saved_shapes(jit(lambda x, w, v: F.gelu(x @ w) @ v + 1), x, w, v) == [(5, 4), (4, 8), (8, 2), (5, 8)]
    assert saved_shapes(jit(lambda x: F.dropout(F.layer_norm(x, [4]).softmax(1)).exp()), x) == [(5, 4)]


def test_a_pooling_saves_nothing_the_size_of_its_input():
    pool = jit(lambda x, q: ((x * q[:, None]).sum(2, keepdim=True).softmax(1) * x).sum(1))
    assert saved_shapes(pool, variable(2, 9, 16), variable(2, 16)) == [(2, 9, 16), (2, 16), (2, 9, 1)]


def test_nothing_outlives_backward():
    kernel, w = jit(lambda x, ids: x[ids].sum(1).exp()), variable(3)
    kernel(w, sr.nested_tensor([[1], [0, 2]]))
    gc.disable()
    try:
        h, ids = w * 2, sr.nested_tensor([[1], [0, 2]])
        y, found = kernel(h, ids), [weakref.ref(h), weakref.ref(ids)]
        del h, ids
        y.sum().backward()
        assert [find() for find in found] == [None, None]
    finally:
        gc.enable()


def test_higher_derivatives():
    w = variable(3, 3)
    kernel = jit(lambda x, w: ((x @ w).tanh() @ w).logsumexp(1))
    assert torch.autograd.gradgradcheck(kernel, (variable(2, 3), w))
    x = variable()
    y = jit(lambda x: x.sin())(x)
    for expected in [x.cos(), -x.sin(), -x.cos()]:
        (y,) = torch.autograd.grad(y, x, create_graph=True)
        assert_close(y, expected)


# --- Random numbers ---


def test_backward_draws_the_same_mask():
    kernel, x = jit(lambda x: F.dropout(x.exp(), 0.3)), variable(1000)
    first, second = kernel(x), kernel(x)
    assert not torch.equal(first, second)
    for y in (first, second):
        (gradient,) = torch.autograd.grad(y.sum(), x, create_graph=True)
        assert_close(gradient, y)
        assert_close(torch.autograd.grad(gradient.sum(), x), (y,))


def test_the_seed_comes_from_pytorch():
    kernel, x = jit(lambda x: F.dropout(x)), variable(100)
    results = []
    for forward in (kernel, lambda x: checkpoint(kernel, x, use_reentrant=False)):
        torch.manual_seed(3)
        results.append(outcome(forward, (x,)))
    assert_close(*results)
    state = torch.get_rng_state()
    jit(lambda x: x * 2)(x)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.filterwarnings("ignore:.*(fork|worker)")
def test_the_workers_of_a_data_loader_draw_their_own_numbers():
    kernel = jit(lambda ids: torch.randint_like(ids, 2**62))
    loader = DataLoader(torch.arange(8), 2, num_workers=2, collate_fn=lambda ids: kernel(torch.stack(ids)).tolist())
    assert len({number for _ in range(2) for batch in loader for number in batch}) == 16


def test_attention_drops_the_same_weights_in_both_passes():
    def attend(q, k, v):
        torch.manual_seed(4)
        return kernel(q, k, v)

    kernel = jit(lambda q, k, v: F.scaled_dot_product_attention(q, k, v, dropout_p=0.5))
    assert torch.autograd.gradcheck(attend, [variable(2, 4, 3) for _ in range(3)], fast_mode=True)


# --- Refusals ---


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
def test_what_would_lose_a_gradient_is_refused():
    class Reversed(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 1)
        backward = staticmethod(lambda ctx, gradient: -gradient)

    x, double = variable(3), jit(lambda x: x * 2)
    for argument in (x, sr.ones(3)):
        with pytest.raises(NotImplementedError, match=r"cannot apply a torch\.autograd\.Function"):
            jit(lambda y: Reversed.apply(x * y))(argument)
    with pytest.raises(RuntimeError, match="only a kernel with returns='torch'"):
        sr.jit(lambda x: x * 2)(x)
    with pytest.raises(NotImplementedError, match="must have the jagged layout"):
        double(torch.nested.as_nested_tensor([x, x[:1]]))
    for transformed in (torch.vmap(double), torch.func.grad(lambda y: (double(x) * y).sum())):
        with pytest.raises(NotImplementedError, match="cannot see into a kernel"):
            transformed(torch.ones(3))
    double(x)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        double(torch._make_dual(x, x, 0))  # the public one takes seconds to import


# --- Speed ---


def test_large_calls_run_on_pytorchs_threads_but_not_in_a_forked_child(python):
    script = """import os, signal, threading, torch
def host_threads():
    return {task for task in os.listdir("/proc/self/task") if "serrate" not in open(f"/proc/{task}/comm").read()}
def call():
    import serrate as sr
    before, x = host_threads(), torch.zeros(1).expand(1 << 22)
    print(sr.jit(lambda x: (x + 1).sum(), returns="torch")(x).item(), len(host_threads() - before), flush=True)
def call_in_child():
    if os.fork() == 0:
        signal.alarm(60)
        call()
        os._exit(0)
    os.wait()
torch.ones(1 << 22)
call_in_child()  # which is the first to import Serrate
(thread := threading.Thread(target=call)).start()  # OpenMP starts a team for each thread
thread.join()
call_in_child()"""
    printed = python(script, OMP_NUM_THREADS="2", SERRATE_NUM_THREADS="2", MKL_DYNAMIC="false")
    assert printed.splitlines() == ["4194304.0 0", "4194304.0 1", "4194304.0 0"]


def test_the_gradient_of_a_look_up_is_added_in_whole_vectors():
    def pool(ids, table, scores):
        return (scores[ids].exp()[..., None] * table[ids]).sum()

    kernel = sr.jit(sr.grad(pool, 1))
    arguments = sr.nested_tensor([[0, 2], [2]]), sr.ones(3, 8, 8), sr.zeros(3, 8)
    loops = kernel.explain(*arguments, stage="loops", target="x86_64:x86-64-v4").partition("add=")[0]
    assert "< 8, 8 lanes" in loops.rpartition(" for ")[2]
    assert kernel(*arguments).amax((1, 2)).tolist() == [1, 0, 2]
