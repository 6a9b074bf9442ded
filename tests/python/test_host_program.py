"""Inside a training job: data loaders, threads, Ctrl-C, a shared cache, and kernels that come and go."""

import gc
import os
import signal
import subprocess
import sys
import weakref

import numpy as np
import pytest

import serrate as sr


def test_data_loader_workers_fork_while_a_thread_compiles(python):
    script = """import itertools, threading, torch, serrate as sr
sr.set_num_threads(2)
x = sr.from_dlpack(torch.ones(4, 1 << 19))
inherited = sr.jit(lambda x: x.sum())
inherited(x)

def compile_for_ever():
    for number in itertools.count():
        sr.compile(f"def f(x): return x + {number}")(x[0, 0])

class Batches(torch.utils.data.Dataset):
    def __len__(self): return 4
    def __getitem__(self, at): return (inherited(x) + sr.jit(lambda x: x[at].amax() * at)(x)).torch()

threading.Thread(target=compile_for_ever, daemon=True).start()
loader = torch.utils.data.DataLoader(Batches(), 4, num_workers=2, multiprocessing_context="fork", timeout=300)
print([int(item) - (1 << 21) for batch in loader for item in batch])"""
    assert python(script, SERRATE_CACHE_DIR="") == "[0, 1, 2, 3]"


def test_the_interpreter_exits_under_daemon_threads(python):
    script = """import itertools, threading, serrate as sr
started = threading.Barrier(4)
def work(first):
    for number in itertools.count(first):
        sr.jit(lambda x: (x * number).softmax(1))(sr.nested_tensor([[1.0], []]))
        if number == first:
            started.wait()
for first in (100, 200, 300):
    threading.Thread(target=work, args=(first,), daemon=True).start()
started.wait()
print("done")"""
    assert python(script, SERRATE_CACHE_DIR="") == "done"


def test_processes_share_a_cache(tmp_path):
    script = """import serrate as sr
print(sum(sr.jit(lambda x: x * number)(sr.tensor(2)).item() for number in range(2, 12)), sr.cache_info().compiles)"""

    def start():
        environment = os.environ | {"SERRATE_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.Popen([sys.executable, "-c", script], env=environment, stdout=subprocess.PIPE, text=True)

    assert [process.communicate()[0].split()[0] for process in [start() for _ in range(4)]] == ["130"] * 4
    assert start().communicate()[0] == "130 0\n"
    assert [path.suffix for path in tmp_path.glob("cache/*/*")] == [".serrate"] * 10


@pytest.fixture
def interrupts():
    """A shell starts background jobs with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interrupts")
@pytest.mark.parametrize("wrap", [sr.jit, sr.vmap, lambda f: sr.jit(sr.vmap(sr.jit(f)))])
def test_ctrl_c_in_a_trace_changes_nothing(wrap):
    presses = [signal.SIGINT]

    def double_(x):
        x.mul_(2)
        while presses:
            signal.raise_signal(presses.pop())
        return x.sum(-1)

    x, kernel = sr.nested_tensor([[1, 2], [3]]), wrap(double_)
    with pytest.raises(KeyboardInterrupt):
        kernel(x)
    assert (x.tolist(), (x + 1).tolist()) == ([[1, 2], [3]], [[2, 3], [4]])
    assert kernel(x).tolist() == [6, 6]


def test_ctrl_c_at_any_moment_is_raised(python):
    """The timer stands in for a key, and lands in traces, compiles, calls and conversions."""
    script = """import itertools, random, signal, numpy, serrate as sr
signal.signal(signal.SIGALRM, signal.default_int_handler)
random.seed(1)
values = numpy.ones(5)
kept = sr.jit(sr.vmap(lambda row: row.sum()))
def work(number):
    x = sr.ragged(values, [0, 2, 5])
    assert sr.jit(lambda x: x[0, 0] + number % 8)(x).item() == 1 + number % 8
    assert kept(x).numpy().tolist() == [2, 3]
for press in range(300):
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 2e-3))
        for number in itertools.count():
            work(number)
            if signal.getitimer(signal.ITIMER_REAL)[0] == 0:
                work(number)
                raise AssertionError("it was swallowed")
    except KeyboardInterrupt:
        pass
work(0)
print(sr.func.vmap_increment_nesting(1))"""
    assert python(script) == "1"


def test_a_dropped_kernel_lets_go_of_what_it_captured():
    def make_and_call():
        table = np.ones(3)
        kernel = sr.jit(lambda x: x + table)
        assert kernel(sr.tensor([1.0])).tolist() == kernel(x=np.ones(1)).tolist() == [2, 2, 2]
        return weakref.ref(kernel), weakref.ref(table)

    references = make_and_call()
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_the_pool_gives_way_before_memory_runs_out(python):
    script = """import resource, serrate as sr
sr.set_num_threads(1)
spread = sr.jit(lambda x, y: x[:, None] + y)
def fill(mib):
    return spread(sr.tensor([1] * 1024 * mib, sr.int8), sr.tensor([1] * 1024, sr.int8))
fill(2), fill(100)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (80 << 20),) * 2)
print(fill(130).numel() >> 20)
try:
    fill(300)
except MemoryError:
    print(fill(2)[-1, -1].item())"""
    assert python(script).split() == ["130", "2"]
