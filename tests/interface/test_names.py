"""Pins all that programs can depend on by name. A line of pinned/ may be added, but not changed or removed.

SERRATE_UPDATE_GOLDEN=1 rewrites the lists; read that diff as you would a promise.
"""

import inspect
import os
import re
from pathlib import Path

import serrate as sr
from built import BUILD, COMMAND, ROOT, output_of

HEADERS = sorted(ROOT.glob("include/serrate/*.h"))


def assert_pinned(name, lines):
    path = Path(__file__).parent / "pinned" / name
    text = "".join(f"{line}\n" for line in lines)
    if os.environ.get("SERRATE_UPDATE_GOLDEN") == "1":
        path.write_text(text)
    assert text and text == path.read_text()


def declarations_of(header):
    """Each function, field and constant on a line of its own, in order, which is what fixes the layouts."""
    code = re.sub(r"/\*.*?\*/|^#ifdef __cplusplus.*?^#endif|^#.*?$", "", header.read_text(), flags=re.S | re.M)
    code = re.sub(r"^(static inline .*?) \{$.*?^\}", r"\1;", code, flags=re.S | re.M)
    code = re.sub(r"\s+", " ", code).replace("( ", "(")
    lines = re.findall(r"(?:\((?:[^()]|\([^()]*\))*\)|[^,;{(])*[,;{]", code)
    return [f"{header.name}: {line.strip()}" for line in lines]


def exports_of(library):
    """What another module could link to. An archive also has hidden names, which only its own members use."""
    table = output_of("readelf", "--wide", "--syms" if library.suffix == ".a" else "--dyn-syms", library)
    return sorted(re.findall(r" (?:GLOBAL|WEAK|UNIQUE) +(?:DEFAULT|PROTECTED) +(?!UND)\w+ (\S+)", table))


def test_c_declarations():
    assert_pinned("c_declarations.txt", [line for header in HEADERS for line in declarations_of(header)])


def test_c_symbols():
    libraries = ["libserrate.so", "libserrate_runtime.a", "python/serrate/_native.abi3.so"]
    assert_pinned(
        "c_symbols.txt", [f"{Path(each).name}: {name}" for each in libraries for name in exports_of(BUILD / each)]
    )


def test_only_what_the_headers_declare_is_exported():
    declared = re.findall(r"^SERRATE_API [^(]*?(\w+)\(", "".join(map(Path.read_text, HEADERS)), re.MULTILINE)
    called_by_generated_libraries = ["serrate_library_call"]
    assert exports_of(BUILD / "libserrate.so") == sorted(declared + called_by_generated_libraries)


def parameters_of(function):
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([each.replace(annotation=each.empty) for each in parameters])


def members_of(cls):
    """Those that the package defines, special methods included."""
    names = {name for base in cls.__mro__ if base.__module__.startswith("serrate") for name in vars(base)}
    is_special = re.compile(r"__(?!new__|repr__|str__|reduce|getnewargs|[gs]etstate)\w+__").fullmatch
    return sorted(
        name for name in names if name[0] != "_" or (is_special(name) and inspect.isfunction(getattr(cls, name)))
    )


def describe(path, value):
    if inspect.ismodule(value):
        for name in sorted(getattr(value, "__all__", [name for name in vars(value) if name[0] != "_"])):
            yield from describe(f"{path}.{name}", getattr(value, name))
    elif inspect.isclass(value):
        yield f"class {path}"
        for name in members_of(value):
            yield from describe(f"{path}.{name}", getattr(value, name))
    elif inspect.isfunction(value):
        # The library's functions pass their arguments on, and functions.txt has their parameters.
        yield f"{path}{parameters_of(value)}".replace("(*args, **kwargs)", "(...)")
    else:
        yield path


def test_python_names():
    assert_pinned("python.txt", describe("serrate", sr))


def test_python_shows_no_private_module():
    """Pickles store the module of a function or class."""
    assert [
        name for name, value in vars(sr).items() if name[0] != "_" and "._" in getattr(value, "__module__", "")
    ] == []


def test_the_languages_functions():
    assert_pinned("functions.txt", sorted(re.findall(r"^ +([\w.]+\(.*\))$", output_of(COMMAND, "info"), re.MULTILINE)))


def takes(command, flag):
    return "has no option" not in output_of(COMMAND, command, flag, status=None)


def test_the_commands_flags():
    usage = output_of(COMMAND, "--help")
    commands = sorted(set(re.findall(r"^  serrate (\w+)", usage, re.MULTILINE)))
    known = re.findall(r'\{"([\w-]+)", \w+_argument,', (ROOT / "frontend/cli/options.c").read_text())
    flags = [f"-{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"] + sorted({f"--{name}" for name in known})
    taken = [(command, flag) for command in commands for flag in flags if takes(command, flag)]
    assert_pinned("command.txt", [f"serrate {command} {flag}" for command, flag in taken])
    assert [flag for _, flag in taken if flag not in usage] == []


def test_environment_variables():
    sources = [path for layer in ("runtime", "ir", "codegen", "frontend") for path in (ROOT / layer).rglob("*.[cp]*")]
    code = "".join(path.read_text() for path in sources if path.suffix in (".c", ".py"))
    names = sorted(set(re.findall(r'(?:getenv|environ)\S*"(SERRATE_\w+)"', code)))
    assert_pinned("environment.txt", names)
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    assert [name for name in names if name not in manual] == []
