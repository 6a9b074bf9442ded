"""Arguments in JSON and JSON Lines."""

import json
from pathlib import Path

import pytest

NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize(
    ("label", "text", "dtype", "shape", "data"),
    [
        ("x", "[true, false]", "bool", [2], [True, False]),
        ("x", "[true, 2]", "int64", [2], [1, 2]),
        ("x", "[1, 2.5]", "float32", [2], [1.0, 2.5]),
        ("x", "[1, NaN, Infinity, -Infinity, -0.0, -0]", "float32", [6], [1.0, NAN, INF, -INF, -0.0, -0.0]),
        ("x", "[-0, 1]", "int64", [2], [0, 1]),
        ("x", "[]", "float32", [0], []),
        ("x", "[[], []]", "float32", [2, 0], [[], []]),
        ("x", "[[1, 2], [3, 4]]", "int64", [2, 2], [[1, 2], [3, 4]]),
        ("x", "[[], [1], []]", "int64", [3, None], [[], [1], []]),
        ("x", "[[], [[1, 2]], [[3, 4], [5, 6]]]", "int64", [3, None, 2], [[], [[1, 2]], [[3, 4], [5, 6]]]),
        ("x", "[[[1], []], [[2, 3], [4]]]", "int64", [2, 2, None], [[[1], []], [[2, 3], [4]]]),
        ("x", "[[[1], []], [[2, 3]]]", "int64", [2, None, None], [[[1], []], [[2, 3]]]),
        ("x", f"[{-(2**63)}, {2**63 - 1}]", "int64", [2], [-(2**63), 2**63 - 1]),
        ("x:uint64", f"[0, {2**63}, {2**64 - 1}]", "uint64", [3], [0, 2**63, 2**64 - 1]),
        ("x:float64", f"[{10**20}, {-(10**30)}, 5e-324]", "float64", [3], [1e20, -1e30, 5e-324]),
        ("x:int8", "[-128, 127, 3.0, 1e2]", "int8", [4], [-128, 127, 3, 100]),
        ("x:bool", "[0, 1]", "bool", [2], [False, True]),
        ("x:float16", "[65504, 0.1]", "float16", [2], [65504.0, 0.099975586]),
        ("x:bfloat16", "3.14", "bfloat16", [], 3.140625),
        ("x", '{"dtype": "int16", "shape": [], "data": 7}', "int16", [], 7),
        ("x", '{"dtype": "int16", "shape": [0, 3], "data": []}', "int16", [0, 3], []),
        ("x", '{"dtype": "int16", "shape": [0, null], "data": []}', "int16", [0, None], []),
        ("x", '{"shape": [2.0, null], "data": [[1], [2]]}', "int64", [2, None], [[1], [2]]),
        ("x", '{"dtype": "uint8", "shape": [2, null, 4], "data": [[], []]}', "uint8", [2, None, 4], [[], []]),
        ("x:int8", '{"dtype": "float64", "data": [1.0]}', "int8", [1], [1]),
        (
            "x",
            '{"dtype": "int32", "values": [1, 2, 3], "offsets": [0, 2, 2, 3]}',
            "int32",
            [3, None],
            [[1, 2], [], [3]],
        ),
        ("x", '{"values": [1, 2, 3, 4], "offsets": [1, 3]}', "int64", [1, None], [[2, 3]]),
        ("x", '{"values": [], "offsets": [0]}', "float32", [0, None], []),
        ("x", '{"values": [[1, 2], [3, 4]], "offsets": [0, 0, 2]}', "int64", [2, None, 2], [[], [[1, 2], [3, 4]]]),
        ("x", '{"values": [[1], [2, 3]], "offsets": [1, 1, 2]}', "int64", [2, None, None], [[], [[2, 3]]]),
        ("x", '{"values": [1, 2], "offsets": [[0, 2, 3], [0, 0, 1, 2]]}', "int64", [2, None, None], [[[], [1]], [[2]]]),
    ],
)
def test_tensor_forms(serrate, label, text, dtype, shape, data):
    # As text, so that NaN equals NaN, and 1.0, 1 and True differ.
    assert repr(serrate.read(text, label)) == repr((dtype, shape, data))


