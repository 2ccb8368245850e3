"""Writes all mutants into one tree, each behind a switch that the environment turns on.

A mutant's text gets line numbers of its own. So the compiler's errors name the mutant that does not
compile, and the line flags show which ones a build really holds.
"""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from linehound.mutants import Form, Mutant, switch_of
from linehound.runtime.build import build_log
from linehound.runtime.build.built import Build
from linehound.runtime.build.line_map import LineMap
from linehound.targets import Target

_FIRST_LINE, _LINES_OF_ONE = 5_000_000, 10_000
# It declares what it needs, since a file may be included anywhere, and any number of times.
_IS_ON = (
    '__extension__({{ extern char *linehound_getenv(const char *) __asm__("getenv"); '
    "static char linehound_state; if (!linehound_state) "
    'linehound_state = linehound_getenv("{}") ? 1 : 2; linehound_state == 1; }})'
)
# What stands before and after the commit's own text.
_AROUND: dict[Form, tuple[str, str]] = {
    "statements": ("{{ if ({}) {{ {}\n}} else {{", "} }"),
    "condition": ("({} ? !!({}\n) : !!(", "))"),
    "value": ("({} ? ({}\n) : (", "))"),
}
_PLACE = re.compile(r"([^\s:/]+):(\d+)(?::\d+: (?:(?:fatal )?error|note)|: undefined)")
_UNDEFINED = re.compile(r"undefined (?:symbol: |reference to `)(\w+)")


def compile_switchable(
    base: Build, mutants: Sequence[Mutant], tree: Path, compile_all: Callable[[], bool], log: Path
) -> bool:
    """In `tree`, a copy of the base's. It compiles again without those that the errors blame."""
    left = list(mutants)
    for _ in range(len(mutants) + 1):
        for path in {mutant.line.path for mutant in mutants}:
            text = _switchable(base.source_bytes(path), [m for m in left if m.line.path == path])
            # A build may have put a link anywhere in its tree.
            file = Path(os.path.realpath(tree / path))
            if file.is_relative_to(tree.resolve()) and file.is_file() and file.read_bytes() != text:
                file.unlink()
                file.write_bytes(text)
        if compile_all():
            return True
        blamed = _blamed("\n".join(build_log.last_step(log)), left, base.manifest.failure is None)
        if not blamed:
            break
        left = [mutant for mutant in left if mutant not in blamed]
    return False


def held_by(
    build: Build, mutants: Sequence[Mutant], targets: Sequence[Target] = ()
) -> list[Mutant]:
    """Those that compiled, unless the programs were made from a copy that lacks them."""
    probes = {target.line: target.probes for target in targets}
    lines = LineMap.of(build, None)
    flagged = {
        _owner(n) for path in lines.files for n in lines.between(path, _FIRST_LINE, 1 << 31)[0]
    }
    return [
        mutant
        for mutant in mutants
        if switch_of(mutant.number).encode() in build.source_bytes(mutant.line.path)
        if mutant.number in flagged or not lines.slots(probes.get(mutant.line) or [mutant.line])
    ]


def _switchable(text: bytes, mutants: Sequence[Mutant]) -> bytes:
    """Text is only added, so mutants may lie inside each other."""
    additions = []
    for mutant in mutants:
        before, after = _AROUND[mutant.form]
        before = before.format(_IS_ON.format(switch_of(mutant.number)), mutant.replacement)
        own = f"\n#line {_FIRST_LINE + mutant.number * _LINES_OF_ONE}\n{before}"
        number = text.count(b"\n", 0, mutant.start) + 1
        # Of two around the same text, the one that takes statements is the outer.
        depth = (mutant.start - mutant.end, mutant.form != "statements", mutant.number)
        additions.append((mutant.start, 1, depth, f"{own}\n#line {number}\n"))
        place = 0 if mutant.end > mutant.start else 2
        additions.append((mutant.end, place, (-depth[0], not depth[1], -depth[2]), after))
    pieces, done = [], 0
    for offset, _, _, addition in sorted(additions):
        pieces += [text[done:offset], addition.encode()]
        done = offset
    return b"".join(pieces) + text[done:]


def _owner(line: int) -> int:
    return (line - _FIRST_LINE) // _LINES_OF_ONE


def _blamed(said: str, mutants: list[Mutant], must_build: bool) -> list[Mutant]:
    """By the best evidence that there is. `must_build`: the commit itself builds whole."""
    places = [(name, int(number)) for name, number in _PLACE.findall(said)]
    owners, missing = {_owner(number) for _, number in places}, _UNDEFINED.findall(said)
    if named := [m for m in mutants if m.number in owners]:
        return named
    if not must_build:
        return []
    if callers := [m for m in mutants if {*re.findall(r"\w+", m.replacement)} & {*missing}]:
        return callers
    for name, number in places:
        own = (m for m in mutants if os.path.basename(m.line.path) == name)
        if above := [mutant for mutant in own if mutant.line.number <= number]:
            return above[-1:]
    return mutants[len(mutants) // 2 :]
