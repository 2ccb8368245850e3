"""What the preprocessor makes of a build's units."""

import os
import re
import subprocess
from pathlib import PurePosixPath

from linehound.runtime.build.built import Build, CompileCommand

_SECONDS = 120
# The units that are tried for a header.
_MAX_UNITS = 8
# A macro's call is expanded on its first line, and gets the number of its last.
_LONGEST_CALL = 30
_MARKER = re.compile(rb'# (\d+) "(.*)"[ \d]*')


def preprocessed(build: Build, command: CompileCommand, *flags: str) -> bytes | None:
    """None if that fails, as it does when the build has removed the source again."""
    argv = [command.compiler, *command.flags, "-E", *flags, command.source]
    try:
        done = build.sandbox().run(argv, cwd=command.directory, timeout=_SECONDS)
    except (subprocess.TimeoutExpired, OSError):
        return None
    return None if done.returncode else done.stdout


def own_line_numbers(build: Build, path: str) -> set[int]:
    """The lines of a file whose code holds their own number, as __LINE__ puts it there."""
    stem = PurePosixPath(path).stem.encode()

    def remoteness(command: CompileCommand) -> int:
        unit = build.relative(os.path.join(command.directory, command.source)) or ""
        return 0 if unit == path else 1 if stem in build.source_bytes(unit) else 2

    for command in sorted(build.manifest.commands, key=remoteness)[:_MAX_UNITS]:
        numbers, is_seen, is_inside, line = set[int](), False, False, 0
        for row in (preprocessed(build, command) or b"").split(b"\n"):
            if marker := _MARKER.fullmatch(row):
                name, line = os.fsdecode(marker[2]), int(marker[1])
                is_inside = name.endswith(PurePosixPath(path).name) and (
                    build.relative(os.path.join(command.directory, name)) == path
                )
                is_seen |= is_inside
                continue
            if is_inside:
                found = map(int, re.findall(rb"\d{1,9}", row))
                numbers.update(n for n in found if line <= n <= line + _LONGEST_CALL)
                numbers.update([line] * bool(re.search(rb"__builtin_LINE|source_location", row)))
            line += 1
        if is_seen:
            return numbers
    return set()
