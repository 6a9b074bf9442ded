"""A reader's machine: Serrate is installed, and the working folder has the examples and the built programs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pages import ROOT

BUILD = ROOT / "build"


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The environment in which an installed Serrate is found."""
    prefix = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", prefix], check=True, stdout=subprocess.DEVNULL)
    libraries = next(prefix.rglob("libserrate.so")).parent
    return {
        "PATH": os.pathsep.join([str(prefix / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "CMAKE_PREFIX_PATH": prefix,
        "CMAKE_GENERATOR": "Ninja",
        "PKG_CONFIG_PATH": libraries / "pkgconfig",
        "LD_LIBRARY_PATH": libraries,
        "PYTHONPATH": BUILD / "python",
        "SERRATE_CACHE_DIR": tmp_path_factory.mktemp("cache"),
    }


@pytest.fixture
def reader(installed, tmp_path, monkeypatch):
    for name, value in installed.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    Path("build").mkdir()
    for name in ("serrate", "tools"):
        Path("build", name).symlink_to(BUILD / name)
