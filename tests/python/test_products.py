"""Matrix products, einsum and attention against PyTorch: dense, ragged, and under vmap on rows of different lengths.

In an expression, x and y have shape [n, 6], w is [4, 6], b is [4] and v is [6]. q, k and u are [4, n, 3].
"""

import random
import re

import pytest

import serrate as sr
from matching import NEAR, assert_all_match, fault, run_serrate, run_torch, table, torch

F = torch.nn.functional
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def cases(text):
    text = text.replace("attend(", "F.scaled_dot_product_attention(").replace("einsum(", "torch.einsum(")
    return [source for source, _ in table(NEAR, text)]


EXPRESSIONS = cases(
    """
    x.mm(w.T), x.T.mm(y), x.mv(v), x[:, 0].dot(y[:, 1]), v.vdot(v), q.bmm(k.mT), q.mT.bmm(k), torch.inner(x, w)
    b.addmm(x, w.T), b.addmm(x, w.T, beta=0.5, alpha=-2), (b / 0).addmm(x, w.T, beta=0), v[0].addmv(x, v, alpha=3)
    v[:3].baddbmm(q.mT, k, beta=2), v[:3].addbmm(q.mT, k, alpha=0.5), x.addr(y[:, 0], v, beta=3)
    (x > 0).addr(y[:, 0] > 0, v > 0)
    F.linear(x, w), F.linear(x, w, b), F.linear(v, w, b), F.linear(x, v), F.linear(q, w[:, :3], b[0]), F.linear(w, x)
    F.bilinear(x, y[:, :3], w[:, :, None] * v[:3], b), F.bilinear(v, v, x[:, :, None] * y[:, None])
    torch.tensordot(x, y), torch.tensordot(x, w, ([1], [-1])), torch.tensordot(b, x, 0)
    torch.tensordot(x, y[0, None], ([0], [0]))
    torch.linalg.multi_dot([x, w.T, w, v]), torch.linalg.multi_dot([b, w, x.T, y]), torch.chain_matmul(w, x.T, y)
    (x @ y.T).matrix_power(0), torch.matrix_power(q.mT @ k, 1), torch.linalg.matrix_power(x @ y.T / 4, 5)
    torch.block_diag(x, v, x[:, 0].long(), b[0], y.T), (x * 1).fill_diagonal_(7), (x * 1).fill_diagonal_(2, True)
    (v[:, None, None] * x.T @ y).fill_diagonal_(0), torch.block_diag(x)
    einsum('ij,kj', x, y), einsum('ij, ik -> kj', x, y), einsum('ij,ij->i', x, y), einsum('ij->', x)
    einsum('ii', x @ y.T), einsum('ii->i', x @ y.T), einsum('bA', x), einsum('ij,j,kj,k->i', [x, v, w, b])
    einsum('...e,...e', q, k[:1]), einsum('h...,h', q, b), einsum('...e->e', q), einsum(',i', v[0], v)
    einsum('hie,hje,hjf->ihf', q, k, u), einsum('ij,k->k', (x * 3).int(), (v * 3).int()), einsum('i,j', v, b.double())
    attend(q, k, u), attend(q, k, u, is_causal=True), attend(x[:2], y, y, is_causal=True)
    attend(x, w, w[:, :2], scale=0.3)
    attend(q, k, u, x[:, :1] > y[:, 0]), attend(q, k, u, x @ y.T), attend(q, k[0], u[:1]), attend(q, k[:, :0], u[:, :0])
    attend(q, k[:2], u[2:], enable_gqa=True), attend(q, k[:1], u, is_causal=True, enable_gqa=True)
    """
)

