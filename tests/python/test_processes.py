"""What crosses a process's edge: pickles, Dask, and imports."""

import ast
import base64
import doctest
import pickle
import runpy
from pathlib import Path

import cloudpickle
import pyarrow.parquet as pq
import pytest

import serrate as sr

ROOT = Path(__file__).parents[2]
ROWS = [[1, 2], [], [3]]


@sr.jit
def decorated(x):
    return x.sum(1)


@sr.vmap
def mapped(row):
    return row.sum()


def plain(x):
    return x.sum()


@pytest.mark.parametrize("dumps", [pickle.dumps, lambda value: pickle.dumps(value, 2), cloudpickle.dumps])
@pytest.mark.parametrize(
    "kernel",
    [
        decorated,
        mapped,
        sr.vmap(plain),
        sr.jit(sr.vmap(plain)),
        sr.vmap(sr.sum),
        sr.compile("def f(x): return x.sum(1)"),
    ],
)
def test_kernels_pickle(dumps, kernel):
    x = sr.nested_tensor(ROWS)
    assert kernel(x).tolist() == pickle.loads(dumps(kernel))(x).tolist() == [3, 0, 3]


def test_a_closure_compiles_afresh_in_another_process(python, tmp_path):
    scale = sr.tensor(2)
    kernel = sr.jit(lambda x: (x * scale).max(1))
    x = sr.nested_tensor([[1, 2], [3]])
    (tmp_path / "job").write_bytes(cloudpickle.dumps((kernel, x, kernel(x))))
    script = """import os, pickle
os.environ["SERRATE_CACHE_DIR"] = os.path.abspath("cache")
import serrate as sr
kernel, x, best = pickle.load(open("job", "rb"))
print(kernel(x).values.tolist(), best.values.tolist(), sr.cache_info().compiles)"""
    assert python(script) == "[4, 6] [4, 6] 1"


def test_a_scripts_kernels_pickle_by_name_or_with_their_code(python):
    writer = """import cloudpickle, pickle, serrate as sr
@sr.jit
def double(x): return x * 2
@sr.vmap
def total(row): return row.sum()
for protocol in (2, 5):
    print(*(kernel(sr.tensor([1])).item() for kernel in pickle.loads(pickle.dumps((double, total), protocol))))
cloudpickle.dump((double, total), open("job", "wb"))"""
    assert python(writer).split() == ["2", "1", "2", "1"]
    assert (
        python("import pickle, numpy\nprint(*(f(numpy.ones(1)).item() for f in pickle.load(open('job', 'rb'))))")
        == "2.0 1.0"
    )


def test_pickles_of_format_1_still_load():
    stored = base64.b64decode(
        "gASVoAAAAAAAAACMEXNlcnJhdGUuX3BpY2tsaW5nlIwLbG9hZF90ZW5zb3KUk5QoSwGMBGludDiUSwJOToeUQxgAAAAAAAAAAAAA"
        "AAAAAAAAAQAAAAAAAACUSwBOh5RDEAAAAAAAAAAAAgAAAAAAAACUSwFoAihLAYwFaW50NjSUSwKFlClDEAMAAAAAAAAAAgAAAAAA"
        "AACUdJRSlIeUhpRDAgEClHSUUpQu"
    )
    assert [part.shape for part in pickle.loads(stored).unbind()] == [(0, 3), (1, 2)]
    assert pickle.loads(stored).tolist() == [[], [[1, 2]]]


def test_unusable_pickles_are_refused():
    load, (version, *fields, values) = sr.tensor([1, 2]).__reduce__()
    with pytest.raises(ValueError, match="upgrade"):
        load(version + 1, *fields, values)
    with pytest.raises(ValueError, match="bytes"):
        load(version, *fields, values[1:])


def test_the_dask_example(python, tmp_path):
    example = ROOT / "examples/dask_parquet.py"
    runpy.run_path(example)["write_data_set"](tmp_path / "data")
    baskets = pq.read_table(tmp_path / "data")["prices"].to_pylist()
    total = sum(price for basket in baskets for price in basket if price > 50)
    assert python(example.read_text()) == f"{len(baskets)} shoppers spent {total:.2f} on items above 50"


def test_nothing_optional_is_imported(python):
    script = """import sys, serrate as sr
x = sr.jit(lambda x: x * 2)(sr.nested_tensor([[1.0], []]))
repr(x), x.tolist(), sr.lod.create_random_int_lodtensor([[1]], [1], "cpu", 0, 1)
print(sorted({"numpy", "torch", "pyarrow", "awkward", "dask"} & set(sys.modules)))"""
    assert python(script) == "[]"


def test_borrowed_memory_may_outlive_the_interpreter(python):
    script = """import numpy, pyarrow, serrate as sr
kept = sr.from_dlpack(numpy.ones(3)).arrow(), sr.from_arrow(pyarrow.array([1])).numpy()
numpy.kept = pyarrow.kept = kept
print("done")"""
    assert python(script) == "done"


def test_the_stubs_name_only_what_exists():
    stubs = ast.parse((Path(sr.__file__).parent / "_library.pyi").read_text())
    for owner, body in [(sr, stubs.body), (sr.Tensor, stubs.body[-1].body)]:
        names = [node.name for node in body if isinstance(node, ast.FunctionDef)]
        assert "softmax" in names
        assert all(callable(getattr(owner, name)) for name in names)
    assert "dim" in sr.softmax.__doc__


def test_the_packages_own_example():
    assert doctest.testmod(sr) == (0, 3)
