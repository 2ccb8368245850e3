"""Brings the files that a run has written out of the suite's sandbox."""

import shlex
import tarfile

from linehound.export.proving import files_of_tar
from linehound.runtime.build.built import SOURCE
from linehound.runtime.suite.view import BuiltSuite

_MARK = f"{SOURCE}/linehound-started"
_PACKING = """cd {folder} && mkdir /tmp/said
{command} >/tmp/said/stdout 2>/tmp/said/stderr
find . -type f -newer {mark} -size -4M | head -n 200 | tar -cf - -T - -C /tmp/said stdout stderr
"""


def mark_start(suite: BuiltSuite) -> None:
    # The clock of a file system ticks only every few milliseconds.
    suite.first_view.ask(f"touch {_MARK} && sleep 0.02")


def written_files(suite: BuiltSuite, folder: str = SOURCE, command: str = ":") -> dict[str, bytes]:
    """Runs `command`. Gives its "stdout" and "stderr", and what is newer than the mark."""
    script = _PACKING.format(folder=shlex.quote(folder), command=command, mark=_MARK)
    try:
        return files_of_tar(suite.first_view.ask(script))
    except tarfile.TarError:
        return {}
