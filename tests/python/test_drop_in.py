"""PyTorch as people write it runs unchanged under `sr.jit`, and gives PyTorch's answers."""

import math
import os

import pytest

import serrate as sr

torch = pytest.importorskip("torch")
nn, F, randn = torch.nn, torch.nn.functional, torch.randn

torch.manual_seed(0)
CASES = []


def case(*arguments):
    """Adds a function, with the arguments to call it on."""

    def add(function):
        CASES.append(pytest.param(function, arguments, id=function.__name__))
        return function

    return add


class RMSNorm(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(randn(16))

    def forward(self, x):
        dtype = x.dtype
        x = x.to(torch.float32)
        x = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
        return self.weight * x.to(dtype)


norm, mlp = RMSNorm(), nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 16))
CASES.append(pytest.param(norm.forward, [randn(2, 5, 16)], id="rms_norm"))
CASES.append(pytest.param(mlp, [randn(4, 16)], id="mlp"))
ln, drop = nn.LayerNorm(16), nn.Dropout(0.1).eval()
tok, pos = nn.Embedding(11, 8), nn.Embedding(16, 8)
attention = nn.MultiheadAttention(16, 4, batch_first=True)
block = nn.TransformerEncoderLayer(16, 2, 24, dropout=0)
CASES.append(pytest.param(block, [randn(5, 2, 16)], id="encoder_layer"))
PARAMETERS = list(nn.ModuleList([norm, mlp, ln, tok, pos, attention, block]).parameters())


@case(randn(2, 5, 16), torch.arange(5) > torch.tensor([[2], [4]]))
def padded_attention(x, padding):
    return attention(x, x, x, key_padding_mask=padding)[0]


@case(randn(2, 5, 16))
def tanh_gelu(x):
    return 0.5 * x * (1.0 + torch.tanh(math.sqrt(2.0 / math.pi) * (x + 0.044715 * torch.pow(x, 3.0))))


@case(randn(2, 5, 16), randn(2, 5, 16))
def residual_dropout_norm(x, y):
    return ln(x + drop(y))


@case(randn(2, 5, 16), torch.tensor([[1, 1, 1, 0, 0], [1] * 5]))
def mean_pooling(h, attention_mask):
    m = attention_mask.unsqueeze(-1).expand(h.size()).float()
    return torch.sum(h * m, 1) / torch.clamp(m.sum(1), min=1e-9)


@case(randn(2, 5, 8), randn(2, 5, 8), randn(2, 5, 8), randn(2, 1, 5) > -1)
def masked_attention(q, k, v, mask):
    scores = torch.matmul(q, k.transpose(-2, -1)) / math.sqrt(q.size(-1))
    return torch.matmul(scores.masked_fill(mask == 0, -1e9).softmax(dim=-1), v)


