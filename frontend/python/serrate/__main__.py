"""The `serrate` command, which a wheel carries inside the package."""

import os
import sys


def main() -> None:
    os.execv(os.path.join(os.path.dirname(__file__), "bin", "serrate"), ["serrate", *sys.argv[1:]])


if __name__ == "__main__":
    main()