@pytest.mark.parametrize(
    ("label", "text", "message"),
    [
        ("x", "[1, null]", "argument 'x': element[1]: null where a number"),
        ("x", '[[1], [2, "3"]]', 'element[1][1]: the string "3" where a number'),
        ("x", "[[1], 2]", "element[1]: a number where a list should be: the lists have mixed depths"),
        ("x", "[1, [2]]", "element[1]: a list where a number should be"),
        ("x", "[[[]], [1]]", "element[1][0]: a number where a list should be"),
        ("x", '[{"a": 1}]', "#FIELD"),
        ("x", "[" * 17 + "]" * 17, "at most 16 dimensions"),
        ("x", "[" * 10000, "nesting too deep"),
        ("x", "[1, 2", "line 1, column 6: not valid JSON: the text ends"),
        ("x", "[1, 2, ]", "column 8: not valid JSON: a comma has no item after it"),
        ("x", "[1, /* two */ 2]", "column 5: not valid JSON: comments"),
        ("x", "['a']", "strings take double quotes"),
        ("x", "[1] 2", "column 5: not valid JSON: more follows"),
        ("x", "[1,000]", "column 4: not valid JSON: a number starts with a zero"),
        ("x", "", "is empty"),
        ("x", "table.txt", "neither JSON nor a .json, .jsonl, .npy or .npz file"),
        ("x", f"{2**63}", f"{2**63} does not fit int64"),
        ("x", f"[{2**63}]", f"element[0]: {2**63} does not fit int64"),
        ("x", f"[{-(2**63) - 1}]", f"{-(2**63) - 1} does not fit int64"),
        ("x", f"[1, {10**25}]", f"element[1]: {10**25} does not fit int64"),
        ("x", "[1e39]", "1e39 does not fit float32"),
        ("x:uint64", f"[{2**64}]", f"{2**64} does not fit uint64"),
        ("x:uint64", "[-1]", "-1 does not fit uint64"),
        ("x:int8", "[[1], [127, 128]]", "element[1][1]: 128 does not fit int8"),
        ("x:int32", "[1.5]", "1.5 does not fit int32"),
        ("x:int32", "[NaN]", "NaN does not fit int32"),
        ("x:int64", "[9007199254740993.0]", "does not fit int64"),
        ("x:bool", "[2]", "2 does not fit bool"),
        ("x:float16", "[65520]", "65520 does not fit float16"),
        ("x:float64", "[1e999]", "1e999 does not fit float64"),
        ("x:int8", '{"dtype": "int64", "data": [[], [1, 300]]}', "element[1][1]: 300 does not fit int8"),
        ("x", '{"dtype": "float", "data": [1]}', "'float' is not a dtype; use one of bool, uint8"),
        ("x", '{"dtpye": "int8", "data": [1]}', "This object has: dtpye, data"),
        ("x", '{"shape": [2, 2], "data": [[1, 2], [3]]}', "data[1]: a list of 1 where the shape says 2"),
        ("x", '{"shape": [2, 1], "data": [1, 2]}', "data[0]: a number where a list should be"),
        ("x", '{"shape": [null], "data": [1]}', "the first dimension cannot be ragged"),
        ("x", '{"shape": [1, -1], "data": [[1]]}', "shape[1]: should be a size"),
        ("x", f'{{"shape": [0, {2**62}, {2**62}], "data": []}}', "overflows"),
        ("x", '{"values": [1, 2, 3], "offsets": [0, 2, 1]}', "decrease: row 1 ends at 1"),
        ("x", '{"values": [1, 2, 3], "offsets": [0, 4]}', "run to 4, past the 3 values"),
        ("x", '{"values": [], "offsets": [0, 1]}', "run to 1, past the 0 values"),
        ("x", '{"values": [1], "offsets": [-1, 1]}', "start at -1"),
        ("x", '{"values": [1], "offsets": [0, 0.5]}', "offsets[1]: 0.5 does not fit int64"),
        ("x", '{"values": [1], "offsets": []}', "the offsets are empty"),
        ("x", '{"values": [1], "offsets": 1}', "offsets must have one dimension"),
        ("x", '{"values": 1, "offsets": [0]}', "the values have 0 dimensions"),
        ("x", '{"values": [1], "offsets": [[0, 2], [0, 1]]}', "too few"),
        ("x", json.dumps({"values": [1], "offsets": [[0, 1]] * 16}), "at most 16 dimensions"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_values_are_refused_with_the_place(serrate, label, text, message):
    assert message in serrate.read_refusal(text, label)


@pytest.mark.parametrize(
    ("scalar", "dtype", "data"),
    [
        ("2", "int8", [6]),
        ("0.5", "float32", [1.5]),
        ("true", "int8", [3]),
        ("False", "int8", [0]),
        ("-inf", "float32", [-INF]),
    ],
)
def test_bare_numbers_are_scalars(serrate, scalar, dtype, data):
    assert serrate.results("-e", "x * s", "x:int8=[3]", f"s={scalar}") == [(dtype, [1], data)]


EVENTS = '{"pt": [1.5, 2], "note": "a \\" 007"}\n{"pt": [], "note": "é"}\n{"pt": [3], "note": null}\n'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plain.jsonl", EVENTS),
        ("no final newline.jsonl", EVENTS.strip()),
        ("mark.jsonl", "\ufeff" + EVENTS),
        ("windows.jsonl", EVENTS.replace("\n", "\r\n")),
        ("returns.jsonl", EVENTS.replace("\n", "\r")),
        ("blanks.jsonl", "\n" + EVENTS.replace("\n", " \t\n\n").replace(": ", ":\t")),
        ("données #1.NDJSON", EVENTS),
        ("lines.json", EVENTS),
        ("records.json", "\ufeff" + json.dumps([json.loads(line) for line in EVENTS.splitlines()], indent="\t")),
        ("columns.json", '{"pt": [[1.5, 2], [], [3]], "run": "A"}'),
    ],
)
def test_files_as_people_save_them(serrate, name, text):
    Path(name).write_bytes(text.encode())
    assert serrate.read(f"{name}#pt") == ("float32", [3, None], [[1.5, 2], [], [3]])


@pytest.mark.parametrize(
    ("text", "selector", "shape", "data"),
    [
        ("[1, 2]\n[3]\n", "", [2, None], [[1, 2], [3]]),
        ("1\n2", "", [2], [1, 2]),
        ('{"muons": [{"pt": 1}, {"pt": 2}]}\n{"muons": []}\n', "#muons.pt", [2, None], [[1, 2], []]),
        ('{"a.b": 1, "a": {"b": 2}}\n', "#a.b", [1], [1]),
    ],
)
def test_each_line_is_a_row(serrate, text, selector, shape, data):
    Path("f.jsonl").write_text(text)
    assert serrate.read(f"f.jsonl{selector}")[1:] == (shape, data)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"pt": [1]}\n\n{"pt": [2, null]}\n', "f.jsonl: line 3: pt[1]: null where a number"),
        (b'{"pt": [1]}\r\n{"pt": 2}\r\n', "line 2: pt: a number where a list should be"),
        (b'{"pt": [1]}\n{"eta": 1, "phi": 2}\n', "line 2: no field 'pt'; the fields are: eta, phi"),
        (b'{"pt": [1]}\nnull\n', "line 2: null where an object with the field 'pt' should be"),
        (b'{"pt": [1]}\n{"pt": [2, ', "line 2, column 12: not valid JSON: the text ends in the middle"),
        (b'{"pt": [1]} {"pt": [2]}\n', "line 1, column 13: not valid JSON: more follows"),
        ('{"é": 1, pt: [1]}\n'.encode(), "line 1, column 10: not valid JSON"),
        (b'[{"pt": [1]}, {"pt": [2]}]\n', "is one list of objects"),
        (b"\n", "is empty"),
        ('{"pt": [1]}\n'.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_bad_files_are_refused_with_the_line(serrate, content, message):
    Path("f.jsonl").write_bytes(content)
    assert message in serrate.read_refusal("f.jsonl#pt")


def test_unreadable_files(serrate):
    Path("folder.json").mkdir()
    assert "absent.json: cannot be read: No such file" in serrate.read_refusal("absent.json")
    assert "folder.json: cannot be read: Is a directory" in serrate.read_refusal("folder.json")


def test_a_file_past_the_limit(serrate):
    with open("huge.json", "wb") as sparse:
        sparse.truncate(2**28 + 1)
    assert "larger than the limit of 256 MiB" in serrate.read_refusal("huge.json")


def test_args_file(serrate):
    Path("case").mkdir()
    Path("case/rows.jsonl").write_text("[1, 2]\n[3]\n")
    Path("case/args.json").write_text('{"x:int16": "rows.jsonl", "scale": 2}')
    results = serrate.results("-e", "x * scale + shift", "--args", "case/args.json", "shift=1")
    assert results == [("int16", [2, None], [[3, 5], [7]])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[1]", "args.json: should hold one JSON object"),
        ('{"y": [null]}', "args.json: argument 'y': element[0]: null"),
        ('{"x": 1}', "argument 'x': is given twice"),
        (json.dumps({f"a{i}": i for i in range(1025)}), "at most 1024 arguments"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_args_file(serrate, text, message):
    Path("args.json").write_text(text)
    assert message in serrate.refusal("run", "-e", "x", "--args", "args.json", "x=[1]")


@pytest.mark.parametrize(
    ("text", "dropped", "filled"),
    [
        ("[1, null, 3]", [1, 3], [1, 7, 3]),
        ("[null, [1, null], [null], []]", [[], [1], [], []], [[], [1, 7], [7], []]),
        ("[[[null, 2], null], null]", [[[2], []], []], [[[7, 2], []], []]),
    ],
)
def test_nulls(serrate, text, dropped, filled):
    read = [serrate.results("-e", "x", f"x={text}", "--nulls", nulls)[0][2] for nulls in ("drop", "7")]
    assert read == [dropped, filled]
    assert "--nulls drop" in serrate.read_refusal(text)


def test_a_null_field_drops_its_record(serrate):
    lines = ['{"n": 1, "v": [1]}', '{"n": null, "v": [2]}', '{"v": [3]}', "null", '{"n": 5}', '{"n": 6, "v": ["a"]}']
    Path("f.jsonl").write_text("\n".join(lines[:-1]))
    call = ["-e", "n, v", "n=f.jsonl#n", "v=f.jsonl#v", "--nulls"]
    assert [data for *_, data in serrate.results(*call, "drop")] == [[1, 5], [[1], []]]
    assert [data for *_, data in serrate.results(*call, "0")] == [[1, 0, 0, 0, 5], [[1], [2], [3], [], []]]
    Path("f.jsonl").write_text("\n".join(lines))
    assert "line 6" in serrate.refusal("run", *call, "drop")
    assert "takes error, drop or a number" in serrate.refusal("run", *call, "skip", status=2)
