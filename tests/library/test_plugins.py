"""The example of a vendor's device, built against an installed Serrate; and plug-ins that are wrong."""

import json
import random
import re
import shutil
import sys

import pytest

from conftest import COMMAND, NATIVE, ROOT, build, check_conformance, is_full_run, run

PLUGIN = ROOT / "examples/plugin"

# It registers the driver by a call, and its first library is one for the CPU.
PROGRAM = """
#include <on_cpu.h>
#include <on_toy.h>
#include <serrate/plugin.h>
#include <stdio.h>

int main(void) {
    serrate_layout layout = {sizeof layout, SERRATE_FLOAT32, 1, (int64_t[]){2}, .data = (float[]){3, 4}};
    serrate_tensor *x, *there, *result, *back;
    serrate_error err;
    if (serrate_tensor_wrap(&layout, NULL, NULL, &x, &err) ||
        on_cpu_f((serrate_value[]){serrate_tensor_value(x)}, 1, &x, 1, NULL, &err))
        return puts(err.message), 1;
    serrate_tensor_to(x, "cuda:99", &there, &err);
    puts(err.message);
#ifdef USES_TOY
    const serrate_driver *driver = serrate_plugin_driver();
    if (serrate_driver_register(driver, &err) || serrate_driver_register(driver, &err) ||
        serrate_tensor_to(x, "toy", &there, &err) ||
        on_toy_f((serrate_value[]){serrate_tensor_value(there)}, 1, &result, 1, NULL, &err) ||
        serrate_tensor_to(result, "cpu", &back, &err))
        return puts(err.message), 1;
    serrate_tensor_layout(back, &layout);
    printf("%g %g\\n", ((float *)layout.data)[0], ((float *)layout.data)[1]);
#endif
}
"""


