"""Random functions: their distributions, their independence, and what a seed repeats.

Every test is seeded. A bound is one that a sound generator misses about once in a million seeds.
"""

import math

import pytest
import torch
import torch.nn.functional as F

import serrate as sr

COUNT = 1 << 18


@pytest.fixture(autouse=True)
def seeded():
    sr.manual_seed(0)


def assert_uniform(u):
    """Kolmogorov and Smirnov's test."""
    u = u.flatten().double().sort().values
    assert (u - (torch.arange(len(u)) + 0.5) / len(u)).abs().max() < 2.7 / math.sqrt(len(u))


def assert_shares(picks, shares):
    """Each count is within 5.5 deviations of what its share leads one to expect."""
    shares = torch.as_tensor(shares, dtype=torch.float64)
    counts = picks.flatten().long().bincount(minlength=len(shares))
    assert len(counts) == len(shares)
    assert ((counts - picks.numel() * shares).abs() <= 5.5 * (picks.numel() * shares * (1 - shares)).sqrt()).all()


def assert_independent(u, v):
    """Pairs of uniform numbers fill an 8 by 8 grid evenly."""
    assert_shares((u * 8).floor() * 8 + (v * 8).floor(), [1 / 64] * 64)


def rows_of(lengths, *inner):
    return sr.ragged(torch.ones(sum(lengths), *inner), lengths=torch.tensor(lengths))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_continuous_distributions(dtype):
    x = sr.zeros(COUNT, dtype=dtype)
    normal_cdf = torch.special.ndtr
    assert_uniform(sr.rand(COUNT, dtype=dtype).torch())
    assert_uniform((x.uniform_(-2, 6).torch() + 2) / 8)
    assert_uniform(normal_cdf(sr.randn_like(x).torch()))
    assert_uniform(normal_cdf((x.normal_(3, 2).torch() - 3) / 2))
    assert_uniform(normal_cdf((sr.normal(x, 5.0) - x).torch() / 5))
    assert_uniform(-torch.expm1(-4 * x.exponential_(4).torch()))


def test_the_tails_of_a_normal():
    beyond = sr.jit(lambda n: (sr.randn(n).abs() > 4).sum())(1 << 24).item()
    expected = (1 << 24) * math.erfc(4 / math.sqrt(2))
    assert abs(beyond - expected) < 5 * math.sqrt(expected)


@pytest.mark.parametrize("dtype, steps", [(torch.float16, 2048), (torch.bfloat16, 256)])
def test_narrow_floats_stay_below_one(dtype, steps):
    u = sr.rand(COUNT, dtype=dtype).torch()
    assert u.dtype == dtype
    assert_shares(u.double() * steps, [1 / steps] * steps)


def test_integers():
    assert_shares(sr.randint(7, (COUNT,)).torch(), [1 / 7] * 7)
    assert_shares(sr.randint_like(sr.zeros(COUNT, dtype=sr.int8), -128, 128).torch().long() + 128, [1 / 256] * 256)
    wide = sr.randint(-(2**62), 2**63 - 1, (COUNT,)).torch()  # a remainder would favour a third of this range
    assert_uniform((wide.double() + 2**62) / (3 * 2**62))
    assert_shares(wide & 7, [1 / 8] * 8)


def test_permutations():
    orders = sr.vmap(lambda row: sr.randperm(3))(sr.zeros(30_000)).torch()
    assert (orders.sort(1).values == torch.arange(3)).all()
    assert_shares(orders[:, 0] * 2 + (orders[:, 1] > orders[:, 2]), [1 / 6] * 6)


def test_bernoulli():
    p = torch.tensor([0, 0.1, 0.5, 1])
    drawn = sr.bernoulli(p.expand(COUNT, 4)).torch()
    for column, share in zip(drawn.T, p.tolist(), strict=True):
        assert_shares(column, [1 - share, share])
    assert_shares(sr.zeros(COUNT, dtype=sr.bool).bernoulli_(0.25).torch(), [0.75, 0.25])
    assert_shares(sr.zeros(COUNT).bernoulli_().torch(), [0.5, 0.5])


