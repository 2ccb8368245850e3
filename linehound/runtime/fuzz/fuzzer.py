"""One afl-fuzz process in the sandbox, whose finds are collected while it runs."""

import functools
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from linehound import cache
from linehound.errors import ToolError
from linehound.runtime.build.built import Build
from linehound.runtime.build.line_map import LineMap
from linehound.runtime.execute.stage import LOADER_VARIABLES, Stage
from linehound.runtime.fuzz.focus import focus_records, watched_lines
from linehound.runtime.fuzz.layout import layout_of
from linehound.runtime.native import toolchain, tools
from linehound.runtime.sandbox.bubblewrap import Mount
from linehound.runtime.sandbox.supervisor import MEMORY_MB, Ended, Supervisor
from linehound.settings import MAX_INPUT_BYTES, Settings
from linehound.targets import Subject
from linehound.tasks import Fuzz
from linehound.tests import INPUT, Test

_POLL_SECONDS = 0.1
_FOREVER = 20 * 86400
# AFL++ takes a shorter time-out from its seeds' speed; this is its ceiling.
_MAX_TIMEOUT_MS = 300
# A hang costs a whole time-out on each side to judge, and most are the same loop.
_HANGS_PER_ROUND = 2
_FINDS_PER_SLICE = 200
# Judging a find costs as much as five executions. Most finds of a young round only repeat a loop
# more often, somewhere in the program, and those can wait.
_RECOUNTS_PER_SLICE = 2
# The program can write to the count, and no sum of counts may overflow.
_COUNT_BYTES = 5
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
_OPTION = re.compile(r"--?[A-Za-z]")
_BAD_SEEDS = re.compile(
    r"valid input seed|All test cases|results in a (crash|timeout)|No usable test"
)


@dataclass(frozen=True)
class Harvest:
    # By AFL++'s name for each.
    finds: dict[str, bytes]
    executions: int
    # Why the fuzzer has stopped, if other seeds may do better.
    problem: str | None


