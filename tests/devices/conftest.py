"""The devices under test: whatever OpenCL offers, and the stand-in for CUDA's driver, with two devices."""

import ctypes
import gc
import os
from pathlib import Path

import pytest
import torch
from cuda_neighbours import Counts, Library

import serrate as sr

BUILD = Path(sr.__file__).parents[2]

os.environ["STAND_IN_DEVICES"] = "2"
os.environ["STAND_IN_MEMORY"] = str(1 << 30)


@pytest.fixture(scope="session", autouse=True)
def driver():
    """Once it is loaded, it answers to libcuda.so.1."""
    return ctypes.CDLL(str(BUILD / "tests/cuda/stand_in/libcuda.so.1"))


@pytest.fixture(params=["cuda:0", "opencl:0"])
def device(request):
    try:
        sr.synchronize(request.param)
    except NotImplementedError as error:
        if "SERRATE_TEST_NEEDS_DEVICES" in os.environ:
            raise
        pytest.skip(str(error))
    return request.param


@pytest.fixture
def seen(driver):
    return Counts.in_dll(driver, "stand_in_seen")


@pytest.fixture
def library(driver):
    made = Library(driver)
    yield made
    made.call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))


@pytest.fixture
def torch_stream(library, monkeypatch):
    """Makes the library's stream PyTorch's current one, in a list through which a test can change it."""
    current = [library.stream.value]
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda index: 0 if index else current[0], raising=False)
    yield current
    gc.collect()
    sr.synchronize("cuda")
    current[0] = 0
    sr.synchronize("cuda")
