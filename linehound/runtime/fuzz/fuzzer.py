"""One afl-fuzz process in the sandbox, whose finds are collected while it runs."""

import functools
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from linehound.runtime.fuzz.skeletons import TEXTS
from linehound.runtime.native import toolchain, tools
from linehound.runtime.sandbox.bubblewrap import Mount
from linehound.runtime.sandbox.supervisor import MEMORY_MB, Ended, Supervisor
from linehound.settings import MAX_INPUT_BYTES, Settings
from linehound.targets import Subject
from linehound.tasks import Fuzz
from linehound.tests import COMMAND_FILE, INPUT, Command, Test

_POLL_SECONDS = 0.1
_FOREVER = 20 * 86400
# A slower input counts as a hang.
_TIMEOUT_MS, _CAUTIOUS_TIMEOUT_MS = 250, 1000
# A hang costs a whole time-out on each side to judge, and most are the same loop.
_HANGS_PER_ROUND = 2
_FINDS_PER_SLICE = 200
# Judging a find costs as much as thirty executions. Most finds of a young round only repeat a loop
# more often, somewhere in the program, and those can wait.
_RECOUNTS_PER_SLICE = 2
# Our mutator reports the finds that matter to the change. Of the others, so many are a sample.
_UNREPORTED_PER_SLICE = 3
# The program can write to the count, and no sum of counts may overflow.
_COUNT_BYTES = 5
_REPORTED = "reported"
# Of the finds that go on to the next round.
MAX_CARRIED, _MAX_CARRIED_BYTES = 500, 1 << 15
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
    # How many finds our mutator has kept for editing since the last harvest.
    discoveries: int

    @property
    def refuses_seeds(self) -> bool:
        return bool(self.problem and _BAD_SEEDS.search(self.problem))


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
        is_cautious: bool = False,
    ) -> None:
        """It mutates the part `name` of `test`, from the contents `seeds`, and keeps the rest.

        A cautious one gives each input a process of its own, and more time.
        """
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
        self._words = _words_for(subject, test, name) if task.dictionary else []
        self._place = f"input/{name}" if name == COMMAND_FILE else self._stage.place_of(name)
        self._is_cautious = is_cautious
        self._focus, lines = b"", LineMap.of(build, program)
        if task.focus:
            self._focus = focus_records(subject.sides[task.side], lines, task.narrow)
        self._seen: set[str] = set()
        self._fed = self._hangs = self._executions = self._discoveries = 0
        self._ended: Ended | None = None

        self._supervisor = Supervisor(sandbox, self._launch)
        workspace = self._supervisor.workspace
        self._stage.set_up(workspace, test)
        workspace.make_folders("seeds", "inbox", "words", "kept", "pool", _REPORTED)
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
        if task.tokens and name != COMMAND_FILE and settings.uses("literal-seeds"):
            self.feed(TEXTS)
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
        wanted = [name for name in queue if "+cov" in name]
        if self._name == COMMAND_FILE:
            # Each new command costs the Executor a sandbox.
            wanted = self._reported()
        elif self._task.tokens:
            wanted = self._reported() + wanted[-_UNREPORTED_PER_SLICE:]
        else:
            wanted += [name for name in queue if "+cov" not in name][:_RECOUNTS_PER_SLICE]
        finds = {}
        for name in [*self._new_in("crashes"), *hangs, *wanted][:_FINDS_PER_SLICE]:
            # An empty file is one that AFL++ has yet to fill.
            if content := self._supervisor.workspace.read(_path_of(name)):
                self._seen.add(_identity(name))
                finds[name] = content[:MAX_INPUT_BYTES]
        return Harvest(finds, self._new_executions(), self._problem(), self._new_discoveries())

    def pool(self) -> list[bytes]:
        """The finds that our mutator has kept for editing, the oldest first."""
        workspace = self._supervisor.workspace
        numbers = sorted(filter(str.isdigit, workspace.names("pool")), key=lambda n: (len(n), n))
        contents = (workspace.read(f"pool/{number}") for number in numbers[-MAX_CARRIED:])
        return [content for content in contents if content and len(content) <= _MAX_CARRIED_BYTES]

    def _new_in(self, folder: str) -> list[str]:
        names = (f"{folder}/{name}" for name in self._supervisor.workspace.names(_path_of(folder)))
        return [
            n for n in names if "/id:" in n and "orig:" not in n and _identity(n) not in self._seen
        ]

    def _reported(self) -> list[str]:
        numbers = filter(str.isdigit, self._supervisor.workspace.names(_REPORTED))
        return [name for number in numbers if (name := f"{_REPORTED}/{number}") not in self._seen]

    def _new_executions(self) -> int:
        count = self._supervisor.workspace.read("count") or b""
        total = max(self._executions, int.from_bytes(count[:_COUNT_BYTES], "little"))
        new, self._executions = total - self._executions, total
        return new

    def _new_discoveries(self) -> int:
        known, self._discoveries = self._discoveries, len(self._supervisor.workspace.names("pool"))
        return max(0, self._discoveries - known)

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
        longest = _CAUTIOUS_TIMEOUT_MS if self._is_cautious else _TIMEOUT_MS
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
        variables = self._stage.variables(command, work, _QUICK_CRASHES)
        variables["LD_PRELOAD"] += f":{self._helpers}/fuzzed.so"
        targets = {name: variables.pop(name) for name in LOADER_VARIABLES}
        if self._may_rewind():
            targets |= {"LINEHOUND_REWIND": "1", "__AFL_PERSISTENT": "1"}
        environment = {
            "AFL_TARGET_ENV": " ".join(f'{name}="{value}"' for name, value in targets.items()),
            **variables,
            **_ENVIRONMENT,
            "AFL_HANG_TMOUT": str(timeout),
            "AFL_TMPDIR": f"{work}/input",
            "AFL_CUSTOM_MUTATOR_LIBRARY": f"{self._helpers}/mutator.so",
            **({"AFL_CUSTOM_MUTATOR_ONLY": "1"} if task.tokens == "only" else {}),
            **({} if task.trim else {"AFL_DISABLE_TRIM": "1"}),
            **{f"LINEHOUND_{name}": value for name, value in self._own_variables(work, command)},
        }
        # Nice, so that an Executor that has an input to judge gets the core.
        start = [tools.require_tool("nice"), "-n5", *tools.fixed_addresses(), self._afl]
        return [*start, *options, "--", command.program, *command.arguments], environment

    def _own_variables(self, work: str, command: Command) -> Iterator[tuple[str, str]]:
        """For the C that is loaded into afl-fuzz and into the program."""
        uses, is_one_input = self._settings.uses, self._test.files.keys() == {INPUT}
        for name in ("inbox", "count", "layout", "trace", "reported", "pool", "watched", "flags"):
            yield name.upper(), f"{work}/{name}"
        yield "OWN_NAME", PurePosixPath(self._place).name
        optional = {
            "STDIN": command.stdin,
            "KEPT": not is_one_input and f"{work}/kept",
            "TOKENS": self._task.tokens and f"{work}/words",
            "FOCUS": bool(self._focus) and f"{work}/focus",
            "ARGUMENTS": self._name == COMMAND_FILE and f"{work}/{self._place}",
            "PLUG_INS": self._may_load_plug_ins,
            "PERSISTENT": is_one_input and self._may_share_a_process(),
            "COMPARED": uses("comparisons"),
            "REDUCES": uses("shrinking"),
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


def _path_of(name: str) -> str:
    return name if name.startswith(_REPORTED) else f"out/default/{name}"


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
