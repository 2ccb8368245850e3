"""One afl-fuzz process in the sandbox, whose finds are collected while it runs.

A second, in a sandbox of its own, may run the same inputs on the other side.
"""

import contextlib
import functools
import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from linehound.runtime.build.built import Build
from linehound.runtime.fuzz.cores import give_way, own_core
from linehound.runtime.fuzz.focus import Judged
from linehound.runtime.fuzz.invocation import BATCH_BYTES, DIFFERING, REPORTED, WAYS, Invocation
from linehound.runtime.fuzz.skeletons import TEXTS
from linehound.runtime.sandbox.deadline import shortened
from linehound.runtime.sandbox.supervisor import MEMORY_MB, Ended, Supervisor
from linehound.settings import Settings
from linehound.targets import Subject, other_side
from linehound.tasks import Fuzz
from linehound.tests import COMMAND_FILE, MAX_FILE_BYTES, Test

_POLL_SECONDS, _TRIES_TO_GIVE_WAY = 0.1, 10
_FOREVER = 20 * 86400
# A hang costs a whole time-out on each side to judge, and most are the same loop.
_HANGS_PER_ROUND = 2
_FINDS_PER_SLICE = 200
# Judging a find costs as much as thirty executions. Most finds of a young round only repeat a loop
# more often, somewhere in the program, and those can wait.
_RECOUNTS_PER_SLICE = 2
# Our mutator reports the finds that matter to the change. Of the others so many are a sample,
# unless it compares them itself.
_UNREPORTED_PER_SLICE = 3
# AFL++ needs one seed that runs well, and the other side may fail on any of the round's.
_SEEDS_OF_THE_OTHER = 3
# The program can write to the count, and no sum of counts may overflow.
_COUNT_BYTES = 5
# These bound the finds that go on to the next round.
MAX_CARRIED, _MAX_CARRIED_BYTES = 500, 1 << 15
_BAD_SEEDS = re.compile(
    r"valid input seed|All test cases|results in a (crash|timeout)|No usable test"
)