class Fuzzer:
    def __init__(
        self,
        task: Fuzz,
        test: Test,
        name: str,
        seeds: Sequence[bytes],
        build: Build,
        subject: Subject,
        settings: Settings,
    ) -> None:
        """It mutates the file `name` of `test`, from the contents `seeds`, and keeps the rest."""
        self._task, self._settings, self._test, self._name = task, settings, test, name
        self._afl = tools.require_tool("afl-fuzz")
        self._stage = Stage(build, settings)
        program = build.find_program(test.command.program)
        if program not in build.programs:
            raise ToolError(
                f"AFL++ cannot fuzz the script {program}. Name a built program in --run."
            )
        sandbox = self._stage.sandbox.with_mounts(Mount(_compiled_helpers(), "/fuzzing"))
        self._helpers = sandbox.path("/fuzzing")
        self._may_load_plug_ins = not all(m.is_program for m in build.manifest.modules)
        self._words = [w for w in subject.dictionary if task.dictionary and not _OPTION.match(w)]
        self._focus, lines = b"", LineMap.of(build, program)
        if task.focus:
            self._focus = focus_records(subject.sides[task.side], lines, task.narrow)
        self._seen: set[str] = set()
        self._fed = self._hangs = self._executions = 0
        self._ended: Ended | None = None

        self._supervisor = Supervisor(sandbox, self._launch)
        workspace = self._supervisor.workspace
        self._stage.set_up(workspace, test)
        workspace.make_folders("seeds", "inbox", "words", "kept", "reported")
        for number, other in enumerate(test.files.keys() - {name, INPUT}):
            workspace.write(f"kept/{number}", test.files[other])
            workspace.link(f"kept/{number}.path", other)
        for number, seed in enumerate(seeds):
            workspace.write(f"seeds/{number:05}", seed)
        for number, word in enumerate(self._words):
            workspace.write(f"words/{number}", word.encode("latin-1"))
        workspace.write("focus", self._focus)
        if task.tokens:
            workspace.write("watched", watched_lines(subject.sides[task.side], lines))
            workspace.write("flags", lines.header.ljust(lines.size, b"\0"))
        workspace.write("layout", layout_of(build, lines))
        self._supervisor.begin(_FOREVER, 2 * MEMORY_MB)

    def close(self) -> None:
        self._supervisor.close()

    def feed(self, seeds: Iterable[bytes]) -> None:
        for seed in seeds:
            try:
                self._supervisor.workspace.write(f"inbox/{self._fed}", seed)
            except OSError:
                return  # The program has filled or wrecked the folder; the fuzzer will say so.
            self._fed += 1

    def harvest(self, seconds: float) -> Harvest:
        """What is new after `seconds`, or as soon as there is a new crash."""
        deadline = time.monotonic() + seconds
        while not self._ended and time.monotonic() < deadline and not self._new_in("crashes"):
            self._ended = self._supervisor.wait(_POLL_SECONDS)
        hangs = self._new_in("hangs")[: max(0, _HANGS_PER_ROUND - self._hangs)]
        self._hangs += len(hangs)
        queue = self._new_in("queue")
        if not self._focus:
            recounts = [path for path in queue if "+cov" not in path]
            queue = [path for path in queue if "+cov" in path]
            queue += recounts[:_RECOUNTS_PER_SLICE]
        finds = {}
        for path in [*self._new_in("crashes"), *hangs, *queue][:_FINDS_PER_SLICE]:
            # An empty file is one that AFL++ has yet to fill.
            if content := self._supervisor.workspace.read(f"out/default/{path}"):
                self._seen.add(_identity(path))
                finds[path] = content[:MAX_INPUT_BYTES]
        return Harvest(finds, self._new_executions(), self._problem())

    def _new_in(self, folder: str) -> list[str]:
        paths = (
            f"{folder}/{name}" for name in self._supervisor.workspace.names(f"out/default/{folder}")
        )
        return [
            p for p in paths if "/id:" in p and "orig:" not in p and _identity(p) not in self._seen
        ]

    def _new_executions(self) -> int:
        count = self._supervisor.workspace.read("count") or b""
        total = max(self._executions, int.from_bytes(count[:_COUNT_BYTES], "little"))
        new, self._executions = total - self._executions, total
        return new

    def _problem(self) -> str | None:
        if not self._ended:
            return None
        if self._ended.ending != "exit":
            return f"AFL++ was stopped ({self._ended.ending})"
        output = re.sub(rb"\x1b[\[(][\d;?]*\w", b"", self._ended.stdout + self._ended.stderr)
        said = output.decode(errors="replace")
        reason = re.search(r"(?:ABORT|ERROR) : (.*)", said)
        if self._executions or (reason and _BAD_SEEDS.search(reason[1])):
            return f"AFL++ stopped: {reason[1].strip() if reason else 'no reason given'}"
        raise ToolError(f"AFL++ could not start: {said.strip()[-600:]}")

    def _launch(self, work: str) -> tuple[Sequence[str], Mapping[str, str]]:
        task, suffix = self._task, self._settings.suffix
        timeout = min(_MAX_TIMEOUT_MS, max(5, int(self._settings.timeout * 1000)))
        seed = (self._settings.seed * 1009 + task.round) * 1009 + task.lane
        options = ["-i", f"{work}/seeds", "-o", f"{work}/out", "-t", str(timeout), "-s", str(seed)]
        test = self._test
        if self._name == test.command.stdin == INPUT:
            # AFL++ then makes this file the program's standard input, and it may be named too.
            fed = test.command.with_input_at(f"{work}/input/.cur_input{suffix}")
            test = replace(test, command=replace(fed, stdin=None))
            options += ["-e", suffix[1:]] if suffix else []
        else:
            options += ["-f", f"{work}/{self._stage.place_of(self._name)}"]
        command = self._stage.command(test, work)
        options += ["-x", f"{work}/words"] if self._words else []
        options += ["-c", "0"] if task.comparisons else []
        variables = self._stage.variables(command, work, _QUICK_CRASHES)
        variables["LD_PRELOAD"] += f":{self._helpers}/fuzzed.so"
        targets = {name: variables.pop(name) for name in LOADER_VARIABLES}
        if self._may_rewind():
            targets |= {"LINEHOUND_REWIND": "1", "__AFL_PERSISTENT": "1"}
        environment = {
            "AFL_TARGET_ENV": " ".join(f'{name}="{value}"' for name, value in targets.items()),
            **variables,
            **_ENVIRONMENT,
            **({"LINEHOUND_PLUG_INS": "1"} if self._may_load_plug_ins else {}),
            **({"LINEHOUND_STDIN": command.stdin} if command.stdin else {}),
            **({} if self._test.files.keys() == {INPUT} else {"LINEHOUND_KEPT": f"{work}/kept"}),
            **({"LINEHOUND_PERSISTENT": "1"} if self._may_persist() else {}),
            "AFL_TMPDIR": f"{work}/input",
            "AFL_CUSTOM_MUTATOR_LIBRARY": f"{self._helpers}/mutator.so",
            "LINEHOUND_LAYOUT": f"{work}/layout",
            "LINEHOUND_OWN_NAME": PurePosixPath(self._stage.place_of(self._name)).name,
            **({"LINEHOUND_COMPARED": "1"} if self._settings.uses("comparisons") else {}),
            "LINEHOUND_REPORTED": f"{work}/reported",
            "LINEHOUND_WATCHED": f"{work}/watched",
            "LINEHOUND_FLAGS": f"{work}/flags",
            "LINEHOUND_TRACE": f"{work}/trace",
            "LINEHOUND_INBOX": f"{work}/inbox",
            "LINEHOUND_COUNT": f"{work}/count",
            **({"LINEHOUND_TOKENS": f"{work}/words"} if task.tokens else {}),
            **({"AFL_CUSTOM_MUTATOR_ONLY": "1"} if task.tokens == "only" else {}),
            **({} if task.trim else {"AFL_DISABLE_TRIM": "1"}),
            **({"LINEHOUND_FOCUS": f"{work}/focus"} if self._focus else {}),
        }
        # Nice, so that an Executor that has an input to judge gets the core.
        start = [tools.require_tool("nice"), "-n5", *tools.fixed_addresses(), self._afl]
        return [*start, *options, "--", command.program, *command.arguments], environment

    def _may_persist(self) -> bool:
        """Only a harness's main heeds it. A leak shows only as a process ends."""
        return self._test.files.keys() == {INPUT} and "leak" not in self._settings.sanitizers

    def _may_rewind(self) -> bool:
        import os

        return (
            not os.environ.get("NOREWIND")
            and "address" in self._settings.sanitizers
            and "leak" not in self._settings.sanitizers
        )


def _compiled_helpers() -> Path:
    """The mutator, which afl-fuzz loads, and the library that the fuzzed program loads."""
    here, current = Path(__file__).parent, toolchain.current()
    compile_c = (current.clang.c, "-O2", "-w", "-shared", "-fPIC", f"-I{here.parent / 'native'}")
    preloaded = ("-fno-builtin", "-fvisibility=hidden", "-Wl,-z,initfirst,-z,now", "-ldl")

    def make(folder: Path) -> None:
        run = functools.partial(toolchain.make_helper, folder, *compile_c)
        run(here / "mutator/mutator.c", "-o", "mutator.so")
        run(here / "preload/fuzzed.c", *preloaded, "-o", "fuzzed.so")

    sources = [path.read_bytes() for path in sorted(here.rglob("*.[ch]"))]
    return cache.obtain("toolchains", cache.key_of(current.key, sources), make)


def _identity(path: str) -> str:
    return path.partition(",")[0]
