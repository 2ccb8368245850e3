"""Finds in a build's log what went wrong."""

import re
import shutil
from pathlib import Path, PurePosixPath

from linehound import cache
from linehound.errors import BuildError
from linehound.runtime.source.git import Tree

_TAIL_BYTES = 1 << 20
_ERROR = re.compile(r"\berror\b|undefined reference|not found|No rule to make|\*\*\*", re.I)
_REJECTED = re.compile(r"(?:In file included from (.+?):\d+:$|(.+?):\d+:\d+: (?:fatal )?error: )")


def errors_in(log: Path) -> str:
    """The first errors with the lines that explain them or, if none stands out, the log's end."""
    lines = _tail(log)
    compiler = [n for n, line in enumerate(lines) if "error: " in line or "Error " in line[:12]]
    others = [n for n, line in enumerate(lines) if _ERROR.search(line)]
    start = max(0, compiler[0] - 2) if compiler else max(0, (others or [len(lines)])[-1] - 10)
    return "\n".join(line[:300] for line in lines[start : start + 14])


def rejected_files(log: Path) -> tuple[str, ...]:
    """Bare names, since the compiler's paths are relative to folders that the log does not give."""
    found = filter(None, map(_REJECTED.match, _tail(log)))
    return tuple(sorted({PurePosixPath(match[1] or match[2]).name for match in found}))


def disk_was_full(log: Path) -> bool:
    """The compiler removes what it could not finish, so there may be room again by now."""
    return shutil.disk_usage(log).free < 1 << 20 or any(
        "No space left on device" in line for line in _tail(log)
    )


def build_error(label: str, tree: Tree, errors: str, log: Path, hint: str = "") -> BuildError:
    lines = [f"The build of {label} ({tree.revision[:12]}) failed:", errors, f"Whole log: {log}"]
    if tree.missing_submodules:
        lines.append(
            f"Submodules are missing ({', '.join(tree.missing_submodules)}): "
            "git submodule update --init --recursive"
        )
    if log.exists() and disk_was_full(log):
        lines.append(f"The disk of {cache.root()} is full. LINEHOUND_CACHE can name another.")
    return BuildError("\n".join(filter(None, [*lines, hint])))


def _tail(log: Path) -> list[str]:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        return file.read().decode(errors="replace").splitlines()