@pytest.fixture(scope="module")
def toy_folder(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    source = shutil.copytree(PLUGIN, folder / "source")
    NATIVE.compile(source, folder, f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror")
    return folder


@pytest.fixture
def toy(toy_folder, monkeypatch):
    monkeypatch.setenv("SERRATE_PLUGINS", str(toy_folder / "libtoy.so"))
    if shutil.which("tcc"):
        monkeypatch.setenv("TOY_CC", "tcc")


def needs_clang(device):
    if device == "toy:1" and not shutil.which("clang-22"):
        pytest.skip("there is no clang-22")


@pytest.mark.parametrize(("device", "full_step", "step"), [("toy:0", 1, 47), ("toy:1", 7, 149)])
def test_conformance(toy, prefix, device, full_step, step):
    needs_clang(device)
    every = full_step if is_full_run() else step
    output = run(prefix / "bin/serrate-conformance", "--device", device, "--every", str(every))
    assert int(re.fullmatch(r"(\d+) passed, 0 failed\n", output)[1]) >= 2500 / every


@pytest.mark.skipif(not is_full_run(), reason="the program with two libraries is the sample")
@pytest.mark.parametrize(("target", "device"), [("plugin-c", "toy:0"), ("plugin-llvm", "toy:1")])
def test_conformance_through_a_library(toy, target, device):
    needs_clang(device)
    check_conformance(target, "cc", "--cflags=-O0", "--device", device)


@pytest.mark.parametrize("device", ["toy:0", "toy:1"])
@pytest.mark.parametrize(
    "source",
    [
        "x.sort(1), x.cumsum(1), masked_select(x, x % 3 == 0, dim=1).sum(1), bincount(x.values() % 7)",
        "x[:, 1:], masked_select(x, x % 3 == 0, dim=1)",
        "1000 // (x.argsort(1) - 2000)",
    ],
)
def test_rows_that_outgrow_their_scratch(toy, tmp_path, device, source):
    needs_clang(device)
    dice = random.Random(0)
    rows = [[dice.randrange(10**6) for _ in range(length)] for length in (3, 0, 100, 5, 3000, 1, 700, 9000, 2)]
    (tmp_path / "x.json").write_text(json.dumps(rows))
    words = [COMMAND, "run", "-e", source, f"x={tmp_path / 'x.json'}", "--json"]
    status = int("//" in source)
    assert run(*words, "--device", device, status=status) == run(*words, status=status)


def test_python_and_the_command_list_it(toy, monkeypatch):
    assert "  toy:0: Toy accelerator (plugin-c)\n  toy:1: Toy accelerator (plugin-llvm)\n" in run(COMMAND, "info")
    assert "toy:0" in run(COMMAND, "bench", "-e", "x + 1", "x=[1, 2]", "--device", "toy", "--json")
    monkeypatch.setenv("PYTHONPATH", str(COMMAND.parent / "python"))
    script = "import serrate as sr; print(sr.tensor([[1, 2], [4]], device='toy').sum(1))"
    assert run(sys.executable, "-c", script) == "Tensor([3, 4], shape=(2,), dtype=int64, device='toy:0')\n"


def test_only_a_library_for_a_device_has_drivers(toy_folder, tmp_path):
    (tmp_path / "k.py").write_text("def f(x):\n    return x * 2\n")
    (tmp_path / "main.c").write_text(PROGRAM)
    for name, target in ("on_cpu", "host"), ("on_toy", "plugin-c"):
        build(tmp_path / "k.py", name, tmp_path / name, "--sig", "f(float32[n])", "--target", target)
        NATIVE.compile(tmp_path / name, tmp_path / name / "build", "-DCMAKE_BUILD_TYPE=None")
    link = ["cc", "main.c", "-Ion_cpu/include", "-Ion_toy/include", "on_cpu/build/libon_cpu.a"]

    run(*link, "-lm", "-o", "alone", cwd=tmp_path)
    assert not re.search(rb"libcuda|libOpenCL|SERRATE_PLUGINS", (tmp_path / "alone").read_bytes())
    assert "a library for the CPU has no drivers" in run(tmp_path / "alone")

    driver = [PLUGIN / "driver.c", "-D_GNU_SOURCE", f'-DTOY_FIRMWARE="{toy_folder / "toy_firmware"}"']
    run(*link, "-DUSES_TOY", *driver, "on_toy/build/libon_toy.a", "-lm", "-o", "both", cwd=tmp_path)
    assert run(tmp_path / "both") == "there is no device 'cuda:99': devices are numbered below 32\n12 16\n"


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("= SERRATE_DRIVER_VERSION", "= 2", "built for version 2 of the driver table, but this Serrate has version 1"),
        ("*serrate_plugin_driver", "*misspelt", "it does not export the symbol serrate_plugin_driver"),
        ("return &driver", "return NULL", "its serrate_plugin_driver() gave NULL"),
        (".launch = launch,", "", "the driver 'toy' has no function 'launch'"),
        ("unlink(path)", "int lacking(void); lacking()", "undefined symbol: lacking"),
        ('.name = "toy"', '.name = "cuda"', "there is a kind of device named 'cuda' already"),
        ('.name = "toy"', '.name = "toy:0"', "'toy:0' cannot name a driver"),
        ('"plugin-c"', '"host"', "the driver of toy:0 asks for the target 'host'"),
    ],
)
def test_a_wrong_plugin_is_a_clear_error(toy_folder, tmp_path, monkeypatch, right, wrong, message):
    (tmp_path / "driver.c").write_text((PLUGIN / "driver.c").read_text().replace(right, wrong))
    options = [f"-I{ROOT}/include", f"-I{PLUGIN}", f'-DTOY_FIRMWARE="{toy_folder / "toy_firmware"}"']
    run("cc", "-shared", "-fPIC", "-D_GNU_SOURCE", *options, "driver.c", "-o", "wrong.so", cwd=tmp_path)
    monkeypatch.setenv("SERRATE_PLUGINS", str(tmp_path / "wrong.so"))
    assert message in run(COMMAND, "run", "-e", "x + 1", "x=[1]", "--device", "toy", status=1)
    assert message in run(COMMAND, "info")
    assert run(COMMAND, "run", "-e", "x + 1", "x=[1]") == "int64[1]\n[2]\n"


def test_a_missing_plugin_does_not_stop_the_next(toy, toy_folder, monkeypatch):
    monkeypatch.setenv("SERRATE_PLUGINS", f":{toy_folder}/absent.so::{toy_folder}/libtoy.so:")
    assert run(COMMAND, "run", "-e", "x + 1", "x=[1]", "--device", "toy") == "int64[1]\n[2]\n"
    assert "absent.so of SERRATE_PLUGINS was refused" in run(COMMAND, "info")


def test_a_compiler_that_fails_is_reported(toy, monkeypatch):
    monkeypatch.setenv("TOY_CC", "false")
    assert "compiler has failed" in run(COMMAND, "run", "-e", "x + 1", "x=[1]", "--device", "toy", status=1)
