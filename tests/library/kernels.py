"""Kernels for calls.c, which holds their ahead-of-time code against the JIT."""

import serrate as sr


def add(x, y):
    return x + y


def sums(x, y):
    return x.sum(0) + y.sum(0)


def subtract(x, y, *, dim):
    return (x - y).sum(dim)


def add_to(x, y, out):
    return sr.add(x, y, out=out)


def add_flipped_(x, y):
    return x.add_(y.flip(0))


def bump_then_read(x, y):
    x += 1
    return y * 2


def divide_(x, y):
    x //= y


def positives(x):
    kept = sr.masked_select(x, x > 0, dim=1)
    return kept, kept.sum(1)


def squeezed(x):
    return x.squeeze()


def masked(x, y):
    return x & y


def noisy(x):
    return sr.dropout(x) + sr.randn_like(x)


def pool(x, query):
    return (sr.softmax((x * query).sum(2, keepdim=True) / 64, 1) * x).sum(1)


def pool_backward(x, query, cotangent):
    return sr.vjp(pool, x, query)[1](cotangent)
