"""Writes frontend/functions/torch_names.def, by which a message tells a missing function from a misspelt one.

Run it after moving to a newer PyTorch: build/venv/bin/python tools/make_torch_names.py
"""

import inspect
import textwrap
from pathlib import Path

import torch

HEADER = "/* The names of PyTorch's functions, methods and attributes. Written by tools/make_torch_names.py. */\n"
MODULES = [torch.nn.functional, torch.linalg, torch.special, torch.fft, torch.func, torch.nested, torch.functional]


def main() -> None:
    names = {"fft", "sparse", "distributions", "autograd", *dir(torch.Tensor)}
    names |= set(dir(torch._C._VariableFunctions)) & set(dir(torch))
    names |= {name for module in MODULES for name, value in vars(module).items() if inspect.isroutine(value)}
    public = sorted({name.removesuffix("_") for name in names if name[0].islower()})
    lines = textwrap.wrap(" ".join(public), 116)
    path = Path(__file__).parents[1] / "frontend/functions/torch_names.def"
    path.write_text(HEADER + "".join(f'"{line}",\n' for line in lines))


if __name__ == "__main__":
    main()
