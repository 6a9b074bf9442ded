"""Where the build is, and running its programs."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
COMMAND = BUILD / "serrate"


def output_of(*command: str | Path, status: int | None = 0) -> str:
    """All that it prints. A `status` of None accepts any."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    assert status in (None, done.returncode), done.stdout
    return done.stdout
