"""The `serrate` command, which a wheel carries inside the package."""

import os
import signal
import sys


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and `serrate info | head` would complain
    os.execv(os.path.join(os.path.dirname(__file__), "bin", "serrate"), ["serrate", *sys.argv[1:]])


if __name__ == "__main__":
    main()
