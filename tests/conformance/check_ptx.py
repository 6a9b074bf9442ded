#!/usr/bin/env python3
"""Gives the PTX of conformance cases to NVIDIA's assembler, which must accept it without a warning."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from check import Case, refusal_fault


class Assembler:
    def __init__(self, serrate: str, ptxas: str) -> None:
        self.serrate, self.ptxas = serrate, ptxas
        self.verdicts: dict[str, str | None] = {}  # by PTX, which many cases share

    def assemble(self, ptx: Path, architecture: str) -> str | None:
        command = [self.ptxas, "--gpu-name", architecture, "--warning-as-error", "-o", f"{ptx}.cubin", str(ptx)]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        return f"ptxas exits {run.returncode}: {run.stderr[:400]}" if run.returncode else None

    def fault(self, case: Case, architecture: str) -> str | None:
        with tempfile.TemporaryDirectory() as folder:
            source, args, ptx = Path(folder, "kernel.py"), Path(folder, "args.json"), Path(folder, "kernel.ptx")
            source.write_text(case["source"], encoding="utf-8")
            args.write_text(json.dumps(case["args"]), encoding="utf-8")
            command = [self.serrate, "explain", str(source), "--kernel", "f", "--args", str(args)]
            command += ["--stage", "asm", "--target", f"cuda:{architecture}"]
            run = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
            if run.returncode and "error" in case:
                return refusal_fault(run.returncode, run.stderr, case)
            if run.returncode:
                return f"exit {run.returncode}: {run.stderr[:400]}"
            if run.stdout not in self.verdicts:
                ptx.write_text(run.stdout, encoding="utf-8")
                self.verdicts[run.stdout] = self.assemble(ptx, architecture)
            return self.verdicts[run.stdout]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("serrate", help="the command to test")
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE.jsonl")
    parser.add_argument("--ptxas", default="ptxas", metavar="PROGRAM")
    parser.add_argument("--architectures", default="sm_80,sm_90", metavar="LIST")
    parser.add_argument("--every", default=1, type=int, metavar="N", help="only every Nth case")
    parser.add_argument("--jobs", default=len(os.sched_getaffinity(0)), type=int, metavar="N", help="cases at a time")
    settings = parser.parse_args()

    cases = [json.loads(line) for file in settings.files for line in file.read_bytes().splitlines() if line]
    jobs = [(case, target) for case in cases[:: settings.every] for target in settings.architectures.split(",")]
    assembler = Assembler(settings.serrate, settings.ptxas)
    with ThreadPoolExecutor(settings.jobs) as pool:
        faults = list(pool.map(lambda job: assembler.fault(*job), jobs))
    failures = [f"{case['name']}, {to}: {fault}" for (case, to), fault in zip(jobs, faults, strict=True) if fault]
    summary = f"{len(jobs) - len(failures)} passed, {len(failures)} failed; {len(assembler.verdicts)} distinct modules"
    print(*failures, summary, sep="\n")
    return 1 if failures or not assembler.verdicts else 0


if __name__ == "__main__":
    sys.exit(main())
