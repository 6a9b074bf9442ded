"""Random chains of views with writes through them, against PyTorch: traced, eager, and row by row on ragged tensors."""

import math
import os
import random

import pytest
import torch

import serrate as sr

SEEDS = range(int(os.environ.get("SERRATE_TEST_FIRST", "0")), int(os.environ.get("SERRATE_TEST_SAMPLES", "60")))


def factors(rng, count):
    sizes = []
    for _ in range(rng.randint(0, 2)):
        sizes.append(rng.choice([size for size in range(1, max(count, 1) + 1) if count % size == 0]))
        count //= sizes[-1]
    sizes.append(count)
    rng.shuffle(sizes)
    if 0 not in sizes and rng.random() < 0.5:
        sizes[rng.randrange(len(sizes))] = -1
    return tuple(sizes)


def subscript(rng, size):
    bounds = ["", "", *map(str, range(-size - 1, size + 2))]
    choices = [":", "None, :", f"{rng.choice(bounds)}:{rng.choice(bounds)}:{rng.choice(['', '', 2, 3])}", "1:", ":-1"]
    return rng.choice(choices + [str(rng.randrange(-size, size))] * 2 if size else choices)


def random_view(rng, shape):
    """What to put after a tensor of this shape."""
    rank = len(shape)
    if rank == 0:
        return rng.choice([".unsqueeze(0)", ".flatten()", ".expand(2)", ".reshape(1, 1)"])
    dim, other = rng.randrange(rank), rng.randrange(rank)
    size, start = shape[dim], rng.randint(0, shape[dim])
    choices = [
        f"[{', '.join(subscript(rng, size) for size in shape[: rng.randint(1, rank)])}]",
        f"[{', '.join(subscript(rng, size) for size in shape)}]",
        f".transpose({dim}, {other})",
        f".movedim({dim}, {other})",
        f".reshape({factors(rng, math.prod(shape))})",
        f".view({factors(rng, math.prod(shape))})",
        f".unflatten({dim}, {factors(rng, size)})",
        f".flatten({min(dim, other)}, {max(dim, other)})",
        f".narrow({dim}, {start}, {rng.randint(0, size - start)})",
        f".chunk(2, {dim})[{rng.choice([0, -1])}]",
        f".split(2, {dim})[{rng.choice([0, -1])}]",
        f".unfold({dim}, {min(size, 2)}, {rng.choice([2, 3])})",
        f".unsqueeze({dim}).expand({(*shape[:dim], 2, *shape[dim:])})",
        rng.choice([".contiguous()", ".ravel()", ".squeeze()", ".detach()"]),
        rng.choice([".clone()", ".neg()", ".contiguous()"]),
    ]
    if dim != other:
        choices += [f".diagonal({rng.randint(-1, 1)}, {dim}, {other})"]
    return rng.choice(choices)


def random_write(rng, name, value):
    part = f"[{', '.join(subscript(rng, size) for size in value.shape) or '...'}]"
    return rng.choice(
        [
            f"{name}.mul_(2)",
            f"{name} += 100",
            f"{name}.fill_({rng.randint(-9, -1)})",
            f"{name}{part} = {rng.randint(-99, -10)}",
            f"{name}{part} -= 7",
            f"{name}.copy_({name}.flip({tuple(range(value.dim()))}) * 3)",
        ]
    )


def random_input(seed):
    rng = random.Random(seed)
    shape = [rng.choice([1, 2, 3, 4, 6]) for _ in range(rng.randint(1, 3))]
    order = rng.sample(range(len(shape)), len(shape))
    whole = torch.arange(2 * math.prod(shape)).reshape(*shape, 2)
    return rng.choice([whole[..., 0].contiguous(), whole[..., 0].contiguous().permute(order), whole[..., 1]])


def random_program(seed, makes_temporaries):
    """Statements that PyTorch accepts, on tensors whose elements are distinct places wherever they are written."""
    rng = random.Random(seed)
    values, lines = {"x": random_input(seed)}, []
    for _ in range(12):
        name = rng.choice([*values, list(values)[-1]])
        is_write = len(values) > 1 and rng.random() < 0.3
        line = (
            random_write(rng, name, values[name])
            if is_write
            else f"v{len(values)} = {name}{random_view(rng, values[name].shape)}"
        )
        has_repeats = any(
            size > 1 and not stride for size, stride in zip(values[name].shape, values[name].stride(), strict=True)
        )
        is_temporary = line.endswith((".clone()", ".neg()"))
        if (
            (is_write and has_repeats)
            or (is_temporary and (has_repeats or not makes_temporaries))
            or values[name].dim() > 5
        ):
            continue
        try:
            exec(line, {}, values)
        except RuntimeError as error:
            assert "view size is not compatible" in str(error)
        else:
            lines.append(line)
    return "def f(x):\n" + "".join(f"    {line}\n" for line in lines) + f"    return {', '.join(values)},\n"


def function_of(source):
    names = {}
    exec(source, names)
    return names["f"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("how", ["traced", "eager"])
def test_chain_of_views(how, seed):
    """Eager results are always packed, so only a trace follows the strides that PyTorch gives to temporaries."""
    source = random_program(seed, makes_temporaries=how == "traced")
    x, wanted_x = random_input(seed), random_input(seed)
    wanted = function_of(source)(wanted_x)
    results = sr.compile(source)(x) if how == "traced" else function_of(source)(sr.from_dlpack(x))
    assert [(result.shape, result.tolist()) for result in results] == [(tuple(w.shape), w.tolist()) for w in wanted], (
        source
    )
    assert x.tolist() == wanted_x.tolist(), source


ROW_VIEWS = ["[1:]", "[:-1]", "[::2]", "[-2:]", "[:, 1:]", "[:, ::2]", ".flip(0).neg()", ".t().t()", "[:, None][:, 0]"]
ROW_VIEWS += [".unflatten(1, (-1, 1)).flatten(1)", ".clone().view(-1, 1)", ".detach()"]
ROW_WRITES = ["{}.mul_(2)", "{}[1:] = -1", "{}[::2, :1] += 50", "{}[:1].fill_(7)", "{0}.copy_({0}.flip(0) + 1)"]


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_chain_of_views_of_each_row(seed):
    rng = random.Random(seed)
    names, lines = ["x"], []
    for _ in range(7):
        name = rng.choice(names)
        if len(names) > 1 and rng.random() < 0.4:
            lines.append(rng.choice(ROW_WRITES).format(name))
        else:
            lines.append(f"v{len(names)} = {name}{rng.choice(ROW_VIEWS)}")
            names.append(f"v{len(names)}")
    source = "def f(x):\n" + "".join(f"    {line}\n" for line in lines) + f"    return {', '.join(names)},\n"
    rows = [torch.arange(4 * length).reshape(length, 4) + 100 * length for length in (5, 0, 4, 9)]
    x = sr.nested_tensor(rows)
    wanted = [function_of(source)(row) for row in rows]
    results = sr.compile(f"{source}def g(x):\n    return vmap(f)(x)\n")(x)
    assert [result.tolist() for result in results] == [
        [w.tolist() for w in each] for each in zip(*wanted, strict=True)
    ], source
    assert x.tolist() == [row.tolist() for row in rows], source