@dataclass(frozen=True)
class Harvest:
    # The inputs, by AFL++'s name for each.
    finds: dict[str, bytes]
    executions: int
    # How many of those the other side has run too.
    compared: int
    # Why the fuzzer has stopped, or did not start.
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
        other: tuple[Build, Test] | None = None,
        ways: bytes = b"",
        judged: Judged = (),
    ) -> None:
        """AFL++ mutates the part `name` of `test`, from the contents `seeds`, and keeps the rest.

        A cautious one gives each input a process of its own, and more time. With `other`, the
        test as the other side runs it, runs are compared, and the `ways` of an earlier round are
        not reported again.
        """
        self._task, self._name = task, name
        self._seen: set[str] = set()
        self._fed = self._hangs = self._executions = self._compared = self._discoveries = 0
        self._ended: Ended | None = None
        self._supervisors: list[Supervisor] = []
        self._tries_to_give_way = _TRIES_TO_GIVE_WAY

        invocation = Invocation(
            task,
            test,
            name,
            build,
            subject,
            settings,
            is_cautious,
            "compares" if other else "alone",
        )
        with contextlib.ExitStack() as stack:
            core = stack.enter_context(own_core())

            def start(how: Invocation, first: Sequence[bytes]) -> Supervisor:
                supervisor = Supervisor(
                    how.sandbox,
                    functools.partial(how.launch, core),
                    flags_size=BATCH_BYTES,
                    shares_with=next(iter(self._supervisors), None),
                )
                self._supervisors.append(stack.enter_context(contextlib.closing(supervisor)))
                how.set_up(supervisor.workspace, first, judged)
                return supervisor

            self._supervisor = start(invocation, seeds)
            self._supervisor.workspace.write(WAYS, ways)
            if task.tokens and name != COMMAND_FILE and settings.uses("literal-seeds"):
                self.feed(TEXTS)
            if other:
                side = other_side(task.side)
                plain = Fuzz(task.lane, side, (), focus=True, tokens="only", trim=False)
                replaying = Invocation(
                    plain, other[1], name, other[0], subject, settings, is_cautious, "replays"
                )
                start(replaying, [b"\n", *sorted(seeds, key=len)[:_SEEDS_OF_THE_OTHER]])
            for supervisor in self._supervisors:
                supervisor.begin(_FOREVER, 2 * MEMORY_MB)
            self._cleanup = stack.pop_all()

    def close(self) -> None:
        self._cleanup.close()

    def feed(self, seeds: Iterable[bytes]) -> None:
        for seed in seeds:
            try:
                self._supervisor.workspace.write(f"inbox/{self._fed}", seed)
            except OSError:
                return  # The program has filled or wrecked the folder; the fuzzer will say so.
            self._fed += 1

    def harvest(self, seconds: float) -> Harvest:
        """What is new after `seconds`, or as soon as there is a new crash."""
        deadline = time.monotonic() + shortened(seconds)
        while not self._ended and time.monotonic() < deadline and not self._new_in("crashes"):
            self._ended = self._supervisor.wait(_POLL_SECONDS)
            # AFL++ times its seeds first, and would refuse them if it were starved then.
            if self._executions and self._tries_to_give_way:
                self._tries_to_give_way -= 1
                for supervisor in self._supervisors:
                    give_way(supervisor.process_id)
        # Once the second has ended, only an Executor can compare the finds.
        self._supervisors[1:] = filter(_is_running, self._supervisors[1:])
        hangs = self._new_in("hangs")[: max(0, _HANGS_PER_ROUND - self._hangs)]
        self._hangs += len(hangs)
        queue = self._new_in("queue")
        wanted = [name for name in queue if "+cov" in name]
        # Each new command costs the Executor a sandbox, and compared finds need no sample.
        if self._name == COMMAND_FILE or len(self._supervisors) > 1:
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
                finds[name] = content[:MAX_FILE_BYTES]
        return Harvest(finds, *self._new_counts(), self._problem(), self._new_discoveries())

    def pool(self) -> list[bytes]:
        """The finds that our mutator has kept for editing, the oldest first."""
        workspace = self._supervisor.workspace
        numbers = sorted(filter(str.isdigit, workspace.names("pool")), key=lambda n: (len(n), n))
        contents = (workspace.read(f"pool/{number}") for number in numbers[-MAX_CARRIED:])
        return [content for content in contents if content and len(content) <= _MAX_CARRIED_BYTES]

    def ways(self) -> bytes:
        """What our mutator needs in a later round, to report no difference twice."""
        return (self._supervisor.workspace.read(WAYS) or b"")[:MAX_FILE_BYTES]

    def _new_in(self, folder: str) -> list[str]:
        names = (f"{folder}/{name}" for name in self._supervisor.workspace.names(_path_of(folder)))
        return [
            n for n in names if "/id:" in n and "orig:" not in n and _identity(n) not in self._seen
        ]

    def _reported(self) -> list[str]:
        return [
            name
            for folder in (DIFFERING, REPORTED)
            for number in filter(str.isdigit, self._supervisor.workspace.names(folder))
            if (name := f"{folder}/{number}") not in self._seen
        ]

    def _new_counts(self) -> tuple[int, int]:
        counts = self._supervisor.workspace.read("count") or b""
        executions, compared = (
            int.from_bytes(counts[at:][:_COUNT_BYTES], "little") for at in (0, 8)
        )
        new = max(0, executions - self._executions), max(0, compared - self._compared)
        self._executions += new[0]
        self._compared += new[1]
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
        return f"AFL++ could not start: {(reason[1] if reason else said).strip()[-600:]}"


def _is_running(supervisor: Supervisor) -> bool:
    with contextlib.suppress(ConnectionError):
        return not supervisor.wait(0.001)
    return False


def _path_of(name: str) -> str:
    return name if name.startswith((DIFFERING, REPORTED)) else f"out/default/{name}"


def _identity(path: str) -> str:
    return path.partition(",")[0]
