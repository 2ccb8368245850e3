"""Compares what changed functions, and those that a test calls, return and write.

gdb reads the debug information once (ask_gdb.py). In a run of its own, native/preload/values.c
then records the values field by field, so that padding and addresses play no part.
"""

import contextlib
import json
import mmap
import posixpath
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from linehound import cache
from linehound.runtime.build.built import SOURCE, Build, Module
from linehound.runtime.execute.changed_functions import ChangedFunctions
from linehound.runtime.execute.runs import Run
from linehound.runtime.execute.sandboxes import USUAL, Memory
from linehound.runtime.execute.side import OneSide
from linehound.runtime.library.compiling import Compiled
from linehound.runtime.native.tools import find_tool
from linehound.runtime.source.names import plain_name
from linehound.targets import Side
from linehound.tests import Test
from linehound.verdicts import FirstDifference

_VARIABLE, _RECORDS, _PLAN = "LINEHOUND_WATCH", ".linehound-values", "plan"
_GDB_SETTINGS = ("auto-load off", "debuginfod enabled off", "debug-file-directory", "confirm off")
_GDB_SECONDS, _MAX_MODULES = 20, 3
# The plan is passed in a variable, and Linux limits how long one may be.
_MAX_PLAN_BYTES = 100_000


class Call(NamedTuple):
    """Values by their paths, such as `out->size`."""

    at_entry: dict[str, str]
    at_return: dict[str, str]


class ValueDifference(NamedTuple):
    function: str
    # Whether the test's own code calls the function, which no commit can then have adapted.
    is_outer: bool
    call: str
    path: str
    before: str
    after: str
    # Whether the commit's value stays the same in other memory. The parent's always does.
    is_steady: bool = True

    @property
    def shown(self) -> FirstDifference:
        at = f"{self.path} of call {self.call}"
        return FirstDifference(
            f"values of {plain_name(self.function)}", at, (self.before,), (self.after,)
        )


class Values:
    def __init__(
        self,
        functions: ChangedFunctions,
        builds: Mapping[Side, Build],
        sides: Mapping[Side, OneSide],
    ) -> None:
        self._functions, self._builds, self._sides = functions, builds, sides
        self._plans: dict[tuple[str, ...], str] = {}

    def first_difference(self, test: Test, runs: Mapping[Side, Run]) -> ValueDifference | None:
        """It passes over values that depend on where memory lies, or on what fresh memory holds.

        The exception is a value that the test gets, and that does so only on the commit.
        """
        found = list(self._differences(test, runs, USUAL))
        again = set(self._differences(test, runs, Memory(is_shifted=True))) if found else ()
        anew = {each._replace(after="") for each in again if each.is_outer}
        steady = [each for each in found if each in again]
        unsteady = [e._replace(is_steady=False) for e in found if e._replace(after="") in anew]
        return max(steady + unsteady, key=lambda each: each.is_outer, default=None)

    def _differences(
        self, test: Test, runs: Mapping[Side, Run], memory: Memory
    ) -> Iterator[ValueDifference]:
        """Each function's first difference, in the order in which they return on the commit."""
        if not (new := self._records("after", test, runs["after"], memory)):
            return
        old, settled = self._records("before", test, runs["before"], memory), set[str]()
        for (label, number), record in new.items():
            if label in settled or old.get((label, number), record) == record:
                continue
            one, other = _call_of(old[label, number]), _call_of(record)
            name, _, is_outer = label.rsplit("#", 2)
            if not _have_same_arguments(one, other):
                settled.add(label)
            elif path := next(_differing_paths(one, other), None):
                settled.add(label)
                values = one.at_return[path], other.at_return[path]
                yield ValueDifference(
                    name, is_outer == "1", number, path.partition("#")[0], *values
                )

    def _records(
        self, side: Side, test: Test, usual: Run, memory: Memory
    ) -> dict[tuple[str, str], str]:
        """The values by function and number of call, unless the breakpoints disturb the program."""
        if not (plan := self._plan(side, test)):
            return {}
        steps = [step.with_variable(_VARIABLE, plan) for step in test.steps]
        run = self._sides[side].run(test.with_steps(steps), memory=memory)
        if run.execution.ended_by != usual.execution.ended_by:
            return {}
        lines = run.files.get(_RECORDS, b"").decode(errors="replace").split("\n")
        rows = (line.split("\t", 2) for line in lines)
        return {(row[0], row[1]): row[2] for row in rows if row[2:] and row[0].count("#") > 1}

    def _plan(self, side: Side, test: Test) -> str:
        build, headers = self._builds[side], list[str]()
        if test.source and isinstance(made := self._sides[side].compiled(test), Compiled):
            build, test = made.build, made.running(test)
            headers = sorted(map(posixpath.basename, self._sides[side].interface.library.headers))
        programs = set(map(build.find_program, test.programs))
        if (key := (build.key, *sorted(programs))) not in self._plans:
            # An exit status shows what main() returns.
            changed = {name: path for name, path in self._functions.paths.items() if name != "main"}
            self._plans[key] = _plan_of(build, programs, changed, headers)
        return self._plans[key]


