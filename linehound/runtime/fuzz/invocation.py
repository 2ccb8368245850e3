"""How afl-fuzz is started for a round: its options, its variables and its folder."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Literal

from msgspec.structs import replace

from linehound.errors import ToolError
from linehound.runtime.build.built import ADDED, Build
from linehound.runtime.build.line_map import LineMap
from linehound.runtime.execute.stage import LOADER_VARIABLES, Stage
from linehound.runtime.fuzz.focus import Judged, focus_records, watched_lines
from linehound.runtime.fuzz.layout import RANGE, layout_of
from linehound.runtime.native import tools
from linehound.runtime.sandbox.bubblewrap import Mount
from linehound.runtime.sandbox.helpers import LIBRARY, compiled_helpers
from linehound.runtime.sandbox.workspace import Workspace
from linehound.settings import Settings
from linehound.targets import Subject
from linehound.tasks import Fuzz
from linehound.tests import COMMAND_FILE, INPUT, Command, Test

# The folders in which our mutator leaves what must be judged: new differences, and other finds.
DIFFERING, REPORTED = "differing", "reported"
# The file in which it counts what it has reported, by the ways in which the sides part.
WAYS = "ways"
# As mutator/batch.h needs.
BATCH_BYTES = 32 << 20
# A slower input counts as a hang.
_TIMEOUT_MS, _CAUTIOUS_TIMEOUT_MS = 250, 1000
# afl-fuzz sleeps for two seconds if it does not know one of these.
_ENVIRONMENT = {
    # These stand in for the host settings that afl-fuzz would like to have changed.
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": "1",
    "AFL_SKIP_CPUFREQ": "1",
    "AFL_NO_AFFINITY": "1",
    "AFL_NO_UI": "1",
    "AFL_QUIET": "1",
    "AFL_FAST_CAL": "1",
    "AFL_FORKSRV_INIT_TMOUT": "30000",
}
# The Executors get the report. Here a crash only has to be quick, and memory to stay small.
_QUICK_CRASHES = (
    "handle_segv=0:handle_abort=0:handle_sigill=0:handle_sigfpe=0:handle_sigbus=0:"
    "malloc_context_size=0:max_allocation_size_mb=512:quarantine_size_mb=8"
)
# This has mutator/restoring.h put back what a test's earlier steps left, except the file $1.
_KEEPING = """rm -f ../kept/*; n=0; find . -type f | while IFS= read -r path; do
[ "$path" = "./$1" ] || { cp "$path" ../kept/$n; ln -s "$path" ../kept/$n.path; n=$((n + 1)); }
done; shift; exec env "$@"
"""
_OPTION = re.compile(r"--?[A-Za-z]")
# AFL++ runs each input with new coverage several times, and this focus leaves it none.
_NO_CODE = bytes(RANGE.size)

# One that compares hands its inputs to one that replays them on the other side.
Duty = Literal["alone", "compares", "replays"]


class Invocation:
    def __init__(
        self,
        task: Fuzz,
        test: Test,
        name: str,
        build: Build,
        subject: Subject,
        settings: Settings,
        is_cautious: bool,
        duty: Duty,
    ) -> None:
        self._task, self._settings, self._test, self._name = task, settings, test, name
        self._build, self._subject, self._is_cautious, self._duty = (
            build,
            subject,
            is_cautious,
            duty,
        )
        self._afl = tools.require_tool("afl-fuzz")
        self._stage = Stage(build, settings)
        program = build.find_program(test.command.program)
        if program not in build.programs:
            raise ToolError(f"AFL++ cannot fuzz the script {program}, only a built program.")
        self._is_harness = program.startswith(f"{ADDED}/")
        self.sandbox = self._stage.sandbox.with_mounts(Mount(_fuzzing_helpers(), "/fuzzing"))
        self._helpers = self.sandbox.path("/fuzzing")
        self._words = _words_for(subject, test, name) if task.dictionary else []
        self._place = f"input/{name}" if name == COMMAND_FILE else self._stage.place_of(name)
        self._lines = LineMap.of(build, program)
        self._focus = _NO_CODE if duty == "replays" else b""
        if task.focus and not self._focus:
            self._focus = focus_records(subject.sides[task.side], self._lines)

    def set_up(self, workspace: Workspace, seeds: Sequence[bytes], judged: Judged) -> None:
        test, lines = self._test, self._lines
        self._stage.set_up(workspace, test)
        workspace.make_folders("seeds", "inbox", "words", "kept", "pool", DIFFERING, REPORTED)
        for number, other in enumerate(test.files.keys() - {self._name, INPUT}):
            workspace.write(f"kept/{number}", test.files[other])
            workspace.link(f"kept/{number}.path", other)
        for number, seed in enumerate(seeds):
            workspace.write(f"seeds/{number:05}", seed)
        for number, word in enumerate(self._words):
            workspace.write(f"words/{number}", word.encode("latin-1"))
        workspace.write("focus", self._focus)
        workspace.write("layout", layout_of(self._build, lines))
        if self._task.tokens:
            workspace.write("watched", watched_lines(self._subject, self._task.side, lines, judged))
            workspace.write("flags", lines.header.ljust(lines.size, b"\0"))

    def launch(
        self, on_its_core: Sequence[str], work: str
    ) -> tuple[Sequence[str], Mapping[str, str]]:
        task, suffix = self._task, self._settings.suffix
        replays = self._duty == "replays"
        longest = _CAUTIOUS_TIMEOUT_MS if self._is_cautious or replays else _TIMEOUT_MS
        timeout = min(longest, max(5, int(self._settings.timeout * 1000)))
        seed = (self._settings.seed * 1009 + task.round) * 1009 + task.lane
        options = ["-i", f"{work}/seeds", "-o", f"{work}/out", "-t", str(timeout), "-s", str(seed)]
        test = self._test
        if self._name == test.command.stdin == INPUT:
            # AFL++ then makes this file the program's standard input, and it may be named too.
            fed = test.command.with_input_at(f"{work}/input/.cur_input{suffix}")
            test = replace(test, command=replace(fed, stdin=None))
            options += ["-e", suffix[1:]] if suffix else []
        else:
            options += ["-f", f"{work}/{self._place}"]
        command = self._stage.command(test, work)
        options += ["-x", f"{work}/words"] if self._words else []
        options += ["-c", "0"] if task.comparisons else []
        # Frames that outlive their calls slow a program down. Finds are still judged with them.
        returns = f"detect_stack_use_after_return={int(not task.focus)}"
        variables = self._stage.variables(command, work, f"{_QUICK_CRASHES}:{returns}")
        variables["LD_PRELOAD"] += f":{self._helpers}/fuzzed.so"
        targets = {name: variables.pop(name) for name in LOADER_VARIABLES}
        if self._may_rewind():
            targets |= {"LINEHOUND_REWIND": "1", "__AFL_PERSISTENT": "1"}
        mutator = "replayer.so" if replays else "mutator.so"
        environment = {
            "AFL_TARGET_ENV": " ".join(f'{name}="{value}"' for name, value in targets.items()),
            **variables,
            **_ENVIRONMENT,
            "AFL_HANG_TMOUT": str(timeout),
            "AFL_TMPDIR": f"{work}/input",
            "AFL_CUSTOM_MUTATOR_LIBRARY": f"{self._helpers}/{mutator}",
            **({"AFL_CUSTOM_MUTATOR_ONLY": "1"} if task.tokens == "only" else {}),
            **({} if task.trim else {"AFL_DISABLE_TRIM": "1"}),
            **{f"LINEHOUND_{name}": value for name, value in self._own_variables(work, command)},
        }
        start = ["/usr/bin/env", *tools.fixed_addresses(), self._afl]
        argv = [*on_its_core, *start, *options, "--", command.program, *command.arguments]
        if not test.earlier:
            return argv, environment
        script = self._stage.earlier_steps(self._test, work, self._settings.timeout) + _KEEPING
        assignments = map("=".join, environment.items())
        return ["/bin/sh", "-c", script, "sh", self._name, *assignments, *argv], {}

    def _own_variables(self, work: str, command: Command) -> Iterator[tuple[str, str]]:
        """For the C that is loaded into afl-fuzz and into the program."""
        uses = self._settings.uses
        is_one_input = self._test.files.keys() == {INPUT} and not self._test.earlier
        folders = "inbox", "pool", DIFFERING, REPORTED
        for name in (*folders, "count", "layout", "trace", "watched", "flags"):
            yield name.upper(), f"{work}/{name}"
        yield "OWN_NAME", PurePosixPath(self._place).name
        is_compared = self._duty != "alone"
        # To look for written files would double the time that a harness's run takes.
        restores = not is_one_input or (is_compared and not self._is_harness)
        optional = {
            "STDIN": command.stdin,
            "KEPT": restores and f"{work}/kept",
            "TOKENS": self._task.tokens and f"{work}/words",
            "FOCUS": bool(self._focus) and f"{work}/focus",
            "ARGUMENTS": self._name == COMMAND_FILE and f"{work}/{self._place}",
            "PLUG_INS": not all(module.is_program for module in self._build.manifest.modules),
            "PERSISTENT": is_one_input and self._may_share_a_process(),
            "STDOUT": is_compared and f"{work}/stdout",
            "STDERR": is_compared and f"{work}/stderr",
            "WAYS": self._duty == "compares" and f"{work}/{WAYS}",
            "COMPARED": uses("comparisons"),
            "DIRECTED": uses("ranking"),
        }
        yield from ((name, str(value)) for name, value in optional.items() if value)

    def _may_share_a_process(self) -> bool:
        """A leak shows only as a process ends."""
        return "leak" not in self._settings.sanitizers

    def _may_rewind(self) -> bool:
        """libc's own heap would not survive it."""
        has_heap = "address" in self._settings.sanitizers and self._may_share_a_process()
        return has_heap and self._settings.uses("rewinding") and not self._is_cautious


def _words_for(subject: Subject, test: Test, name: str) -> list[str]:
    """A program's options come first for its arguments, and are of no use in its files."""
    words = [word for word in subject.dictionary if not _OPTION.match(word)]
    if name != COMMAND_FILE:
        return words
    usages = (u for u in subject.usages if PurePosixPath(test.command.program).match(u.program))
    options = [option.removesuffix("VALUE").strip() for usage in usages for option in usage.options]
    return [*filter(str.isascii, options), *words]


def _fuzzing_helpers() -> Path:
    """The mutators, which afl-fuzz loads, and the library that the fuzzed program loads."""
    preloaded = ("-fno-builtin", "-fvisibility=hidden", "-Wl,-z,initfirst,-z,now", "-ldl")
    recipes = {
        "mutator.so": ("mutator/mutator.c", *LIBRARY),
        "replayer.so": ("mutator/replayer.c", *LIBRARY),
        "fuzzed.so": ("preload/fuzzed.c", *LIBRARY, *preloaded),
    }
    return compiled_helpers(Path(__file__).parent, recipes)
