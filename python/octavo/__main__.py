"""The `octavo` command. This process becomes the program."""

import os
import signal
import sys

from octavo._process import environment, program


def main() -> None:
    for number in (
        signal.SIGPIPE,
        signal.SIGXFSZ,
    ):  # Python ignores them, which would be inherited.
        signal.signal(number, signal.SIG_DFL)
    os.execve(program(), ["octavo", *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()
