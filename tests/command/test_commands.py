"""The commands and their options, from kernel text to exit status."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

POOL = """
def attention_pool(x, q):
    score = (x * q[:, None]).sum(2, keepdim=True) / 8
    return (softmax(score, 1) * x).sum(1)
"""
POOL_SIGNATURE = "attention_pool(float32[b, *, 64], float32[b, 64])"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "give a command"),
        ("walk", "there is no command 'walk'"),
        ("info now", "'now' is not expected"),
        ("run", "either as a FILE or as -e"),
        ("run x=1", "either as a FILE or as -e"),
        ("run k.py -e x", "either as a FILE or as -e"),
        ("run -e", "-e needs a value"),
        ("run -e x -e y", "-e is given twice"),
        ("run -e x --kernel f", "cannot go with -e"),
        ("run -e x --fast", "no option --fast"),
        ("run -e x --thr 2", "write --thr in full, as --threads"),
        ("run -e x --stage asm", "no option --stage"),
        ("run -e x x=[1, 2]", "'2]' is not NAME=VALUE"),
        ("run -e x x:float=1", "'float' is not a dtype"),
        ("run -e x --threads 0", "--threads takes a number"),
        ("run -e x --threads two", "--threads takes a number"),
        ("run -e x --seed -1", "--seed takes a whole number"),
        ("run -e x --seed 18446744073709551616", "--seed takes a whole number"),
        ("run -e x --device gpu", "'gpu' is not a device"),
        ("run -e x -o out.csv", "should end in .json, .jsonl, .npy or .npz"),
        ("run -e x -o - --json", "cannot go with --json"),
        ("run -e x x:float32[*]=1", "the first dimension cannot be ragged"),
        ("run -e x x:float32[n,,*]=1", "write dimensions as in [n,*,64]"),
        ("run -e x x:float32[n=1", "write dimensions as in"),
        ("run -e x x:[-1]=1", "write dimensions as in"),
        ("run -e x x:[n]y=1", "write dimensions as in"),
        (f"run -e x x:[{'n,' * 17}]=1", "at most 16 dimensions"),
        ("run -e x --default-dtype int32", "--default-dtype takes float16"),
        ("run -e x,x x=[1] -o a.npy -o ./a.npy", "twice"),
        ("explain -e x -o a.npy", "no option -o"),
        ("explain -e x --stage ptx", "use one of graph, stages, lowered, rewrites, loops, plan, llvm, asm"),
        ("explain -e x x=1 --sig f(int)", "one or the other"),
    ],
)
def test_wrong_usage(serrate, line, message):
    assert message in serrate.refusal(*line.split(), status=2)


def test_help_lists_the_released_options(serrate):
    text = serrate.output("--help")
    released = "-e -o --args --default --device --freestanding --help --json --keep --kernel --name --nulls --output"
    released += " --rows --seconds --seed --sig --size --stage --target --threads --version"
    assert set(re.findall(r"(?<![\w-])--?[a-z]+", text)) == set(released.split())
    assert serrate.output("run", "-h") == serrate.output("help", "run") == text


def test_the_examples_in_help_run(serrate):
    Path("events.jsonl").write_text('{"pt": [30.0, 1.0]}\n{"pt": []}\n')
    examples = serrate.output("--help").split("Examples:\n")[1].split("\n\n")[0].splitlines()
    assert len(examples) == 4
    for example in examples:
        serrate.output(*shlex.split(example)[1:])
    assert np.load("counts.npy").tolist() == [1, 0]


def test_a_seed_repeats_random_numbers(serrate):
    def draw(*options):
        return serrate.output("run", "-e", "rand(4)", *options)

    assert draw("--seed", "1") == draw("--seed", "1")
    assert len({draw("--seed", "1"), draw("--seed", "2"), draw(), draw()}) == 4


def test_version_and_info(serrate, monkeypatch):
    monkeypatch.setenv("SERRATE_NUM_THREADS", "5")
    version = re.fullmatch(r"serrate (\d+\.\d+\.\d+)\n", serrate.output("--version"))[1]
    lines = serrate.output("info").splitlines()
    assert {f"version: {version}", "devices:", "  cpu", "threads: 5"} <= set(lines)
    assert any(line.startswith("  softmax(") for line in lines)


def test_info_shows_the_cache(serrate, monkeypatch, tmp_path):
    monkeypatch.setenv("SERRATE_CACHE_DIR", str(tmp_path / "cache"))
    serrate.output("run", "-e", "x + 1", "x=[1]")
    assert f"cache: {tmp_path}/cache (1 kernel, " in serrate.output("info")
    monkeypatch.setenv("SERRATE_CACHE_DIR", "")
    assert "cache: none" in serrate.output("info")


def test_kernel_files(serrate):
    text = "\ufeff# é\r\ndef first(x):\r\n\treturn x + 1\r\n\r\ndef last(x, k=3):\r\n\treturn x * k\r\n"
    Path("k.py").write_bytes(text.encode())
    assert serrate.results("k.py", "x=[2]", "--device", "cpu", "--threads", "3") == [("int64", [1], [6])]
    assert serrate.results("k=4", "k.py", "x=[2]") == [("int64", [1], [8])]
    assert serrate.results("k.py", "--kernel", "first", "x=[2]") == [("int64", [1], [3])]


def test_constants(serrate):
    Path("k.py").write_text(
        "def f(x, *, dim, keep, mode, to):\n    return div(x, 2, rounding_mode=mode).sum(dim, keep).to(to)"
    )
    results = serrate.results("k.py", "x=[[3, 5]]", "dim=1", "keep=True", 'mode="floor"', "to=int8")
    assert results == [("int8", [1, 1], [[3]])]


def test_tuples(serrate):
    Path("k.py").write_text("def f(x, *, dims):\n    return x.sum(dims)")
    assert serrate.results("k.py", "x=[[[1], [2]]]", "dims=(0, -2)") == [("int64", [1], [3])]
    assert serrate.results("k.py", "x=[[1, 2]]", "dims=(0,)") == [("int64", [2], [1, 2])]
    for text in ("(0 1)", "(0.5)", "(0", f"({2**63})"):
        assert "not a tuple of integers" in serrate.refusal("run", "k.py", "x=[1]", f"dims={text}")


def test_out_resizes_an_argument_but_not_its_file(serrate):
    np.save("out.npy", np.zeros((4, 4), np.float32))
    results = serrate.results("-e", "add(x, x, out=o)", "x=[1.0, 2.0]", "o=out.npy")
    assert results == [("float32", [2], [2, 4])]
    assert np.load("out.npy").shape == (4, 4)


@pytest.mark.parametrize(
    ("source", "arguments", "phrases"),
    [
        ("def f(x):\n    return x +* 2\n", ["x=[1]"], ["k.py:2:", "^"]),
        ("def f(x):\n    return sofmax(x, 0)\n", ["x=[1.0]"], ["k.py:2:12", "softmax"]),
        ("def f(x, y):\n    return x + y\n", ["x=[1]"], ["'y'"]),
        ("def f(x):\n    return x\n", ["x=[1]", "z=2"], ["'z'"]),
        ("def f(x):\n    return x\n", ["x=[1]", "--kernel", "g"], ["'g'"]),
        ("def f(x, y):\n    return x + y\n", ["x=[[1], [2, 3]]", "y=[[1], [2, 3, 4]]"], ["must match", "row 1"]),
    ],
)
def test_errors_in_kernels(serrate, source, arguments, phrases):
    Path("k.py").write_text(source)
    message = serrate.refusal("run", "k.py", *arguments)
    assert all(phrase in message for phrase in phrases), message


def test_unreadable_kernels(serrate):
    Path("binary.py").write_bytes(b"def f(x):\n    return x\0 + 1\n")
    assert "absent.py: cannot be read" in serrate.refusal("run", "absent.py")
    assert "binary.py: holds a zero byte" in serrate.refusal("run", "binary.py", "x=[1]")


def test_shapes_that_do_not_broadcast(serrate):
    np.savez("a.npz", a=np.ones((3, 5, 5)), b=np.ones((5, 5)), c=np.ones((3, 5)))
    message = serrate.refusal("run", "-e", "addcmul(a, b, c)", "a=a.npz#a", "b=a.npz#b", "c=a.npz#c")
    assert "The size of tensor a (5) must match the size of tensor b (3) at non-singleton dimension 1" in message


def test_the_demo_kernel(serrate):
    examples = serrate.root / "examples"
    arguments = [f"{field}={examples}/baskets.jsonl#{field}" for field in ("price", "rating")]
    spent, attended = serrate.results(examples / "shop.py", *arguments)
    weights = np.exp([4, 5, 2])
    assert spent == ("float32", [4], [19.75, 0, 80, 31.5])
    assert attended[2][:3] == pytest.approx([weights @ [4.5, 12, 3.25] / weights.sum(), 0, 80])


def test_every_stage_is_explained(serrate):
    Path("k.py").write_text(POOL)
    stages = ["graph", "stages", "lowered", "rewrites", "loops", "plan", "llvm", "asm"]
    texts = {stage: serrate.output("explain", "k.py", "--sig", POOL_SIGNATURE, "--stage", stage) for stage in stages}
    assert len(set(texts.values())) == len(stages)
    assert re.search(r"<\d+ x float>", texts["llvm"])


def test_signatures_name_the_kernel_and_its_arguments(serrate):
    Path("k.py").write_text("def first(x):\n    return x.sqrt()\ndef last(x):\n    return x + 1")
    assert "sqrt" in serrate.output("explain", "k.py", "--sig", "first(float32[n])", "--stage", "graph")
    assert "sqrt" not in serrate.output("explain", "k.py", "--sig", "(float32[n])", "--stage", "graph")
    assert "int8" in serrate.output("explain", "-e", "x + 1", "--sig", "(x=int8[b, *])", "--stage", "graph")


def test_explain_takes_arguments_and_runs_nothing(serrate):
    assert "int64" in serrate.output("explain", "-e", "x // y", "x=[1]", "y=[0]", "--stage", "graph")


@pytest.mark.parametrize(
    ("target", "instruction"), [("x86_64-linux-gnu:haswell", r"vmulps.*ymm"), ("aarch64-linux-gnu", r"fmul\s+v\d+\.4s")]
)
def test_the_listed_targets_get_vector_code(serrate, target, instruction):
    Path("k.py").write_text(POOL)
    assert target.split(":")[0] in serrate.output("info")
    text = serrate.output("explain", "k.py", "--sig", POOL_SIGNATURE, "--stage", "asm", "--target", target)
    assert re.search(instruction, text)
