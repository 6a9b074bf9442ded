"""The examples in the manual's pages on the command and on C."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def test_command_page(serrate):
    sessions = code_blocks(serrate.root / "docs/command.md", "console")
    assert sessions
    for session in sessions:
        line, _, shown = session.partition("\n")
        run = serrate.start(*shlex.split(line.removeprefix("$ serrate ")), cwd=serrate.root)
        assert run.stdout + run.stderr == shown


def test_c_page(serrate):
    library = serrate.path.with_name("libserrate.so")
    if b"__asan_init" in serrate.path.read_bytes():
        pytest.skip("a program without the sanitizers cannot load a library that has them")
    blocks = code_blocks(serrate.root / "docs/c.md", "c")
    functions = [block for block in blocks if block.startswith("static serrate_status")]
    statements = [block for block in blocks if block not in functions]
    Path("page.c").write_text(
        "#include <serrate/serrate.h>\n#include <stdio.h>\n"
        "static int report(const serrate_error *err) { puts(err->message); return 1; }\n"
        f"{''.join(functions)}int main(void) {{\n{''.join(statements)}}}\n"
    )
    flags = ["-Wall", "-Werror", f"-I{serrate.root}/include", f"-Wl,-rpath,{library.parent}"]
    subprocess.run([os.environ.get("CC", "cc"), "page.c", library, *flags, "-o", "page"], check=True)
    shown = re.findall(r"printf\(.*/\* (.*) \*/", "".join(statements))
    assert subprocess.check_output(["./page"], text=True).splitlines() == shown