def test_multinomial():
    weights = torch.tensor([0.0, 1, 2, 0, 5, 0])
    shares = weights / 8
    assert_shares(sr.multinomial(weights, COUNT, replacement=True).torch(), shares)
    assert_shares(sr.jit(lambda w: w.multinomial(1))(weights.expand(50_000, 6)).torch(), shares)
    pairs = sr.multinomial(weights.expand(50_000, 6), 2).torch()
    second = (shares / (1 - shares[:, None])).fill_diagonal_(0)
    assert_shares(pairs[:, 0] * 6 + pairs[:, 1], (shares[:, None] * second).flatten())


@pytest.mark.parametrize("replacement", [False, True])
def test_multinomial_picks_within_each_row(replacement):
    picks = sr.multinomial(rows_of([2, 5] * 10_000), 2, replacement).torch()
    assert picks.shape == (20_000, 2)
    assert_shares(picks[::2], [1 / 2] * 2)
    assert_shares(picks[1::2], [1 / 5] * 5)


def test_dropout():
    x = torch.rand(COUNT) + 1
    drop = sr.jit(lambda x, p: F.dropout(x, p))
    y = drop(x, 0.25).torch()
    assert_shares(y != 0, [0.25, 0.75])
    assert torch.equal(y[y != 0], (x * (1 / 0.75))[y != 0])
    assert torch.equal(drop(x, 0.0).torch(), x)
    assert not drop(x, 1.0).torch().any()
    sr.jit(lambda x: F.dropout(x, 0.5, inplace=True))(x)
    assert_shares(x != 0, [0.5, 0.5])


@pytest.mark.parametrize(
    "name, shape, noisy_dims",
    [
        ("dropout1d", (4000, 3), 1),
        ("dropout1d", (60, 70, 3), 2),
        ("dropout2d", (60, 70, 2, 3), 2),
        ("dropout3d", (4000, 2, 2, 2), 1),
        ("feature_alpha_dropout", (60, 70, 3), 2),
    ],
)
def test_channels_are_dropped_whole(name, shape, noisy_dims):
    ours = getattr(sr, name)(torch.ones(shape), 0.25, True).torch().flatten(noisy_dims)
    assert (ours == ours[..., :1]).all()
    assert_shares(ours[..., 0] > 0, [0.25, 0.75])
    torch.testing.assert_close(ours.unique(), getattr(F, name)(torch.ones(shape), 0.25, True).unique())


def test_calls_draws_and_neighbours_are_independent():
    draw_two = sr.jit(lambda x: (sr.rand_like(x), sr.rand_like(x)))
    (a, b), (c, d) = ([each.torch() for each in draw_two(torch.ones(512, 512))] for _ in range(2))
    for u, v in [(a, b), (a, c), (b, c), (a, d), (a[::2], a[1::2]), (a[:, ::2], a[:, 1::2])]:
        assert_independent(u, v)
    sr.manual_seed(1)
    assert_independent(a, draw_two(torch.ones(512, 512))[0].torch())


@pytest.mark.parametrize(
    "draw",
    [sr.rand_like, sr.vmap(sr.rand_like), sr.vmap(lambda row: row * sr.rand(row.shape[0], 2))],
    ids=["whole", "vmap", "constructor"],
)
def test_ragged_rows_are_independent(draw):
    u = draw(rows_of([3, 0, 3, 1] * 8000, 2)).values().torch().view(-1, 14)
    assert_uniform(u)
    assert_independent(u[:, :6], u[:, 6:12])
    assert_independent(u[:, 0:12:2], u[:, 1:12:2])


def test_rows_of_vmap_draw_their_own_numbers():
    shared = torch.ones(8)
    assert_uniform(sr.vmap(lambda row: sr.rand(()))(torch.ones(5000)).torch())
    kept = sr.vmap(lambda row, x: F.dropout(x), in_dims=(0, None))(torch.ones(5000), shared).torch()
    assert_shares(kept[:, 0] != 0, [0.5, 0.5])


