"""The `tokmill` command, and `python -m tokmill`."""

import sys

from tokmill.cli.commands import invoke, own_process


def main() -> None:
    own_process(lambda: invoke(sys.argv[1:]))


if __name__ == "__main__":
    main()
