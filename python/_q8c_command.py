"""Starts the native command. It lies outside the package, whose imports take ten times as long."""

import os
import signal
import sys


def main() -> None:
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    command = os.path.join(os.path.dirname(__file__), "q8c", "q8c")  # noqa: PTH118, PTH120
    os.execv(command, ["q8c", *sys.argv[1:]])
