"""The conformance programs as Python: traced by jit, and op by op. The C tests run every case as kernel text."""

import json
import runpy
from pathlib import Path

import pytest

import serrate as sr
from serrate._create import split_first_dimension

FOLDER = Path(__file__).parents[1] / "conformance"
FILES = ["pitfalls", "programs", "structure", "vmap"]
CASES = [json.loads(line) for name in FILES for line in (FOLDER / f"{name}.jsonl").read_text().splitlines()]
results_fault = runpy.run_path(str(FOLDER / "check.py"))["results_fault"]


def load(value):
    if not isinstance(value, dict):
        return sr.tensor(value) if isinstance(value, list) else value
    if "offsets" in value:
        return sr.ragged(sr.tensor(value["values"], value["dtype"]), value["offsets"])
    items, shape, levels = [value["data"]], value["shape"], []
    for _ in shape:
        levels.append(list(map(len, items)))
        items = [item for row in items for item in row]
    # Only here is a dimension ragged or regular as the case says, whatever its lengths.
    tensor = sr.tensor(items, value["dtype"])
    for size, lengths in reversed(list(zip(shape, levels, strict=True))):
        is_ragged = size is None
        tensor = sr.ragged(tensor, lengths=lengths) if is_ragged else split_first_dimension(tensor, len(lengths), size)
    return sr.tensor(tensor[0])


@pytest.mark.parametrize("place", [sr.jit, lambda function: function], ids=["jit", "eager"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, place):
    names = {name: value for name, value in vars(sr).items() if name not in ("bool", "int", "float")}
    names |= {"torch": sr, "F": sr, "sr": sr}
    exec(case["source"], names)

    def run():
        return place(names["f"])(**{name: load(value) for name, value in case["args"].items()})

    if "error" in case:
        with pytest.raises((RuntimeError, IndexError, TypeError, ValueError)) as raised:
            run()
        phrases = case["error"] if isinstance(case["error"], list) else [case["error"]]
        assert all(phrase in str(raised.value) for phrase in phrases)
    else:
        results = map(sr.tensor, sr.pytree.tree_flatten(run())[0])
        described = [{"dtype": x.dtype.name, "shape": x.shape, "data": x.tolist()} for x in results]
        assert results_fault(json.dumps({"results": described}), case) is None