def test_attention_drops_weights():
    attend = sr.vmap(lambda row, x: F.scaled_dot_product_attention(x, x, x, dropout_p=0.25), in_dims=(0, None))
    kept = attend(torch.ones(5000), torch.ones(3, 1)).torch() * 3 * 0.75
    assert_shares(kept.round(), [1 / 64, 9 / 64, 27 / 64, 27 / 64])


def test_gradients_draw_the_same_mask():
    x = torch.ones(1000)
    gradient, (_, y) = sr.grad_and_value(lambda x: ((y := sr.dropout(x)).sum(), y), has_aux=True)(x)
    assert gradient.tolist() == y.tolist()
    y, pull = sr.vjp(sr.dropout, x)
    assert pull(x)[0].tolist() == y.tolist() != sr.vjp(sr.dropout, x)[0].tolist()


def test_a_number_is_the_same_wherever_it_is_read():
    def twice(x):
        u = sr.rand_like(x)
        return u, u.sum(0), u.flip(1), u[u > 0.5], u.t()[[3, 1]]

    u, total, flipped, large, columns = (each.torch() for each in sr.jit(twice)(torch.ones(70, 37)))
    torch.testing.assert_close(total, u.sum(0))
    assert torch.equal(flipped, u.flip(1)) and torch.equal(large, u[u > 0.5]) and torch.equal(columns, u.t()[[3, 1]])


def test_a_seed_gives_the_same_numbers_on_any_threads_and_layout():
    def draw(x, thread_count):
        sr.set_num_threads(thread_count)
        sr.manual_seed(7)
        return sr.randn_like(x).torch()

    before = sr.get_num_threads()
    try:
        assert torch.equal(draw(torch.ones(600, 500), 1), draw(torch.ones(500, 600).T, 3))
    finally:
        sr.set_num_threads(before)


def test_only_calls_that_draw_use_up_seeds():
    kernel = sr.jit(lambda n: sr.rand(int(n)))
    first = [kernel(n).tolist() for n in (2, 3, 2)]
    sr.manual_seed(0)
    sr.ones(2).exp()
    assert [kernel(n).tolist() for n in (2, 3, 2)] == first
    assert first[0] != first[2]


def test_the_numbers_of_a_seed_are_pinned():
    """They are SplitMix64's, here in Python's integers."""

    def number_at(key, position):
        z = (key + position * 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    sr.manual_seed(42)
    key = number_at(number_at(42, 0), 1)
    assert sr.rand(5, 7).flatten().tolist() == [(number_at(key, at) >> 40) / 2**24 for at in range(35)]


def test_processes_and_forked_workers_differ(python):
    script = """
import os, sys, serrate as sr
if sys.argv[1:]:
    sr.manual_seed(5)
for worker in range(3):
    if os.fork() == 0:
        print(sr.randint(2**62, ()).item(), flush=True)
        os._exit(0)
    os.wait()
print(sr.randint(2**62, ()).item())
"""
    assert len({*python(script).split(), *python(script).split()}) == 8
    seeded = python(script, "seeded")
    assert len(set(seeded.split())) == 4
    assert python(script, "seeded") == seeded


@pytest.mark.parametrize(
    "expression, message",
    [
        ("rand(-1)", "negative dimension -1"),
        ("rand_like(x.long())", "not implemented for 'Long'"),
        ("randint(3, 3, (2,))", "from=3 >= to=3"),
        ("randint(300, (2,), dtype=torch.uint8)", "to - 1 is out of bounds"),
        ("bernoulli(x * 2)", "p_in >= 0 && p_in <= 1"),
        ("normal(x, -x)", "std >= 0.0"),
        ("multinomial(-x, 1)", "either `inf`, `nan` or element < 0"),
        ("multinomial(x * 0, 1)", "sum of probabilities <= 0"),
        ("multinomial(x, 3)", "samples without replacement"),
        ("multinomial(x, 0)", "n_sample <= 0"),
        ("vmap(rand_like, randomness='same')(x)", "draw the numbers outside"),
        ("F.dropout(x, 1.5)", "between 0 and 1"),
    ],
)
def test_refusals(expression, message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        sr.compile(f"def f(x): return {expression}")(torch.ones(2))