def _call_of(record: str) -> Call:
    halves = (half.split("\t") for half in f"\t{record}".partition("\t|")[::2])
    return Call(*(dict(leaf.partition("=")[::2] for leaf in half if leaf) for half in halves))


def _have_same_arguments(one: Call, other: Call) -> bool:
    """What a pointer leads to may not be set yet, so only numbers and null pointers count."""
    return all(
        other.at_entry.get(path, value) == value
        for path, value in one.at_entry.items()
        if path.partition("#")[0].isidentifier() and not value.startswith('"')
    )


def _differing_paths(old: Call, new: Call) -> Iterator[str]:
    """What the parent leaves alone may be unset, and counts only if both sides found it alike."""
    for path, value in old.at_return.items():
        found = old.at_entry.get(path)
        is_meant = found != value or found == new.at_entry.get(path)
        if is_meant and new.at_return.get(path, value) != value:
            yield path


def _plan_of(build: Build, programs: set[str], changed: dict[str, str], headers: list[str]) -> str:
    """`headers` are the public ones, for a program that is compiled from a test."""
    names = [name.encode() for name in changed]
    modules = [
        module
        for module in build.manifest.modules
        if (module.path in programs or not (module.is_program or headers))
        and (headers or _holds_any(build, module, names))
    ]
    if not (modules and (gdb := find_tool("gdb"))):
        return ""
    sandbox, script = build.sandbox(), Path(__file__).with_name("ask_gdb.py").read_text()
    unique = {module.build_id: posixpath.join(SOURCE, module.path) for module in modules}
    wanted = {
        "modules": [(sandbox.path(p), i, bool(headers)) for i, p in unique.items()][:_MAX_MODULES],
        "changed": {name: f"{posixpath.basename(p)}:{name}" for name, p in changed.items()},
        "root": f"{build.manifest.root}/",
        "headers": headers,
    }

    def make(folder: Path) -> None:
        argv = [gdb, "-nx", "-batch", *(f"-iex=set {setting}" for setting in _GDB_SETTINGS)]
        argv.append("-ex=python import os; exec(os.environ['SCRIPT'])")
        asking = sandbox.with_environment({"SCRIPT": script, "WANTED": json.dumps(wanted)})
        said = b""
        with contextlib.suppress(subprocess.TimeoutExpired):
            said = asking.run(argv, cwd=SOURCE, timeout=_GDB_SECONDS).stdout
        plans = b" ".join(line for line in said.split(b"\n") if line.startswith(b"M "))
        is_fit = len(plans) < _MAX_PLAN_BYTES and b"\0" not in plans
        (folder / _PLAN).write_bytes(plans * is_fit)

    folder = cache.obtain("programs", cache.key_of(build.key, script, json.dumps(wanted)), make)
    return (folder / _PLAN).read_text(errors="replace")


def _holds_any(build: Build, module: Module, names: list[bytes]) -> bool:
    with (
        build.file_of(module).open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return any(content.find(name) >= 0 for name in names)
