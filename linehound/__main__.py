import os
import sys

from linehound.cli import main


def start() -> None:
    if sys.getfilesystemencoding() != "utf-8":
        # Names from git and suites are UTF-8, and must be usable as paths and in output.
        os.environ["PYTHONUTF8"] = "1"
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    main()


if __name__ == "__main__":
    start()
