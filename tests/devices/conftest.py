"""The devices under test: whatever OpenCL offers, and the stand-in for CUDA's driver, with two devices."""

import ctypes
import os
from pathlib import Path

import pytest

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