ERRORS = cases(
    """
    v.mm(x); x.mm(v); x.mm(y); x.bmm(q); q.bmm(x); q.bmm(k); q.bmm(k.mT[:1]); q.bmm(k.mT.double()); v.mv(v); x.mv(b)
    x.dot(v); v.dot(b); v.dot(v.double()); (v > 0).dot(v > 0); b.addmm(v, w); b.addmm(x, w); b.double().addmm(x, w.T)
    x.addmv(x, v); b.addmv(w, b); v[:3].addbmm(q.mT, k[:1]); x.addr(x, v); x.addr(y[:, 0], v, beta=True)
    F.linear(v[0], w); F.linear(x, q); F.linear(q, w); F.linear(v, w.T); F.linear(x, w, b.double()); torch.inner(x, w.T)
    torch.tensordot(x, w); torch.tensordot(x, w, 3); torch.tensordot(x, w, -1); torch.tensordot(x, w, ([0], [0, 1]))
    torch.tensordot(x, w, ([2], [0])); torch.tensordot(x, y.double()); F.bilinear(x, v, q); F.bilinear(x, y, q)
    torch.linalg.multi_dot([x]); torch.linalg.multi_dot([x, v, w]); torch.linalg.multi_dot([x, w])
    torch.chain_matmul(x, v); v.matrix_power(2); x.matrix_power(0); torch.block_diag(x, q); v.fill_diagonal_(0)
    q.fill_diagonal_(0)
    einsum('ij,jk', x); einsum('ij', x, y); einsum('i', x); einsum('ijk...', x); einsum('i$', x)
    einsum('i..', x); einsum('...i...', x); einsum('ij->k', x); einsum('ij->ii', x)
    einsum('ij->..', x); einsum('ij->i,', x); einsum('ii', x); einsum('ij,jk', x, y)
    einsum('ij,kj', x, y.double()); attend(v, v, v); attend(q, k[:2], u[:2]); attend(x, y, y, enable_gqa=True)
    attend(q, k[:3], u[:3], enable_gqa=True); attend(x, y, y, (x @ y.T)[None])
    """
)


def inputs(n, dtype=torch.float32):
    torch.manual_seed(0)
    shapes = {"w": [4, 6], "b": [4], "v": [6], "x": [n, 6], "y": [n, 6], "q": [4, n, 3], "k": [4, n, 3], "u": [4, n, 3]}
    return {name: (torch.randn(shape) / 2).to(dtype) for name, shape in shapes.items()}


@pytest.mark.parametrize("source", EXPRESSIONS)
def test_dense(source):
    wanted = run_torch(f"({source})", inputs(7))
    assert not isinstance(wanted, Exception)
    assert not fault(run_serrate(source, inputs(7)), wanted, NEAR)


@pytest.mark.parametrize("source", EXPRESSIONS)
def test_each_ragged_row_gets_the_dense_result(source):
    rows = [inputs(n) for n in (4, 19, 2)]
    ragged = [sr.nested_tensor([row[name] for row in rows]) for name in "xy"]
    ragged += [sr.nested_tensor([row[name].transpose(0, 1) for row in rows]).transpose(1, 2) for name in "qku"]
    kernel = sr.compile(
        f"def g(x, y, q, k, u, w, b, v): return {source},\n"
        "def f(x, y, q, k, u, w, b, v): return vmap(g, (0, 0, 0, 0, 0, None, None, None))(x, y, q, k, u, w, b, v)"
    )
    results = kernel(*ragged, *(rows[0][name] for name in "wbv"))
    for at, row in enumerate(rows):
        wanted = run_torch(f"({source},)", row)
        got = [sr.tensor(r.tolist()[at], dtype=r.dtype).reshape(w.shape) for r, w in zip(results, wanted, strict=True)]
        assert not fault(got, wanted, NEAR), f"row {at}"


@pytest.mark.parametrize("source", ERRORS)
def test_errors(source):
    assert isinstance(run_torch(source, inputs(7)), Exception)
    assert_all_match([(source, inputs(7))], NEAR)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_16_bit_floats_are_rounded_once(dtype):
    source = "F.linear(x, w, b), b.addmm(x, w.T, alpha=3), torch.einsum('ij,kj,k', x, w, b)"
    source += ", F.scaled_dot_product_attention(q, k, u)"
    given = inputs(9, dtype)
    exact = run_torch(f"({source})", {name: value.double() for name, value in given.items()})
    for got, wanted in zip(run_serrate(source, given), exact, strict=True):
        assert got.dtype == dtype
        torch.testing.assert_close(got.torch().double(), wanted, rtol=torch.finfo(dtype).eps * 0.51, atol=1e-6)


@pytest.mark.parametrize("seed", range(24))
def test_random_equations(seed):
    chance = random.Random(seed)
    sizes = {letter: chance.choice([1, 2, 3, 5, 17]) for letter in "abcdE"}
    terms = ["".join(chance.choices(list(sizes), k=chance.randint(0, 3))) for _ in range(chance.randint(1, 5))]
    used = sorted(set("".join(terms)))
    equation = ",".join(terms) + chance.choice(["", "->" + "".join(chance.sample(used, chance.randint(0, len(used))))])
    torch.manual_seed(seed)
    operands = [torch.randint(-3, 4, [sizes[letter] for letter in term]).double() for term in terms]
    torch.testing.assert_close(
        sr.einsum(equation, *operands).torch(), torch.einsum(equation, *operands), rtol=0, atol=0
    )


