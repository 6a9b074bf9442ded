"""The code that splits a huge row is compiled when a call first has one."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import serrate as sr

LAYERS = """
def f(x):
    for _ in range(5):
        x = x.flip(0) * 2 - x.amax(1, keepdim=True).flip(0)
    return x
"""


def test_small_threads_that_meet_a_huge_row_at_once():
    kernel = sr.compile(LAYERS)
    x = np.random.default_rng(0).integers(0, 9, (2, 1 << 20))
    kernel(x[:, :300].copy())
    usual_stack_bytes = threading.stack_size(128 << 10)  # musl's, and less than a first call needs
    try:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(kernel, [x] * 4))
    finally:
        threading.stack_size(usual_stack_bytes)
    for _ in range(5):
        x = x[::-1] * 2 - x.max(1, keepdims=True)[::-1]
    assert all(np.array_equal(result, x) for result in results)


SCRIPT = """
from pathlib import Path
import numpy as np
import serrate as sr

kernel = sr.compile("def f(x): return x.sum(1)")
entries = []
for length in 300, 1 << 22, 1 << 23:
    assert kernel(np.ones((2, length), np.int8)).tolist() == [length] * 2
    entries.append(len(list(Path("cache").rglob("*.serrate"))))
print([count - entries[0] for count in entries])
"""


def test_it_is_compiled_once_and_kept_on_disk(python, tmp_path):
    assert python(SCRIPT, SERRATE_CACHE_DIR=str(tmp_path / "cache")) == "[0, 1, 1]"
    stored = {path: path.stat().st_ino for path in tmp_path.rglob("*.serrate")}
    assert python(SCRIPT, SERRATE_CACHE_DIR=str(tmp_path / "cache")) == "[0, 0, 0]"
    assert {path: path.stat().st_ino for path in tmp_path.rglob("*.serrate")} == stored
