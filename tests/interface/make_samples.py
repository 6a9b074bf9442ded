"""Keeps a sample of each format that this version stores, in samples/VERSION. Later versions must open them.

Run it once for each release: PYTHONPATH=build/python build/venv/bin/python tests/interface/make_samples.py
"""

import pickle
import shutil
import tempfile
from pathlib import Path

import serrate as sr
from built import COMMAND, ROOT, output_of

HERE = Path(__file__).parent
ROWS = [[1, 2], [], [3]]
RESULTS = ["-e", "x.bfloat16() / 2, x[:, :, None] * x[:, None, :], x.sum() > 0", f"x={ROWS}"]
BENCH = ["bench", "-e", "x.sum(1)", f"x={ROWS}", "--seconds", "0.001", "--json"]
KERNEL = "def f(x, by):\n    return (x // by).sum(1)\n"


def build_library(folder: Path) -> None:
    (folder / "f.py").write_text(KERNEL)
    options = ["--name", "kept", "--sig", "f(int64[n, *], int)", "--target", "x86_64-linux-gnu:x86-64"]
    output_of(COMMAND, "build", folder / "f.py", *options, "-o", folder)


def python_objects() -> dict[str, object]:
    x = sr.nested_tensor(ROWS)
    return {
        "pairs": x[:, :, None] * x[:, None, :],
        "result": x.sort(1),
        "constants": (sr.bfloat16, sr.jagged, x.device),
        "lod": sr.lod.create_lod_tensor([[1, 2], [3]], [[2, 1]]),
        "spec": sr.pytree.tree_flatten({"a": (1, [2])})[1],
        "text": sr.compile(KERNEL),
        "mapped": sr.jit(sr.vmap(sr.sum)),
    }


def main() -> None:
    samples = HERE / "samples" / sr.__version__
    samples.mkdir(parents=True)
    for name in ("results.json", "results.npz"):
        output_of(COMMAND, "run", *RESULTS, "-o", samples / name)
    (samples / "bench.json").write_text(output_of(COMMAND, *BENCH))
    (samples / "objects.pickle").write_bytes(pickle.dumps(python_objects(), 4))
    with tempfile.TemporaryDirectory() as name:
        library = Path(name)
        build_library(library)
        shutil.copy(library / "manifest.json", samples)
        sources = [HERE / "program.c", library / "src/kernels.c", *library.glob("objects/*.o")]
        flags = ["-r", "-Os", "-fPIC", f"-I{ROOT}/include", f"-I{library}/src"]
        output_of("x86_64-linux-gnu-gcc", *flags, *sources, "-o", samples / "program.x86_64.o")
        runtime = [path for path in sorted(library.glob("src/runtime/**/*.c")) if "selftest" not in path.parts]
        flags += ["-fvisibility=hidden", "-fno-asynchronous-unwind-tables"]
        output_of("x86_64-linux-gnu-gcc", *flags, *sources[1:], *runtime, "-o", samples / "library.x86_64.o")
        output_of("x86_64-linux-gnu-strip", "--strip-unneeded", samples / "library.x86_64.o")


if __name__ == "__main__":
    main()