def test_the_order_of_a_chain_follows_each_calls_sizes():
    """The other order would store a matrix of n by n, which no machine has room for."""
    kernel = sr.compile("def f(a, b, c): return einsum('ij,jk,kl', a, b, c)")
    n = 1 << 20
    tall, wide = torch.ones(n, 2), torch.ones(2, n)
    assert kernel(tall, wide, tall).torch().unique().tolist() == [2 * n]
    assert kernel(wide, tall, wide).torch().unique().tolist() == [2 * n]


def test_an_einsum_that_only_rearranges_is_a_view():
    x = torch.ones(3, 3)
    sr.compile("def f(x): einsum('ii->i', x).zero_()")(x)
    assert torch.equal(x, 1 - torch.eye(3))


def test_ragged_tensors_without_vmap():
    rows = [inputs(n) for n in (4, 0, 9)]
    x, y = (sr.nested_tensor([row[name] for row in rows]) for name in "xy")
    flat_x, flat_y = (torch.cat([row[name] for row in rows]) for name in "xy")
    torch.testing.assert_close(sr.einsum("bij,bik->jk", x, y).torch(), flat_x.T @ flat_y)
    torch.testing.assert_close(sr.addbmm(torch.ones(6), x.mT, y).torch(), flat_x.T @ flat_y + 1)
    torch.testing.assert_close(sr.tensordot(x, y, 3).torch(), (flat_x * flat_y).sum())
    pooled = sr.scaled_dot_product_attention(torch.ones(3, 1, 6), x, y).torch()
    wanted = [F.scaled_dot_product_attention(torch.ones(1, 6), row["x"], row["y"]) for row in rows]
    torch.testing.assert_close(pooled, torch.stack(wanted))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("einsum('bij->ij', x)", "keep a ragged dimension"),
        ("einsum('bij,bkj->ibk', x, y)", "ragged dimension 0 of the result"),
        ("einsum('bij,ibj->j', x, y)", "ragged dimension depends on which"),
        ("einsum('bij,bij->b', x, y)", "row 1"),
        ("bmm(x.mT, y)", "row 1"),
        ("scaled_dot_product_attention(x, x, y)", "row 1"),
        ("scaled_dot_product_attention(x, x, x.double())", "to have the same dtype"),
        ("scaled_dot_product_attention(x, x, x, x.long())", "attn_mask dtype"),
    ],
)
def test_refusals(source, message):
    x, y = (sr.nested_tensor([torch.ones(n, 3) for n in lengths]) for lengths in ((2, 3), (2, 4)))
    with pytest.raises(RuntimeError, match=re.escape(message)):
        sr.compile(f"def f(x, y): return {source}")(x, y)


def test_a_model_compiles_twice_for_all_lengths_of_its_padded_batch():
    def model(ids):
        x = F.embedding(ids, words)
        for _ in range(12):
            x = F.layer_norm(x + F.scaled_dot_product_attention(x, x, x), [16])
        return x

    torch.manual_seed(0)
    words, traces = torch.randn(9, 16), []
    kernel = sr.jit(lambda ids: traces.append(None) or model(ids))
    for length in range(20, 26):
        ids = torch.randint(9, (2, length))
        torch.testing.assert_close(kernel(ids).torch(), model(ids), rtol=1e-4, atol=1e-4)
    assert len(traces) == 2


def test_small_attention_rounds_its_scores_as_large_attention_does():
    """exp() magnifies any difference, and PyTorch's products are those of the tiles."""
    torch.manual_seed(0)
    q, k, v = (torch.rand(4, 4, n, 8) * 18 - 9 for n in (60, 6, 6))
    attend = sr.jit(lambda q, k, v: F.scaled_dot_product_attention(q, k, v), returns="torch")
    assert torch.equal(attend(q[:, :, :3].contiguous(), k, v), attend(q, k, v)[:, :, :3])
    assert "in tiles" in attend.explain(q[:, :, :3].contiguous(), k, v, stage="plan")


def test_a_dropout_of_zero_at_run_time_is_no_dropout():
    q = sr.tensor(torch.rand(2, 2, 40, 8))
    attend = sr.jit(lambda q, p: F.scaled_dot_product_attention(q, q, q, dropout_p=p))
    plan = attend.explain(q, 0.0, stage="plan")
    assert "0 temporaries" in plan and "seed" not in plan
    assert attend(q, 0.0).tolist() == sr.scaled_dot_product_attention(q, q, q).tolist() != attend(q, 0.5).tolist()
