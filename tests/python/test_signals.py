"""Signals during a long call or compile. A timer stands in for Ctrl-C, and the endless kernels would take hours."""

import signal

import numpy as np
import pytest

import serrate as sr


@pytest.fixture
def on_timer():
    """Calls a handler after every 20 ms of CPU time."""
    before = signal.getsignal(signal.SIGPROF)

    def start(handler, again=0.02):
        signal.signal(signal.SIGPROF, handler)
        signal.setitimer(signal.ITIMER_PROF, 0.02, again)

    yield start
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, before)


def ones(count):
    return np.broadcast_to(np.float64(1), count)


@pytest.mark.parametrize("formula", [lambda x: x.exp().log().sum(), lambda x: x.cumprod(0).sum()])
def test_ctrl_c_stops_a_call_and_changes_nothing(on_timer, formula):
    kernel, total = sr.jit(lambda x, total: total.add_(formula(x))), np.zeros(())
    kernel(ones(3), total)
    on_timer(signal.default_int_handler, again=0)
    with pytest.raises(KeyboardInterrupt):
        kernel(ones(2**48), total)
    assert total == 3
    kernel(ones(4), total)
    assert total == 7


@pytest.mark.parametrize("source", ["scaled_dot_product_attention(q, k, k)", "(q @ k.mT).amax(1)"])
def test_ctrl_c_stops_tiles(on_timer, source):
    kernel, q = sr.compile(f"def f(q, k): return {source}"), np.ones((999, 64))
    kernel(q, np.broadcast_to(q[0], (999, 64)))
    on_timer(signal.default_int_handler, again=0)
    with pytest.raises(KeyboardInterrupt):
        kernel(q, np.broadcast_to(q[0], (2**40, 64)))


def test_ctrl_c_stops_a_compile(on_timer):
    def chain(x, *, count):
        for _ in range(count):
            x = x.softmax(1)
        if count > 1:
            on_timer(signal.default_int_handler, again=0)
        return x

    x, before = sr.nested_tensor([[1.0, 1.0], [2.0]]), sr.cache_info().compiles
    kernel = sr.jit(chain)
    with pytest.raises(KeyboardInterrupt):
        kernel(x, count=1000)
    assert sr.cache_info().compiles == before
    assert kernel(x, count=1).tolist() == [[0.5, 0.5], [1]]


def test_a_handler_that_returns_lets_the_call_go_on(on_timer):
    """It may use the very kernel that it interrupts."""
    kernel, answers, is_busy = sr.jit(lambda x: x.cumprod(0).sum()), [], []

    def handle(*_):
        if not is_busy:
            is_busy.append(True)
            answers.append(kernel(ones(5)).item())
            is_busy.clear()

    kernel(ones(5))
    on_timer(handle)
    count, answers_during_call = 2**24, 0
    while answers_during_call < 4:  # Python itself would run it just once, after the call
        answers.clear()
        assert kernel(ones(count)).item() == count
        answers_during_call, count = len(answers), 2 * count
        assert count < 2**34
    assert set(answers) == {5}
