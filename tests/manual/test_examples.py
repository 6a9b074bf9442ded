"""Runs every example of every page, in order, and compares what it prints with what the page shows."""

import ast
import contextlib
import doctest
import io
import re
import subprocess
from pathlib import Path

import pytest

from pages import PAGES, ROOT, examples_of, rows_of

C_START = """#include <serrate/serrate.h>
#include <serrate/exchange.h>
#include <stdio.h>
#include <stdlib.h>
int report(const serrate_error *err) { puts(err->message); return 1; }
"""
C_BUILD = "cc -Wall -Werror page.c $(pkg-config --cflags --libs serrate) -o page"


def assert_shows(shown, printed):
    is_same = doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)
    assert is_same, f"the page shows\n{shown}but it prints\n{printed}"


def shell(script):
    command = ["bash", "-eo", "pipefail", "-c", script]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900)


def output_of(script):
    done = shell(script)
    assert done.returncode == 0, done.stdout
    return done.stdout


def as_lists(value):
    """Of any of the libraries that the manual uses."""
    if isinstance(value, tuple | list):
        return [as_lists(item) for item in value]
    if getattr(value, "is_nested", False) and type(value).__module__.startswith("torch"):
        return as_lists(value.unbind())
    return value.tolist() if hasattr(value, "tolist") else value


class Page:
    """What a page's examples have in common. A method runs each language, and gives what was printed."""

    def __init__(self):
        self.names = {"__name__": "page"}
        self.c_functions, self.c_statements = "", ""
        self.unused_files = set()

    def follow(self, example):
        assert example.notes.keys() <= {"file", "needs", "not run", "evaluate"}
        if "file" in example.notes:
            Path(example.notes["file"]).parent.mkdir(parents=True, exist_ok=True)
            Path(example.notes["file"]).write_text(example.code)
            self.unused_files.add(example.notes["file"])
            return
        if "not run" in example.notes or example.language == "text":
            return
        # A file is used by its own name, or by that of its folder.
        self.unused_files = {name for name in self.unused_files if name.partition("/")[0] not in example.code}
        if "needs" in example.notes and shell(f"serrate run -e x 'x=[1]' --device {example.notes['needs']}").returncode:
            assert example.notes["needs"] in ("cuda", "opencl")
            return
        assert hasattr(self, f"run_{example.language}"), f"there is no way to run a block of '{example.language}'"
        printed = getattr(self, f"run_{example.language}")(example)
        if example.output is not None:
            assert_shows(example.output, printed)

    def run_python(self, example):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(example.code, self.names)
        return printed.getvalue()

    def run_pycon(self, example):
        session = doctest.DocTestParser().get_doctest(example.code, self.names, "the page", None, example.line)
        report = io.StringIO()
        outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session, out=report.write, clear_globs=False)
        assert outcome.attempted > 0 and outcome.failed == 0, report.getvalue()
        self.names = session.globs

    def run_sh(self, example):
        return output_of(example.code)

    def run_console(self, example):
        assert example.code.startswith("$ ")
        for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", example.code, re.MULTILINE):
            done = shell(command)
            assert_shows(shown, done.stdout)
            assert done.returncode == 0 or shown.startswith("serrate: ")

    def run_c(self, example):
        """The page's blocks so far are one program. A comment after printf() is the line that it prints."""
        if re.match(r"static [^=\n]*\(", example.code):
            self.c_functions += example.code
            return
        self.c_statements += example.code
        Path("page.c").write_text(f"{C_START}{self.c_functions}int main(void) {{\n{self.c_statements}}}\n")
        shown = re.findall(r"printf\(.*/\* (.*) \*/", self.c_statements)
        assert output_of(f"{C_BUILD} -Wno-unused-function && ./page").splitlines() == shown

    def run_table(self, example):
        """The expression that starts a cell of the named columns gives the row's Result."""
        for row in rows_of(example.code):
            expected = ast.literal_eval(row["Result"].strip("`"))
            cells = [re.match("`(.*?)`", row[column]) for column in example.notes["evaluate"].split(", ")]
            assert any(cells), row
            for cell in filter(None, cells):
                assert as_lists(eval(cell[1], self.names)) == expected, cell[1]


def follow(path):
    page = Page()
    for example in examples_of(path):
        try:
            page.follow(example)
        except Exception as error:
            error.add_note(f"in the example at {path}:{example.line}")
            raise
    assert not page.unused_files, "no example uses these files"


@pytest.mark.usefixtures("reader")
@pytest.mark.parametrize("name", PAGES)
def test_examples(name):
    follow(ROOT / name)


@pytest.mark.usefixtures("reader")
@pytest.mark.parametrize(
    "text",
    [
        "```python\nprint(1)\n```\n\n```text\n2\n```\n",
        "```pycon\n>>> 1\n2\n```\n",
        "```sh\nfalse\ntrue\n```\n",
        "```console\n$ echo 1\n1\n$ echo 1\n2\n```\n",
        "```console\n$ false\n```\n",
        '```c\nprintf("1\\n"); /* 2 */\n```\n',
        "```rust\nfn main() {}\n```\n",
        "<!-- file: unused.py -->\n```python\n```\n",
        "<!-- evaluate: A -->\n| A | Result |\n|---|---|\n| `1` | `2` |\n",
    ],
)
def test_a_wrong_example_is_caught(text):
    Path("wrong.md").write_text(text)
    with pytest.raises(AssertionError):
        follow(Path("wrong.md"))
