"""The process around the command. It imports nothing of ours until Ctrl-C is safe."""

import os
import signal
import sys

_COULD_NOT_TEST, _INTERRUPTED = 3, 130


def start() -> None:
    _leave_on_signal(_INTERRUPTED)
    if sys.getfilesystemencoding() != "utf-8":
        # Names from git and suites are UTF-8, and must be usable as paths and in output.
        os.environ["PYTHONUTF8"] = "1"
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    try:
        from linehound.cli import main, streams

        streams.outlast_their_readers()
        main()
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:
            # Python would wait for the workers' threads, which may be minimising.
            os._exit(_INTERRUPTED)
        _leave_on_signal(int(ending.code or 0))
        raise
    except KeyboardInterrupt:
        os._exit(_INTERRUPTED)
    except Exception as error:
        # Such as a broken installation. Python's own status would be 1, which means a regression.
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(_COULD_NOT_TEST)


def _leave_on_signal(status: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: os._exit(status))


if __name__ == "__main__":
    start()
