"""Gradients of random programs over ragged tensors, against finite differences.

A step is a statement over x and y, of shape [rows, *, 2] with the same lengths, and a table w of shape [3, 2].
SERRATE_TEST_SAMPLES=500 tries more programs.
"""

import os
import random
import re

import numpy as np
import pytest

import serrate as sr
from matching import SAMPLES

STEP_LINES = """
x = sin(x) * y; x = tanh(x + w[K]); x = x / (1 + y * y); x = where(x > y, x, 2 * y); x = gelu(x) - logsigmoid(y)
x = maximum(x, y) + x.abs(); x, y = y, x; y = x.clone(); x = x - x.mean(1, keepdim=True); x = softmax(x, 1) * y
x = x * y.sum(2, keepdim=True); x = x + tanh(y.amax(1, keepdim=True)); x = x * tanh(y.sum())
x = x + y.amin(2)[..., None]; x = x * cos(y).prod(1, keepdim=True); x = layer_norm(x + y.flip(2), (2,), w[0], w[1], 1.0)
x = x + y.var(1, False, True); x = x.cumsum(1); x = cos(x).cumprod(1); x = x.cummax(1).values; x = x.logcumsumexp(1)
x = x.flip(1); x = x.flip(2); x = linear_scan(tanh(y), x, 1, K == 1); x = x.sort(1).values; x = x.roll(K, 1)
x = x @ w[:2]; x = (x @ w.T) @ w; x, y = x[:, K:], y[:, K:]; x, y = x[:, :-1], y[:, 1:]; x, y = x[:, K::2], y[:, K::2]
x, y = x[1:], y[1:]; x, y = x.flip(0), y.flip(0); x, y = x[::2], y[::2]; x, y = x.topk(2, 1).values, y[:, :2]
x = x * x[:, :, K % 2, None]; x, y = cat([x, y], 1), cat([y, x], 1); x, y = cat([x, y]), cat([y, x])
x, y = x.repeat(1, 2, 1), y.repeat_interleave(2, 1); x, y = [masked_select(z, y[..., 0] > 0.1, dim=1) for z in (x, y)]
x, y = [z[lengths(z, 1) != K] for z in (x, y)]; x, y = [pad(z, (0, 0, K, 1), value=0.3) for z in (x, y)]
x, y = [z.unfold(1, 2, K + 1).sum(3) for z in (x, y)]; x, y = combinations(x[:, :4], dim=1).unbind(2)
x = x + select(y, 1, K, default=0.4)[:, None]; x = gather(x, 1, (y > 0.1) * 2 + K - 1, default=0.5)
x = x * w[(y[..., 0] > 0.1) + K % 2]; x = x.scatter_add(1, (y > 0.1) * (lengths(x, 1) - 1)[:, None, None], y)
x = x + tanh(x[:, :, None] - y[:, None]).mean(2); x = scaled_dot_product_attention(x, y, x, is_causal=K == 1)
x = x * tanh(x.flatten(1).cumsum(1).sum(1))[:, None, None]; x = ragged(x.values().cumsum(0), lengths=lengths(x, 1))
x = from_padded(to_padded_tensor(x, 0.0).cumsum(0), lengths(x, 1)); x = vmap(lambda a, b: a * b.sum(0))(x, y)
x = grad(lambda z: (sin(z) * y).cumsum(1).square().sum())(x) / 9; x = x * 1 | x[:, K:] *= 2
x = x * 1 | x[..., 0] = y[..., 1]; x = x * 1 | x[1:].add_(y[1:]); x = x * 1 | x[y > 0.1] = 0.7
x = x * 1 | v = x[:, 1:] | x.mul_(y) | x, y = v, y[:, 1:]; x = x * 1 | x[y > 0.1] += y[y > 0.1]
"""
STEPS = re.split(r"; |\n", STEP_LINES.strip())
EVERY = int(os.environ.get("SERRATE_TEST_EVERY", "1"))


def random_program(seed):
    draw = random.Random(seed)
    chosen = [STEPS[(2 * seed + at) % len(STEPS)] for at in range(2)] + draw.choices(STEPS, k=2)
    draw.shuffle(chosen)
    body = "".join(
        f"    {line}\n" for step in chosen for line in step.replace("K", str(draw.randrange(3))).split(" | ")
    )
    return f"""def loss(x, y, w):
{body}    return (sin(x) * cos(y + positions(x, 1)[..., None])).sum()
def f(x, y, w): return grad_and_value(loss, (0, 1, 2))(x, y, w)"""


@pytest.mark.parametrize("seed", range(0, max(SAMPLES, len(STEPS) // 2 + 1), EVERY))
def test_random_program(seed):
    random_numbers = np.random.default_rng(seed)
    lengths = random_numbers.permutation([0, 0, 1, 2, 3, 5, 18])
    kernel = sr.compile(random_program(seed))

    def run(x, y, w):
        return kernel(sr.ragged(x, lengths=lengths), sr.ragged(y, lengths=lengths), w)

    point = [random_numbers.normal(size=(rows, 2)) for rows in (sum(lengths), sum(lengths), 3)]
    gradients = run(*point)[0]
    assert [len(row) for row in gradients[0].tolist()] == list(lengths)
    for at, gradient in enumerate(gradients):
        direction = random_numbers.normal(size=point[at].shape)
        moved = [[x + sign * 1e-6 * direction if i == at else x for i, x in enumerate(point)] for sign in (1, -1)]
        ahead, behind = (run(*each)[1].item() for each in moved)
        slope = ((gradient.values() if gradient.is_nested else gradient).numpy() * direction).sum()
        assert slope == pytest.approx((ahead - behind) / 2e-6, rel=1e-4, abs=1e-5), random_program(seed)
