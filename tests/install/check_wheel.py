"""Installs the package as a wheel and from git, each in a new environment outside the source tree, and uses it there.

`./dev wheel` runs this in an environment that has PyTorch, JAX and Numba. The install from git is of the last commit.
"""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
C_LIBRARY = re.compile(r"(ld-linux.*|lib(c|m|dl|pthread|rt|gcc_s))\.so.*")

# For each file of the wheel that is or holds someone else's code, how the folders of their licences start.
BUNDLED = {
    "libserrate": ["llvm", "zlib", "zstd", "libstdc++", "xxhash"],
    "libbz2": ["bzip2"],
    "libcrypto": ["openssl"],
    "libjson-c": ["json-c"],
    "libz": ["libzlib"],
    "libzstd": ["zstd"],
}

NEIGHBOURS = {
    "torch": "import torch; assert torch.ones(99999).exp().log().sum().round() == 99999",
    "JAX": "import jax; assert jax.jit(lambda x: (x * 2).sum())(jax.numpy.ones(3)) == 6",
    "Numba": "import numba; assert numba.njit(lambda x: x * 2)(3) == 6",
}

# It must compile, and link to the C library's `tan`.
COMPILE = "import serrate as sr; assert sr.jit(lambda x: (x * {0}).tan().sum())(sr.tensor([0.0] * 99)).item() == 0"
LIST_LIBRARIES = "print(*{line.split()[-1] for line in open('/proc/self/maps') if '.so' in line})"


def run(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def require(holds: object, claim: str) -> None:
    print(f"{'ok' if holds else 'FAILED':8}{claim}", flush=True)
    if not holds:
        sys.exit(1)


def check_licences(wheel: Path) -> None:
    names = zipfile.ZipFile(wheel).namelist()
    licences = [name.partition("/licenses/")[2] for name in names if ".dist-info/licenses/" in name]
    libraries = [Path(name).name.partition(".so")[0] for name in names if re.search(r"/lib[^/]*\.so", name)]
    for owner in sorted({"LICENSE"}.union(*(BUNDLED.get(library, [library]) for library in libraries))):
        require(any(licence.startswith(owner) for licence in licences), f"it has the licence {owner}")


def install(source: str | Path, environment: Path) -> Path:
    run(sys.executable, "-m", "venv", environment)
    run(environment / "bin/pip", "install", "--quiet", source)
    return environment / "bin"


def check_use(programs: Path) -> None:
    example = re.search(r"```python\n(.*?)```\n\n```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    require(example and run(programs / "python", "-c", example[1]) == example[2], "it runs the README's example")

    run(programs / "serrate", "run", "-e", "x.sum(1)", "x=[[1, 2], [4]]", "-o", "sums.npz")
    require("[3, 4]" in run(programs / "serrate", "run", "-e", "x", "x=sums.npz"), "it has the command")

    before = run(programs / "python", "-c", LIST_LIBRARIES).split()
    loaded = set(run(programs / "python", "-c", f"{COMPILE.format(2)}; {LIST_LIBRARIES}").split()) - set(before)
    loaded |= set(re.findall(r"=> (\S+)", run("ldd", next(programs.parent.rglob("serrate/bin/serrate")))))
    foreign = [path for path in loaded if not C_LIBRARY.fullmatch(Path(path).name) and "/serrate/" not in path]
    foreign = [path for path in foreign if not path.startswith(sysconfig.get_path("stdlib"))]
    require(not foreign, f"it needs only the C library {foreign or ''}")


def check_neighbours(programs: Path) -> None:
    borrow = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    for name, use in NEIGHBOURS.items():
        for order, steps in ("before", [COMPILE.format(2), use]), ("after", [use]):
            script = "; ".join([borrow, *steps, COMPILE.format(3), use, "print(sr.cache_info().compiles)"])
            require(int(run(programs / "python", "-c", script)) == len(steps), f"it works imported {order} {name}")


def main() -> None:
    os.environ.pop("PYTHONPATH", None)
    os.environ["SERRATE_CACHE_DIR"] = ""
    with tempfile.TemporaryDirectory() as name:
        os.chdir(name)
        scratch = Path.cwd()
        print("Building a wheel", flush=True)
        subprocess.run([ROOT / "tools/wheel/make.sh"], cwd=ROOT, check=True)
        (wheel,) = ROOT.glob("build/wheel/*manylinux_2_28*.whl")
        print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.0f} MB")
        check_licences(wheel)
        programs = install(wheel, scratch / "from_wheel")
        check_use(programs)
        check_neighbours(programs)
        print("Installing from git", flush=True)
        check_use(install(f"git+{ROOT.as_uri()}", scratch / "from_git"))


if __name__ == "__main__":
    main()
