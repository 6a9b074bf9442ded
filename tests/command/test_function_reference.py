"""docs/functions.md lists exactly the library's functions, with their parameters."""

import re

OPTIONS = "dtype=None, layout=None, device=None, requires_grad=False, pin_memory=False"


def as_documented(parameters):
    return re.sub(r": [\w |]*\w", "", parameters).replace(" = ", "=").replace(OPTIONS, "OPTIONS")


def test_reference_matches_the_library(serrate):
    listed = re.findall(r"^ +([\w.]+)\((.*)\)$", serrate.output("info"), re.MULTILINE)
    library = {(name, as_documented(parameters)) for name, parameters in listed}
    page = (serrate.root / "docs/functions.md").read_text()
    rows = re.findall(r"^\| ((?:`[\w.]+` )+)\| `(.*?)` \|", page, re.MULTILINE)
    documented = {(name.strip("`"), parameters) for names, parameters in rows for name in names.split()}
    assert library
    assert documented == library