@case(randn(2, 5, 48))
def causal_attention(qkv):
    B, T, C = qkv.size()
    q, k, v = (t.view(B, T, 4, C // 12).transpose(1, 2) for t in qkv.split(C // 3, dim=2))
    return F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).contiguous().view(B, T, -1)


@case(randn(2, 5, 8), randn(2, 5, 8))
def einsum_scores(q, k):
    return torch.einsum("bid,bjd->bij", q, k)


@case(randn(2, 5, 5))
def causal_mask(s):
    T = s.size(-1)
    return F.softmax(s.masked_fill(torch.tril(torch.ones(T, T)) == 0, float("-inf")), dim=-1)


@case(randn(2, 5), torch.tensor([3, 5]))
def length_mask(x, lengths):
    mask = torch.arange(x.size(1), device=x.device)[None, :] < lengths[:, None]
    return (x * mask).sum(1) / lengths


@case(randn(2, 4, 5, 8), randn(2, 5, 8), randn(2, 5, 8))
def rotary(q, cos, sin):
    x1, x2 = q[..., : q.shape[-1] // 2], q[..., q.shape[-1] // 2 :]
    return q * cos.unsqueeze(1) + torch.cat((-x2, x1), dim=-1) * sin.unsqueeze(1)


@case(randn(4, 16))
def swiglu(x):
    a, b = x.chunk(2, dim=-1)
    return F.silu(a) * b


@case(randn(2, 5, 11), torch.randint(11, (2, 5)))
def lm_loss(logits, labels):
    return F.cross_entropy(
        logits[..., :-1, :].contiguous().view(-1, logits.size(-1)), labels[..., 1:].contiguous().view(-1)
    )


@case(randn(6), torch.rand(6).round())
def focal_loss(x, y):
    ce = F.binary_cross_entropy_with_logits(x, y, reduction="none")
    return (0.25 * (1 - torch.exp(-ce)) ** 2 * ce).mean()


@case(randn(4, 8), randn(4, 8))
def clip_logits(a, b):
    return 100 * F.normalize(a, dim=-1) @ F.normalize(b, dim=-1).t()


@case(randn(3, 11))
def top_k_filter(logits):
    v, _ = torch.topk(logits, min(5, logits.size(-1)))
    logits[logits < v[:, [-1]]] = -float("Inf")
    return F.softmax(logits, dim=-1)


@case(torch.randint(11, (2, 5)))
def gpt_embeddings(idx):
    _, t = idx.size()
    return tok(idx) + pos(torch.arange(0, t, dtype=torch.long, device=idx.device))


@case(torch.rand(3, 4).cumsum(1), torch.rand(5, 4).cumsum(1))
def box_iou(a, b):
    def area(t):
        return (t[:, 2] - t[:, 0]) * (t[:, 3] - t[:, 1])

    wh = (torch.min(a[:, None, 2:], b[:, 2:]) - torch.max(a[:, None, :2], b[:, :2])).clamp(min=0)
    inter = wh[:, :, 0] * wh[:, :, 1]
    return inter / (area(a)[:, None] + area(b) - inter)


@case(randn(5, 4), torch.randint(5, (2, 9)))
def gnn_aggregate(x, edge_index):
    src, dst = edge_index
    return torch.zeros_like(x).index_add_(0, dst, x[src])


@case(randn(4, 7))
def older_spellings(x):
    assert (x.is_cpu, x.is_sparse, x.is_complex(), x.ndimension()) == (True, False, False, 2)
    x = x.clone().fill_diagonal_(3).float(memory_format=torch.contiguous_format).to("cpu", torch.float32, True, True)
    return x.type(torch.float64) * x.data.type(torch.LongTensor) / x.nelement() + x.element_size()


@case(randn(4, 7), torch.randint(7, (4,)))
def pick_log_probs(logits, y):
    return -F.log_softmax(logits, -1)[torch.arange(len(y)), y].mean()


@pytest.mark.parametrize(("function", "arguments"), CASES)
def test_runs_unchanged(function, arguments):
    with torch.no_grad():
        got = sr.jit(function)(*map(torch.clone, arguments))
        torch.testing.assert_close(got.torch(), function(*map(torch.clone, arguments)))


def value_and_gradients(function, arguments):
    leaves = [each.clone().requires_grad_(each.is_floating_point()) for each in arguments]
    value = function(*map(torch.clone, leaves))
    wanted = [leaf for leaf in leaves if leaf.requires_grad] + PARAMETERS
    return value, torch.autograd.grad(value.sin().sum(), wanted, allow_unused=True)


def assert_trains_alike(wrapped, function, arguments):
    got, expected = (value_and_gradients(each, arguments) for each in (wrapped, function))
    torch.testing.assert_close(got, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("function", "arguments"), CASES)
def test_takes_part_in_autograd(function, arguments):
    assert_trains_alike(sr.jit(function, returns="torch"), function, arguments)


@pytest.mark.parametrize(("function", "arguments"), CASES[:: int(os.environ.get("SERRATE_TEST_EVERY", "1"))])
def test_compiles(function, arguments):
    torch.compiler.reset()
    assert_trains_alike(torch.compile(function, backend="serrate"), function, arguments)


def test_a_shortcut_that_is_not_for_compilers_is_skipped():
    def masked_sum(x, mask):
        if not torch.compiler.is_compiling() and mask.all():
            return x.sum()
        return (x * mask).sum()

    kernel = sr.jit(masked_sum)
    assert [kernel(torch.ones(2), torch.tensor([True, keeps])).item() for keeps in (True, False)] == [2, 1]
    with pytest.raises(RuntimeError, match="cannot branch"):
        sr.jit(lambda x: x if (x + torch.ones(x.size(0))).all() else -x)(torch.ones(2))
    assert not torch.compiler.is_compiling()
