"""The basic groups, on which the targets are set: dense, ragged and tiny."""

from data import M, Workload

GROUPS = ("dense", "ragged", "tiny")

ADDCMUL = "def f(a, b, c): return addcmul(a, b, c, value=0.5)"
ADAM = """def f(p, g, m, v):
    m = m * 0.9 + g * 0.1
    v = v * 0.99 + g * g * 0.01
    return p - 0.001 * m / (sqrt(v) + 1e-8), m, v"""
ROW_SUM = "def f(x): return x.sum(1)"
ROW_SOFTMAX = "def f(x): return softmax(x, 1)"
STANDARDIZE = "def f(x): return (x - x.mean(1, keepdim=True)) * rsqrt(x.var(1, correction=0, keepdim=True) + 1e-2)"
ATTENTION_POOL = "def f(x, q): return (softmax((x * q[:, None]).sum(2, keepdim=True) / 8, 1) * x).sum(1)"
EVENT_CUTS = """def f(pt, eta, phi):
    p = where((pt > -1) & (abs(eta) < 2), pt, 0)
    return hypot((p * cos(phi)).sum(1), (p * sin(phi)).sum(1))"""
GRAPH_ATTENTION = """def f(edges, src, dst, h):
    return (softmax(leaky_relu(src[edges] + dst[:, None], 0.2), 1)[:, :, None] * h[edges]).sum(1)"""

WORKLOADS = {
    "addcmul": Workload("dense", ADDCMUL, lambda d: [d.normal(16 * M) for _ in range(3)]),
    "addcmul_mixed": Workload("dense", ADDCMUL, lambda d: [d.int8(16384, 1024), d.fixed(1024), d.int8(16384, 1)]),
    "bias_gelu": Workload("dense", "def f(x, b): return gelu(x + b)", lambda d: [d.normal(4096, 1024), d.fixed(1024)]),
    "swiglu_bf16": Workload(
        "dense", "def f(a, b): return silu(a) * b", lambda d: [d.normal(4096, 2048) for _ in range(2)], dtype="bfloat16"
    ),
    "adam": Workload("dense", ADAM, lambda d: [*(d.normal(8 * M) for _ in range(3)), d.uniform(8 * M)]),
    "softmax": Workload("dense", "def f(x): return softmax(x * 0.125, 1)", lambda d: [d.normal(8192, 1000)]),
    "tiny_call": Workload("tiny", ADDCMUL, lambda d: [d.fixed(3, 3) for _ in range(3)]),
    "sum_short": Workload("ragged", ROW_SUM, lambda d: d.rows(8 * M, 4), "sum"),
    "sum_skewed": Workload("ragged", ROW_SUM, lambda d: d.rows(16 * M, 200, skewed=True), "sum"),
    "softmax_short": Workload("ragged", ROW_SOFTMAX, lambda d: d.rows(4 * M, 6), "softmax"),
    "softmax_skewed": Workload("ragged", ROW_SOFTMAX, lambda d: d.rows(4 * M, 100, skewed=True), "softmax"),
    "standardize": Workload("ragged", STANDARDIZE, lambda d: d.rows(8 * M, 30), "standardize"),
    "attention_pool": Workload(
        "ragged", ATTENTION_POOL, lambda d: [*d.rows(256 * 1024, 32, 64, skewed=True), d.normal(8192, 64)], "pool"
    ),
    "embedding_bag": Workload(
        "ragged",
        "def f(ids, table): return embedding(ids, table).sum(1)",
        lambda d: [d.lookups(M, 32, 200_000), d.fixed(200_000, 64)],
        "bag",
    ),
    "event_cuts": Workload("ragged", EVENT_CUTS, lambda d: d.rows(4 * M, 5, count=3), "events"),
    "graph_attention": Workload(
        "ragged",
        GRAPH_ATTENTION,
        lambda d: [d.lookups(M, 16, 65536, skewed=True), d.fixed(65536), d.normal(65536), d.fixed(65536, 32)],
        "graph",
    ),
    "filter": Workload(
        "ragged", "def f(x): return masked_select(x, x > 0, dim=1)", lambda d: d.rows(8 * M, 10), "filter"
    ),
}
