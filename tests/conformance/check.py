#!/usr/bin/env python3
"""Runs conformance cases through the command. Options after `--` go to `serrate run`.

A case is a line of JSON with a `name`, a `source` whose kernel is `f`, and `args`. It has either `results` with `rtol`
and `atol` (both 0: the same bits), or `error`, one or more phrases that the message must contain. The answers are those
of eager PyTorch 2.10 on CPU, row by row for ragged arguments.
"""

import argparse
import json
import math
import os
import select
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Case = dict[str, Any]
Run = subprocess.CompletedProcess[str]

TIMEOUT_SECONDS = 60


def rounded(value: float, dtype: str) -> float:
    """The nearest value of `dtype`, so that any spelling which reads back exactly compares equal."""
    if dtype == "float64" or not math.isfinite(value):
        return value
    code = "e" if dtype == "float16" else "f"
    packed = struct.pack(code, value)
    if dtype == "bfloat16":
        (bits,) = struct.unpack("I", packed)
        packed = struct.pack("I", (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000)
    return float(struct.unpack(code, packed)[0])


def same_element(got: Any, want: Any, dtype: str, case: Case) -> bool:
    if "float" not in dtype or type(got) not in (int, float):
        return type(got) is type(want) and got == want
    a, b = rounded(float(got), dtype), rounded(float(want), dtype)
    if math.isfinite(b) and (case["rtol"] or case["atol"]):
        return bool(abs(a - b) <= case["atol"] + case["rtol"] * abs(b))
    return repr(a) == repr(b)  # NaN equals NaN, and -0.0 is not 0.0


def data_fault(got: Any, want: Any, dtype: str, case: Case, place: str = "data") -> str | None:
    if not isinstance(want, list):
        return None if same_element(got, want, dtype, case) else f"{place} is {got}, should be {want}"
    if not isinstance(got, list) or len(got) != len(want):
        return f"{place} should have {len(want)} items"
    faults = (data_fault(got[i], item, dtype, case, f"{place}[{i}]") for i, item in enumerate(want))
    return next(filter(None, faults), None)


def results_fault(output: str, case: Case) -> str | None:
    results = json.loads(output)["results"]
    if len(results) != len(case["results"]):
        return f"{len(results)} results, should be {len(case['results'])}"
    for got, want in zip(results, case["results"], strict=True):
        for key in ("dtype", "shape"):
            if got[key] != want[key]:
                return f"{key} is {got[key]}, should be {want[key]}"
        if fault := data_fault(got["data"], want["data"], want["dtype"], case):
            return fault
    return None


def refusal_fault(status: int, message: str, case: Case) -> str | None:
    phrases = case["error"] if isinstance(case["error"], list) else [case["error"]]
    # The sanitizers also exit with 1.
    sanitizer = "Sanitizer" in message or "runtime error:" in message
    if status == 1 and not sanitizer and all(phrase in message for phrase in phrases):
        return None
    return f"should exit 1 saying {phrases}; exit {status}: {message[:400]}"


class Command:
    """Starts a process for each call."""

    def __init__(self, program: str) -> None:
        self.program = program

    def run(self, words: list[str]) -> Run:
        command = [self.program, *words]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_SECONDS)

    def finish(self) -> str | None:
        """Ends any process that is still running, and says what was wrong with its exit."""
        return None


class Batch(Command):
    """Gives the calls to one process of command_batch.c. After finish(), the next call starts another."""

    process: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        self.replies, theirs = os.pipe()
        self.outputs = [tempfile.TemporaryFile(buffering=0) for _ in range(2)]  # noqa: SIM115
        stdout, stderr = self.outputs
        command = [self.program, str(theirs)]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, pass_fds=[theirs])
        os.close(theirs)
        return process

    def take_outputs(self) -> list[str]:
        texts = []
        for output in self.outputs:
            output.seek(0)
            texts.append(output.read().decode(errors="replace"))
            output.seek(0)  # the process shares this position
            output.truncate()
        return texts

    def run(self, words: list[str]) -> Run:
        process = self.process = self.process or self.start()
        assert process.stdin
        os.write(process.stdin.fileno(), b"".join(os.fsencode(word) + b"\0" for word in ["serrate", *words, ""]))
        if not select.select([self.replies], [], [], TIMEOUT_SECONDS)[0]:
            process.kill()
            raise subprocess.TimeoutExpired(words, TIMEOUT_SECONDS)
        if reply := os.read(self.replies, 1):
            return Run(words, reply[0], *self.take_outputs())
        # It has ended, and no status of its own must pass for a refusal or a success.
        status = process.wait()
        return Run(words, status if status < 0 else 255, *self.take_outputs())

    def finish(self) -> str | None:
        process, self.process = self.process, None
        if not process:
            return None
        process.communicate()
        message = self.take_outputs()[1]
        os.close(self.replies)
        for output in self.outputs:
            output.close()
        return f"exit {process.returncode}: {message[:4000]}" if process.returncode else None


def case_fault(command: Command, case: Case, options: list[str]) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        source, args = Path(folder, "kernel.py"), Path(folder, "args.json")
        source.write_text(case["source"], encoding="utf-8")
        args.write_text(json.dumps(case["args"]), encoding="utf-8")
        try:
            run = command.run(["run", str(source), "--kernel", "f", "--args", str(args), "--json", *options])
        except subprocess.TimeoutExpired:
            return f"no answer in {TIMEOUT_SECONDS} s"
    message = run.stderr.strip()
    if "error" in case:
        return refusal_fault(run.returncode, message, case)
    if run.returncode:
        return f"exit {run.returncode}: {message[:400]}"
    try:
        return results_fault(run.stdout, case)
    except (ValueError, KeyError, TypeError, OverflowError):
        return f"malformed output: {run.stdout[:400]}"


def failures_of(command: Command, cases: list[Case], options: list[str]) -> list[str]:
    failures = []
    for case in cases:
        if fault := case_fault(command, case, options):
            failures.append(f"{case['name']}: {fault}")
            command.finish()  # so that one fault cannot spoil the cases after it
    if fault := command.finish():  # the sanitizers report leaks now
        failures.append(f"after the last case: {fault}")
    return failures


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("serrate", help="the command to test")
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE.jsonl")
    parser.add_argument("--batch", action="store_true", help="that is command_batch, which runs many in one process")
    parser.add_argument("--device", metavar="NAME", help="where the kernels run")
    parser.add_argument("--match", default="", metavar="TEXT", help="only the cases whose names contain TEXT")
    parser.add_argument("--every", default=1, type=int, metavar="N", help="only every Nth case")
    parser.add_argument("--jobs", default=len(os.sched_getaffinity(0)), type=int, metavar="N", help="cases at a time")
    split = argv.index("--") if "--" in argv else len(argv)
    settings, options = parser.parse_args(argv[:split]), argv[split + 1 :]
    options += ["--device", settings.device] if settings.device else []

    cases = [json.loads(line) for file in settings.files for line in file.read_bytes().splitlines() if line]
    cases = [case for case in cases if settings.match in case["name"]][:: settings.every]
    kind, jobs = Batch if settings.batch else Command, settings.jobs
    with ThreadPoolExecutor(jobs) as pool:
        shares = pool.map(lambda job: failures_of(kind(settings.serrate), cases[job::jobs], options), range(jobs))
    failures = [failure for share in shares for failure in share]
    print(*failures, f"{len(cases) - len(failures)} passed, {len(failures)} failed", sep="\n")
    return 1 if failures or not cases else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
