"""Finds in a build's log what went wrong."""

import itertools
import re
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from linehound import cache
from linehound.errors import BuildError
from linehound.runtime.native.clang import VARIABLE, chosen
from linehound.runtime.source.git import Tree

# Stands before each command that linehound gives.
STEP = "linehound$ "
_READ_BYTES, _LINE_CHARACTERS, _SHOWN_LINES = 64 << 20, 300, 14
# The most telling come first. Last words, such as make's ***, only repeat that a step failed.
_ERRORS = [
    re.compile(pattern)
    for pattern in (
        r"^\S.*:\d+(:\d+)?: ((fatal )?error|Error|ERROR):|undefined reference to"
        r"|ld(\.\w+)?: (cannot find|error:)|multiple definition of|^CMake Error"
        r"|^configure: error:|^ERROR: |^clang\S*: error: (?!\w+ command failed)",
        r"^Traceback \(most|: (command )?not found$|No rule to make target|^\S+: \*\*\* .*Stop\.$"
        r"|^\S+:\d+: \*\*\* |^[^\s:]+: .*No such file or directory|^(\S+: )?(fatal|[Ee]rror):",
    )
]
_LAST_WORDS = re.compile(r"\*\*\* (?!Waiting)|^FAILED: ")
_GIVES_UP = re.compile(r"errors? (generated|occurred)|(step|command) failed")
_IGNORED = re.compile(r"^\S*make\S*: .*\(ignored\)$")
_LEADS_IN = re.compile(r"In file included from|: in function ")
_REJECTED = re.compile(r"(?:In file included from (.+?):\d+:$|(.+?):\d+:\d+: (?:fatal )?error: )")
_NEEDS_OPTIMISER = re.compile(r"undefined (reference to|symbol:)|expanded from macro 'assert'")
_OUTDATED = re.compile(
    r"undefined (reference to|symbol:)|No rule to make target|file not found|is missing on your"
    r"|config\.status: error|configure: .*syntax error"
)
_MISSING = re.compile(
    r"file not found|cannot find -l|unable to find library|: (command )?not found$|Could NOT find"
    r"|Could not find a package|No package '.*' found|No module named|Can't locate \S+ in @INC"
    r"|^make\S*: [^\s/]+: No such file|(configure: error|ERROR): .*(not found|not find|required)",
    re.MULTILINE,
)
_OFFLINE = re.compile(r"resolve host|failure in name resolution|[Nn]etwork is unreachable")


def errors_in(log: Path) -> str:
    """The first error with the lines that explain it or, if none stands out, the log's end."""
    lines = _without_ignored(last_step(log))
    # A script that goes on after an error, and ends with none, was only trying something.
    is_fatal = any(map(_LAST_WORDS.search, lines)) or any(
        pattern.search(line)
        for line in lines[-2 * _SHOWN_LINES :]
        for pattern in (*_ERRORS, _GIVES_UP)
    )
    for pattern in _ERRORS if is_fatal else ():
        if (start := next((n for n, line in enumerate(lines) if pattern.search(line)), -1)) >= 0:
            if lines[start].startswith("Traceback"):
                ends = (n for n in range(start + 1, len(lines)) if lines[n][:1] != " ")
                start = max(start, next(ends, len(lines)) - _SHOWN_LINES + 2)
            while start and _LEADS_IN.search(lines[start - 1]):
                start -= 1
            break
    else:
        end = next((n for n, line in enumerate(lines) if _LAST_WORDS.search(line)), len(lines))
        start = max(0, end - _SHOWN_LINES + 2)
    shown = [line for line, _ in itertools.groupby(lines[start:])][:_SHOWN_LINES]
    end = next((n for n, line in enumerate(shown) if _LAST_WORDS.search(line)), len(shown))
    return "\n".join(line[:_LINE_CHARACTERS] for line in shown[: end + 1])


def rejected_files(log: Path) -> tuple[str, ...]:
    """Bare names, since the compiler's paths are relative to folders that the log does not give."""
    found = filter(None, map(_REJECTED.match, last_step(log)))
    return tuple(sorted({PurePosixPath(match[1] or match[2]).name for match in found}))


def may_need_optimiser(log: Path) -> bool:
    """Only an optimiser removes a dead call, inlines a C99 `inline`, or goes with -DNDEBUG."""
    return log.exists() and any(map(_NEEDS_OPTIMISER.search, last_step(log)))


def may_be_outdated(log: Path) -> bool:
    """Whether a generated `configure` or Makefile.in may lack what its source has gained."""
    return log.exists() and any(map(_OUTDATED.search, last_step(log)))


def disk_was_full(log: Path) -> bool:
    """The compiler removes what it could not finish, so there may be room again by now."""
    return shutil.disk_usage(log).free < 1 << 20 or any(
        "No space left on device" in line for line in last_step(log)
    )


def build_error(label: str, tree: Tree, errors: str, log: Path, made: str = "") -> BuildError:
    lines = [f"The build of {label} ({tree.revision[:12]}) failed:", errors, f"Whole log: {log}"]
    return BuildError("\n".join(filter(None, [*lines, next(_hints(tree, errors, log), ""), made])))


def _hints(tree: Tree, errors: str, log: Path) -> Iterator[str]:
    if log.exists() and disk_was_full(log):
        yield f"The disk of {cache.root()} is full. LINEHOUND_CACHE can name another."
    named = [
        path
        for path in tree.missing_submodules
        if re.search(rf"\b({re.escape(PurePosixPath(path).name)}|submodules?)\b", errors, re.I)
    ]
    if names := ", ".join(named):
        yield f"Submodules are missing ({names}): git submodule update --init --recursive"
    if _OFFLINE.search(errors):
        yield "A build has no network. Install what it fetches, or switch that off with --build."
    if re.search(r"'omp\.h' file not found|-lomp\b", errors):
        yield f"clang needs its own OpenMP: apt-get install libomp-{chosen().version}-dev"
    if _MISSING.search(errors):
        yield "If that is a dependency: install it, or name its folder with --mount."
    if log.exists() and rejected_files(log):
        yield f"If your own compiler accepts that, a newer clang may too: name it in {VARIABLE}."


def _without_ignored(lines: list[str]) -> list[str]:
    """Leaves out what came up to the last failure that make was told to ignore."""
    end = next((n for n, line in enumerate(lines) if _LAST_WORDS.search(line)), len(lines))
    start = max((n + 1 for n in range(end) if _IGNORED.search(lines[n])), default=0)
    # In a parallel build the real error can come before that.
    has_error = any(pattern.search(line) for line in lines[start : end + 1] for pattern in _ERRORS)
    return lines[start:] if has_error else lines


def last_step(log: Path) -> list[str]:
    """What the last of our commands printed. A probe's errors in an earlier one are no fault."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _READ_BYTES))
        text = file.read().decode(errors="replace")
    return [line[:2000] for line in f"\n{text}".rpartition(f"\n{STEP}")[2].splitlines()[1:]]
