#!/usr/bin/env python3
"""Runs Serrate on the samples of PyTorch's own operator database, OpInfo, and compares with eager PyTorch.

    WRONG    Serrate answers, with other values, another dtype or another shape
    REFUSED  Serrate raises an error where PyTorch answers
    CRASHED  the process died or ran out of time
    MISSING  Serrate has no such function

Each operator runs in a process of its own. The exit status is 1 if anything is WRONG or CRASHED.
"""

import argparse
import collections
import itertools
import json
import multiprocessing
import operator
import random
import re
import sys
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import torch

import serrate as sr
from serrate import _catalog, _functions

# These modules' functions only share their names with Serrate's.
NAMESAKES = re.compile(r"(masked|sparse|signal|fft)\..*")
# These draw random numbers or leave memory unset, so PyTorch's answer is not the only right one.
UNREPEATABLE = re.compile(
    r"rand|empty|dropout|bernoulli|multinomial|normal(?!ize)|uniform|exponential|geometric|cauchy|rrelu"
)
# OpInfo passes the sample's input first, and these take it second.
INPUT_SECOND = {"where", "einsum", "nn.functional.embedding", "nn.functional.embedding_bag"}
# Among equal items, these may give the index of any. The sorts have the place of `dim` among their other arguments.
UNSTABLE_SORTS = {"sort": 0, "argsort": 0, "topk": 1}
UNSTABLE_SELECTIONS = {"kthvalue", "mode"}
MOST_GENERATED = 2000

Op = Any  # an OpInfo
Sample = Any  # a SampleInput


class Verdict(NamedTuple):
    outcome: str  # "passed", "wrong", "refused", "crashed", or "skipped" if PyTorch has no answer
    kind: str = ""  # the same for failures that are alike
    detail: str = ""
    sample: str = ""


def full_name(op: Op) -> str:
    return f"{op.name}.{op.variant_test_name}" if op.variant_test_name else str(op.name)


def find(op: Op) -> Callable[..., Any] | None:
    """Serrate's function, method or attribute for an operator."""
    if NAMESAKES.fullmatch(op.name):
        return None
    module, _, name = op.name.replace("nn.functional.", "F.").rpartition(".")
    if module and not _catalog.has(f"{module}.{name}"):
        return None
    if module and "." in (meaning := _catalog.meaning(f"{module}.{name}")):
        return _functions.function(meaning)
    found: Callable[..., Any] | None = None if name.startswith("_") else getattr(sr, name, None)
    if not callable(found):
        found = getattr(sr.Tensor, name, None)
    return found if found is None or callable(found) else operator.attrgetter(name)


