"""serrate bench, and the names that perf shows. Times are only checked for being consistent with each other."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

QUICK = "--seconds", "0.001"
ROWS = "-e", "x + 1", "--sig", "(x=int8[n, *])"


def figures(serrate, *words):
    return json.loads(serrate.output("bench", *words, *QUICK, "--json"))


def test_json_agrees_with_itself(serrate):
    report = figures(serrate, "-e", "(exp(x) * 2).sum(1)", "x=[[1.0, 2.0], [], [3.0]]", "--threads", "3")
    assert (report["serrate_bench"], report["threads"]) == (1, 3)
    total = report["compile"].pop("total")
    assert list(report["compile"]) == ["trace", "lower", "emit", "passes", "machine_code", "link"]
    assert sum(report["compile"].values()) == pytest.approx(total, 1e-4)
    for run, stages in ("fused", 1), ("one_thread", 1), ("op_by_op", 3):
        timing = report[run]
        assert 0 < timing["lowest"] <= timing["lower_quartile"] <= timing["median"] <= timing["upper_quartile"]
        assert timing["calls"] >= 5 and timing["stages"] == stages
    assert (report["bytes_read"], report["bytes_written"]) == (3 * 4 + 4 * 8, 3 * 4)
    assert report["bytes_per_second"] == pytest.approx(56 / report["fused"]["median"], 1e-4)
    streaming = report["streaming"]
    assert (streaming["reads"], streaming["writes"]) == (3, 1)
    assert streaming["share"] == pytest.approx(report["bytes_per_second"] / streaming["bytes_per_second"], 1e-4)


@pytest.mark.parametrize(
    ("expression", "signature", "read", "written"),
    [
        ("a + b * s", "(a=float32[n, 3], b=float16[3], s=float)", 120 + 6, 120),
        ("add(a, 1, out=b)", "(a=float32[n], b=float32[n])", 40, 40),
        ("a.mul_(2)", "(a=float64[n])", 80, 80),
        ("a * b", "(a=int8[n, *], b=int8[n, *])", 2 * 40 + 88, 40),
        ("a[:, 1:]", "(a=int8[n, *])", 40 + 88, 30 + 88),
        ("lengths(a, 1)", "(a=float32[n, *])", 88, 80),
        ("t[i].sum(1) // i.amax(1)", "(i=int32[n, *], t=float32[3])", 160 + 88 + 12, 40),
        ("a.sum(2)", "(a=bool[n, *, *])", 160 + 88 + 328, 320),
    ],
)
def test_bytes_moved(serrate, expression, signature, read, written):
    report = figures(serrate, "-e", expression, "--sig", signature, "--size", "n=10", "--rows", "equal:4")
    assert (report["bytes_read"], report["bytes_written"]) == (read, written)


@pytest.mark.parametrize(
    ("expression", "signature", "flops", "dtype"),
    [
        ("a @ b", "(a=float16[n, 3], b=float16[3, 5])", 2 * 10 * 3 * 5, "float32"),
        ("a @ a.mT", "(a=float64[n, *, 3])", 2 * 10 * 4 * 4 * 3, "float64"),
        ("exp(a[:, 1:]).sum(1) * s", "(a=float32[n, *], s=float)", 30 * (13 + 1) + 10, "float32"),
        ("masked_select(a, positions(a, 1) > 2, dim=1) * 2", "(a=float32[n, *])", 10, "float32"),
        ("(a.exp(), a[2].mul_(2))[1].numel()", "(a=float32[n, 3])", 3, "float32"),
        ("a * 2", "(a=int32[n])", 0, None),
    ],
)
def test_arithmetic(serrate, expression, signature, flops, dtype):
    report = figures(serrate, "-e", expression, "--sig", signature, "--size", "n=10", "--rows", "equal:4")
    assert report["flops"] == flops
    assert report["flops_per_second"] == pytest.approx(flops / report["fused"]["median"], 1e-4)
    peak = report["peak"]
    assert (peak and peak["dtype"]) == dtype
    if peak:
        assert peak["share"] == pytest.approx(report["flops_per_second"] / peak["flops_per_second"], 1e-4)
    assert report["bound"] == ("arithmetic" if peak and peak["share"] > report["streaming"]["share"] else "memory")


@pytest.mark.parametrize("rows", ["equal:0.5", "uniform:3", "poisson:3", "poisson:100", "skewed:20", "huge:10"])
def test_rows_have_their_mean_length(serrate, rows):
    report = figures(serrate, *ROWS, "--size", "n=20000", "--rows", rows)
    assert report["bytes_written"] / 20000 == pytest.approx(float(rows.partition(":")[2]), 0.07)


def test_table_for_a_def_and_no_rows(serrate):
    Path("k.py").write_text("def first(x): return x.exp() + 1\ndef last(x, y): return x + y\n")
    table = serrate.output("bench", "k.py", "--sig", "first(float32[n, *])", "--size", "n=0", "--threads", "1", *QUICK)
    for phrase in (
        "LLVM's passes",
        "1 thread ",
        "op by op",
        "2 stages",
        "8 B read, 0 B written",
        "GB/s",
        "0 FLOP",
        "bound by",
    ):
        assert phrase in table
    assert "nan" not in table and "inf" not in table


def test_op_by_op_may_fail_alone(serrate):
    report = figures(serrate, "-e", "(6 // x)[1:]", "x=[0, 1, 2]")
    assert report["fused"] and report["op_by_op"] is None


def test_progress_is_for_terminals(serrate):
    screen, terminal = pty.openpty()
    words = [serrate.path, "bench", "-e", "x + 1", "x=[1]", "--json", *QUICK]
    assert json.loads(subprocess.check_output(words, stderr=terminal))
    os.close(terminal)
    shown = os.read(screen, 4096)
    os.close(screen)
    assert shown.startswith(b"\r\033[K  0% compiling")


@pytest.mark.parametrize(
    ("words", "status", "phrase"),
    [
        (ROWS, 1, "size 'n' needs a value"),
        ((*ROWS, "--size", "n=1", "--size", "m=1"), 1, "no size named 'm'"),
        ((*ROWS, "--size", "n=1", "--size", "n=2"), 1, "'n' is given twice"),
        ((*ROWS, "--size", "n=99999999999999999999"), 1, "half of the memory"),
        ((*ROWS, "--size", "n=100000", "--rows", "equal:1e9"), 1, "half of the memory"),
        *(((*ROWS, "--size", size), 2, "--size takes") for size in ("n", "n=", "=1", "n=-1", "n=1e6")),
        *(
            ((*ROWS, "--size", "n=1", "--rows", rows), 1, "no distribution")
            for rows in ("poisson", "poisson:", "pois:3", "equal:-1", "equal:nan", "equal:3x", "equal:1e30")
        ),
        (("-e", "x", "--sig", "(x={int8,int16}[3])"), 1, "one dtype for each"),
        (("-e", "x", "x=[1]", "--rows", "equal:1"), 2, "need one"),
        (("-e", "x", "x=[1]", "--seconds", "0"), 2, "positive number"),
        (("-e", "x", "x=[1]", "--seconds", "inf"), 1, "at most 3600 seconds"),
        (("-e", "x + y", "x=[1, 2]", "y=[1, 2, 3]"), 1, "must match the size"),
        (("-e", "x[i]", "x=[1]", "i=[4]"), 1, "out of"),
    ],
)
def test_refusals(serrate, words, status, phrase):
    assert phrase in serrate.refusal("bench", *words, status=status)


@pytest.mark.parametrize("setting", ["", "1"])
def test_perf_map_only_when_asked_for(serrate, setting):
    Path("k.py").write_text("def doubled(x): return x * 2\n")
    environment = os.environ | {"SERRATE_PERF_MAP": setting}
    for _ in "compiled", "loaded from the cache":
        process = subprocess.Popen([serrate.path, "run", "k.py", "x=[1]"], env=environment, stdout=subprocess.DEVNULL)
        assert process.wait() == 0
        path = Path(f"/tmp/perf-{process.pid}.map")
        assert path.exists() == bool(setting)
        if setting:
            lines = [line.split() for line in path.read_text().splitlines()]
            path.unlink()
            assert any(name.endswith("_stage0_rows") for _, _, name in lines)
            for address, size, name in lines:
                assert int(address, 16) > 0 and int(size, 16) > 0 and name.startswith("doubled:")
