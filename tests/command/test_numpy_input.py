"""Arguments in .npy and .npz files, as NumPy writes them and as they get damaged."""

import io
import pickle
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest

DTYPES = [
    "bool",
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    "float16",
    "float32",
    "float64",
]
CUBE = np.arange(24).reshape(2, 3, 4)


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asarray(array), version)
    return file.getvalue()


def with_header(header, values=b""):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + values


def with_shape(shape, values=b""):
    return with_header(f"{{'descr': '<i4', 'fortran_order': False, 'shape': {shape}, }}", values)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("byte_order", "order"), [("<", "C"), (">", "F")])
def test_dtypes_and_orders(serrate, dtype, byte_order, order):
    array = CUBE.astype(np.dtype(dtype).newbyteorder(byte_order), order=order)
    np.save("a.npy", array)
    assert serrate.read("a.npy") == (dtype, [2, 3, 4], array.tolist())


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (npy_bytes([1, 2], (2, 0)), ("int64", [2], [1, 2])),
        (npy_bytes([1, 2], (3, 0)), ("int64", [2], [1, 2])),
        (npy_bytes(2.5), ("float64", [], 2.5)),
        (npy_bytes(np.zeros((2, 0, 3), np.int8)), ("int8", [2, 0, 3], [[], []])),
        (with_shape("(1L, 2L)", struct.pack("<2i", 5, 6)), ("int32", [1, 2], [[5, 6]])),
    ],
    ids=["version 2", "version 3", "scalar", "empty", "Python 2, unaligned"],
)
def test_other_headers(serrate, content, expected):
    Path("a.npy").write_bytes(content)
    assert serrate.read("a.npy") == expected


def test_any_nonzero_byte_is_true(serrate):
    np.save("a.npy", np.array([0, 2, 255], np.uint8).view(bool))
    assert serrate.results("-e", "x.sum()", "x=a.npy") == [("int64", [], 2)]


def test_conversion(serrate):
    np.save("a.npy", [[1.0, 2.0], [3.0, 300.0]])
    assert serrate.read("a.npy", "x:int16") == ("int16", [2, 2], [[1, 2], [3, 300]])
    assert "a.npy: element[1][1]: 300.0 does not fit int8" in serrate.read_refusal("a.npy", "x:int8")


BAD_ARRAYS = {
    "is truncated in its header": npy_bytes(CUBE)[:40],
    "is truncated: its shape needs 192 bytes of values, and it has 191": npy_bytes(CUBE)[:-1],
    "holds more than one array": npy_bytes(CUBE) * 2,
    "needs 4000000000000 bytes": with_shape("(1000000000000,)"),
    "or more bytes": with_shape(f"({2**32}, {2**32})"),
    "overflows": with_shape(f"(0, {2**62}, {2**62})"),
    "dimension 1 of its shape is not a size": with_shape("(2, -1)"),
    "has 17 dimensions": npy_bytes(np.zeros([1] * 17)),
    "it should give descr, fortran_order and shape": with_header("{'descr': '<i4'"),
    "said to take 4294967295 bytes": b"\x93NUMPY\x02\x00\xff\xff\xff\xff",
    "version 4": b"\x93NUMPY\x04\x00\x00\x00",
    "not in the .npy format": b"1.0 2.0 3.0\n",
    "a pickle": pickle.dumps([1.0, 2.0]),
    "pickled Python objects": npy_bytes(np.array([[1], [2, 3]], object)),
    "structured array": npy_bytes(np.zeros(2, [("a", "f4"), ("b", "i4")])),
    "NumPy dtype '<c16'": npy_bytes([1j]),
    "NumPy dtype '<U2'": npy_bytes(["ab"]),
}


@pytest.mark.parametrize("message", BAD_ARRAYS)
def test_bad_arrays(serrate, message):
    Path("a.npy").write_bytes(BAD_ARRAYS[message])
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.writestr("m.npy", BAD_ARRAYS[message])
    assert message in serrate.read_refusal("a.npy").partition("a.npy: ")[2]
    assert message in serrate.read_refusal("a.npz#m").partition("a.npz: member 'm': ")[2]


MEMBERS = {
    "data": np.array([[1, 2], [3, 4], [5, 6]], np.int16),
    "indptr": np.array([0, 2, 2, 3], np.int32),
    "outer": np.array([1, 1, 3], np.uint8),
    "decreasing": [0, 2, 1],
    "overrun": [0, 4],
    "fractions": [0.0, 1.0],
    "format": "csr",
}


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    ("selector", "shape", "data"),
    [
        ("data", [3, 2], [[1, 2], [3, 4], [5, 6]]),
        ("data.npy", [3, 2], [[1, 2], [3, 4], [5, 6]]),
        ("data,indptr", [3, None, 2], [[[1, 2], [3, 4]], [], [[5, 6]]]),
        ("data,outer,indptr", [2, None, None, 2], [[], [[], [[5, 6]]]]),
    ],
)
def test_archive_members(serrate, save, selector, shape, data):
    save("a.npz", **MEMBERS)
    assert serrate.read(f"a.npz#{selector}") == ("int16", shape, data)


def test_a_sole_member_needs_no_name(serrate):
    np.savez("a.npz", [4, 5])
    assert serrate.read("a.npz") == ("int64", [2], [4, 5])


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ("", "add #MEMBER, or #VALUES,OFFSETS for a ragged tensor; its members are: data, indptr, outer"),
        ("#values", "has no member 'values'; its members are: data, indptr"),
        ("#data,", "has no member ''"),
        ("#data,decreasing", "decrease: row 1 ends at 1"),
        ("#data,overrun", "run to 4, past the 3 values"),
        ("#data,fractions", "offsets must be integers"),
        ("#data,data", "offsets must have one dimension"),
    ],
)
def test_bad_selections(serrate, selector, message):
    np.savez("a.npz", **MEMBERS)
    assert message in serrate.read_refusal(f"a.npz{selector}")


def flip_a_value(content):
    return content[:400] + bytes([content[400] ^ 1]) + content[401:]


def overstate_the_size(content):
    field = content.rindex(b"PK\x01\x02") + 24
    return content[:field] + struct.pack("<I", 2**31) + content[field + 4 :]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("damage", [flip_a_value, overstate_the_size, lambda whole: whole[:-30], lambda whole: b""])
def test_damaged_archives(serrate, save, damage):
    save("a.npz", m=np.arange(1000))
    Path("a.npz").write_bytes(damage(Path("a.npz").read_bytes()))
    message = serrate.read_refusal("a.npz#m")
    assert any(cause in message for cause in ("damaged", "truncated", "wrong header")), message