def to_serrate(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return sr.from_dlpack(value.detach())
    if type(value) in (list, tuple):
        return type(value)(map(to_serrate, value))
    if isinstance(value, dict):
        return {key: to_serrate(item) for key, item in value.items()}
    return value


def to_torch(value: Any) -> Any:
    if isinstance(value, sr.Tensor):
        return value.torch()
    return tuple(map(to_torch, value)) if isinstance(value, list | tuple) else value


def describe(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"
    return f"({', '.join(map(describe, value))})" if isinstance(value, list | tuple) else repr(value)


def describe_sample(sample: Sample) -> str:
    keywords = [f"{key}={describe(value)}" for key, value in sample.kwargs.items()]
    return ", ".join([*map(describe, (sample.input, *sample.args)), *keywords])


def difference(got: Any, want: Any) -> Verdict | None:
    """The first difference. The tolerances are those of `torch.testing.assert_close`."""
    contrast = f"{describe(got)} for {describe(want)}"
    if isinstance(want, list | tuple):
        if not isinstance(got, tuple) or len(got) != len(want):
            return Verdict("wrong", "structure", contrast)
        return next(filter(None, map(difference, got, want)), None)
    if not isinstance(want, torch.Tensor):
        is_same = type(got) is type(want) and (got == want or repr(got) == repr(want) == "nan")
        return None if is_same else Verdict("wrong", "value", contrast)
    if not isinstance(got, torch.Tensor) or (got.dtype, got.shape) != (want.dtype, want.shape):
        return Verdict("wrong", "type", contrast)
    try:
        torch.testing.assert_close(got, want, equal_nan=True)
    except AssertionError as error:
        return Verdict("wrong", "values", " ".join(str(error).split()))
    return None


def without_ties(name: str, sample: Sample, result: Any) -> Any:
    """The result of an unstable sort, with the items that its indices pick in place of them."""
    x = sample.input
    if name in UNSTABLE_SELECTIONS:
        return result[0]
    if name not in UNSTABLE_SORTS or sample.kwargs.get("stable") or x.dim() == 0:
        return result
    dim = next(iter(sample.args[UNSTABLE_SORTS[name] :]), sample.kwargs.get("dim", -1))
    return x.gather(dim, result) if name == "argsort" else (result[0], x.gather(dim, result[1]))


def refusal(error: Exception) -> Verdict:
    message = f"{type(error).__name__}: {error}".splitlines()[0]
    return Verdict("refused", re.sub(r"-?\b\d+\b", "N", message)[:160], message)


def check(op: Op, function: Callable[..., Any], sample: Sample) -> Verdict:
    if sample.kwargs.get("dropout_p"):
        return Verdict("skipped")
    try:
        copy = sample.transform(lambda value: value.clone() if isinstance(value, torch.Tensor) else value)
        want = op(copy.input, *copy.args, **copy.kwargs)
    except Exception:
        return Verdict("skipped")
    arguments = [sample.input, *sample.args]
    if op.name in INPUT_SECOND:
        arguments[:2] = arguments[1::-1]
    try:
        got = to_torch(function(*to_serrate(arguments), **to_serrate(sample.kwargs)))
    except Exception as error:
        return refusal(error)
    found = difference(got, want)
    if found and found.kind == "values":
        found = difference(without_ties(op.name, sample, got), without_ties(op.name, sample, want))
    return found or Verdict("passed")


def floats_in(tree: Any) -> list[Any]:
    leaves = torch.utils._pytree.tree_leaves(tree)
    return [x for x in leaves if isinstance(x, sr.Tensor | torch.Tensor) and x.dtype.is_floating_point]


def weighted_total(tensors: list[Any], weights: list[Any]) -> Any:
    return sum((x * weight).sum() for x, weight in zip(tensors, weights, strict=True))


def check_gradients(op: Op, function: Callable[..., Any], sample: Sample, options: argparse.Namespace) -> Verdict:
    """Differentiates a weighted total of the results; for each further order, one of the gradients."""
    leaves, spec = torch.utils._pytree.tree_flatten(([sample.input, *sample.args], sample.kwargs))
    places = [at for at, leaf in enumerate(leaves) if getattr(leaf, "requires_grad", False)]
    variables = [leaves[at].detach() for at in places]
    variables = [(x.round() if options.kinks else x).requires_grad_() for x in variables]

    def call(called: Callable[..., Any], values: Any, is_ours: bool) -> list[Any]:
        given = dict(zip(places, values, strict=True))
        others = to_serrate(leaves) if is_ours else [x.clone() if torch.is_tensor(x) else x for x in leaves]
        arguments, keywords = spec.unflatten(given.get(at, leaf) for at, leaf in enumerate(others))
        if is_ours and op.name in INPUT_SECOND:
            arguments[:2] = arguments[1::-1]
        return floats_in(called(*arguments, **keywords))

    weights = []
    try:
        want = call(op, variables, False)
        for _ in range(options.gradients):
            weights.append([torch.randn_like(x) for x in want])
            total = weighted_total(want, weights[-1])
            want = list(torch.autograd.grad(total, variables, create_graph=True, materialize_grads=True))
    except Exception:
        return Verdict("skipped")

    def derivative(values: list[Any], order: int) -> Any:
        if order == 0:
            return call(function, values, True)
        return sr.grad(lambda xs: weighted_total(derivative(xs, order - 1), to_serrate(weights[order - 1])))(values)

    try:
        got = to_torch(derivative(to_serrate(variables), options.gradients))
    except Exception as error:
        return refusal(error)
    # Where PyTorch has no number, neither is any answer wrong.
    want = [x.detach().where(~x.isnan(), ours) for x, ours in zip(want, got, strict=True)]
    return difference(got, want) or Verdict("passed")


def samples_of(op: Op, dtype: Any, options: argparse.Namespace) -> list[Sample]:
    """At most `options.samples`, drawn from all of them, since the odd cases tend to come last."""
    torch.manual_seed(0)
    generate = op.reference_inputs if options.reference else op.sample_inputs
    samples = list(itertools.islice(generate("cpu", dtype, options.gradients > 0), MOST_GENERATED))
    return random.Random(0).sample(samples, options.samples) if 0 < options.samples < len(samples) else samples


def check_all(op: Op, function: Callable[..., Any], options: argparse.Namespace, pipe: Connection) -> None:
    """Sends each sample's description before its verdict, so that a crash can be blamed on it."""
    for dtype in (getattr(torch, name) for name in options.dtypes.split(",")):
        for sample in samples_of(op, dtype, options) if op.supports_dtype(dtype, "cpu") else ():
            pipe.send(describe_sample(sample))
            is_gradient = options.gradients > 0 and not sample.kwargs.get("dropout_p")
            pipe.send(check_gradients(op, function, sample, options) if is_gradient else check(op, function, sample))


def run(op: Op, function: Callable[..., Any], options: argparse.Namespace) -> list[Verdict]:
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=check_all, args=(op, function, options, writer))
    process.start()
    writer.close()
    verdicts, sample, ending = [], "(making samples)", None
    try:
        while reader.poll(options.timeout):
            if isinstance(message := reader.recv(), str):
                sample = message
            else:
                verdicts.append(message._replace(sample=sample))
        process.kill()
        ending = f"no answer in {options.timeout} s"
    except EOFError:
        pass
    process.join()
    if process.exitcode:
        ending = ending or f"exit status {process.exitcode}"
        verdicts.append(Verdict("crashed", ending, ending, sample))
    counts = collections.Counter(verdict.outcome for verdict in verdicts)
    print(f"{full_name(op)}: {', '.join(f'{count} {name}' for name, count in counts.items())}", file=sys.stderr)
    return verdicts


def print_failures(results: dict[str, list[Verdict]], outcome: str) -> None:
    kinds = collections.defaultdict(list)
    for name, verdicts in results.items():
        for verdict in verdicts:
            if verdict.outcome == outcome:
                kinds[name, verdict.kind].append(verdict)
    print(f"{outcome.upper()}: {len(kinds)} kinds")
    for (name, _), alike in kinds.items():
        print(f"  {name} x{len(alike)}: ({alike[0].sample}) -> {alike[0].detail[:200]}")


def report(results: dict[str, list[Verdict]], missing: list[str], seconds: float) -> dict[str, int]:
    """Prints the results, and returns the counts."""
    for outcome in ("crashed", "wrong", "refused"):
        print_failures(results, outcome)
    outcomes = {name: {each.outcome for each in verdicts} - {"skipped"} for name, verdicts in results.items()}
    untested = [name for name, found in outcomes.items() if not found]
    for title, names in (("MISSING", missing), ("PRESENT, WITH NO SAMPLE TO RUN", untested)):
        print(f"{title}: {len(names)}\n  {' '.join(names)}")

    counts = collections.Counter(each.outcome for verdicts in results.values() for each in verdicts)
    summary = {outcome: counts[outcome] for outcome in ("passed", "refused", "wrong", "crashed", "skipped")}
    samples = ", ".join(f"{count} {outcome}" for outcome, count in summary.items())
    total, passing = len(results) + len(missing), list(outcomes.values()).count({"passed"})
    print(
        f"{len(results)} of {total} operators exist, {passing} pass all samples; samples: {samples} ({seconds:.0f} s)"
    )
    return summary | {"opinfos": total, "present": len(results), "pass_all": passing}


def main() -> int:
    parser = argparse.ArgumentParser("./dev opinfo", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", metavar="REGEX", help="run the operators whose names match")
    parser.add_argument("--dtypes", help="by default float32,int64, or for gradients float64")
    parser.add_argument("--gradients", type=int, default=0, metavar="ORDER", help="compare derivatives with autograd's")
    parser.add_argument("--kinks", action="store_true", help="take them at whole numbers, which gives ties and zeros")
    parser.add_argument("--samples", type=int, default=30, help="the most for each operator and dtype; 0 for all")
    parser.add_argument("--reference", action="store_true", help="use PyTorch's larger set, `reference_inputs`")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for one sample")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every sample's outcome to this file")
    options = parser.parse_args()
    options.dtypes = options.dtypes or ("float64" if options.gradients else "float32,int64")

    start = time.monotonic()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)  # OpenMP's workers do not survive a fork
    from torch.testing._internal.common_methods_invocations import op_db  # it takes seconds, so not for --help

    ops = [op for op in op_db if re.search(options.only, full_name(op)) and not UNREPEATABLE.search(op.name)]
    ops = [op for op in ops if op.supports_autograd or not options.gradients]
    results = {full_name(op): run(op, function, options) for op in ops if (function := find(op))}
    missing = [name for name in map(full_name, ops) if name not in results]
    summary = report(results, missing, time.monotonic() - start)
    if options.json:
        records = {name: [each._asdict() for each in verdicts] for name, verdicts in results.items()}
        everything = {"torch": torch.__version__, "summary": summary, "missing": missing, "ops": records}
        options.json.write_text(json.dumps(everything, indent=1))
    return int(summary["wrong"] + summary["crashed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
