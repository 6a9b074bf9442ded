"""docs/functions.md lists exactly the library's functions, with their parameters."""

import re


def test_reference_matches_the_library(serrate):
    listed = re.findall(r"^ +([\w.]+)\((.*)\)$", serrate.output("info"), re.MULTILINE)
    library = {(name, re.sub(r": [\w |]*\w", "", parameters).replace(" = ", "=")) for name, parameters in listed}
    page = (serrate.root / "docs/functions.md").read_text()
    rows = re.findall(r"^\| ((?:`[\w.]+` )+)\| `(.*?)` \|", page, re.MULTILINE)
    documented = {(name.strip("`"), parameters) for names, parameters in rows for name in names.split()}
    assert library
    assert documented == library
