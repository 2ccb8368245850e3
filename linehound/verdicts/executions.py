"""What one run of one side showed."""

from collections import Counter
from typing import Literal, cast

from msgspec import Struct

from linehound.targets import Line, Side

# Only a test of the project's own can be "skipped".
Ending = Literal[
    "exit",
    "signal",
    "timeout",
    "memory-limit",
    "output-limit",
    "process-limit",
    "not-compiled",
    "skipped",
]
Channel = Literal["ending", "status", "failure", "stdout", "stderr", "files", "values"]
# What marks a difference.
Trait = Literal[
    # The commit prints all that the parent does: and more, or in another order.
    "added",
    "reordered",
    # The test has a word, or the output a text, that only the commit's source spells.
    "new-word",
    "new-text",
    # A call gives null, false or a negative number: on the commit alone, or on both sides.
    "turned-down",
    "still-turned-down",
    # Something that the parent copies from the input is missing.
    "lost",
    # The commit prints nothing at all.
    "emptied",
    # Only the parent reads back what it writes.
    "unreadable",
    # Only the commit's output depends on addresses or on memory that was never set.
    "unsteady",
    # It shows only deep in an object, or in a function that the project's own code calls.
    "inner",
]

# Enough frames to tell apart the callers of a shared helper.
SIGNATURE_FRAMES = 3
STACK_OVERFLOW = "stack-overflow"
# A program ends itself so, whether or not it has a sanitizer.
CRASHES = ("abort", "assertion", "segv", "illegal-instruction", "trap", "arithmetic-exception")
# The identity of a failure that comes in every run, though not always at the same place.
WANDERING = "wandering"

_THROWING = {"__cxa_throw", "__cxa_rethrow", "std::rethrow_exception"}


class Frame(Struct, frozen=True, omit_defaults=True):
    """`line` is set for frames inside the project, and only for those."""

    function: str
    line: Line | None = None
    column: int = 0
    # For a frame inside a program or harness: its file and line there.
    in_test: str = ""


class Failure(Struct, frozen=True, omit_defaults=True):
    """A sanitizer report, fatal signal or failed assertion."""

    kind: str
    frames: tuple[Frame, ...] = ()
    report: str = ""
    # The condition of a failed assertion.
    assertion: str = ""
    # How many of the project's frames, from the innermost, only serve to end the program.
    helpers: int = 0
    # This is equal for the same failure, on either side. The signature is its name for people.
    identity: str = ""
    # The failure lies in old code, behind the place at which the parent has failed.
    is_uncovered: bool = False
    # Why it may be the test's own fault, and so is no regression.
    excuse: str = ""
    # Why it is only suspicious, if the other side does not have it.
    doubt: str = ""
    # The step that failed, from 1, in a test that has several.
    step: int = 0

    @property
    def project_frames(self) -> list[Frame]:
        return [frame for frame in self.frames if frame.line]

    @property
    def is_uncaught_exception(self) -> bool:
        """It counts only if the caller could catch it: not in `noexcept` code or another thread."""
        names = {frame.function for frame in self.frames}
        return bool(names & _THROWING) and "std::terminate" in names and "start_thread" not in names

    @property
    def functions(self) -> tuple[str, ...]:
        """The functions by which this failure is named."""
        names = [frame.function for frame in self.project_frames]
        if self.helpers >= SIGNATURE_FRAMES:
            names = names[self.helpers - 1 :]
        if self.kind == STACK_OVERFLOW:
            # Where the stack happens to run out is chance; the cycle that filled it is not.
            counts = Counter(names)
            cycle = sorted(name for name, count in counts.items() if count > 2)
            names = cycle or names
        return tuple(names[:SIGNATURE_FRAMES])

    @property
    def signature(self) -> str:
        return f"{self.kind} in {' < '.join(self.functions)}" if self.functions else self.kind

    @property
    def key(self) -> str:
        return self.identity or self.signature


class Output(Struct, frozen=True, omit_defaults=True):
    """A stream's beginning and end as text, with the size and digest of all of it."""

    text: str = ""
    size: int = 0
    digest: str = ""


class FirstDifference(Struct, frozen=True):
    """The first lines or bytes in which the sides differ."""

    # "stdout", "stderr", a written file, or "values of" a function.
    where: str
    # Such as "line 3" or "byte 16".
    at: str
    before: tuple[str, ...]
    after: tuple[str, ...]

    @property
    def diff_lines(self) -> list[str]:
        return [*(f"- {line}" for line in self.before), *(f"+ {line}" for line in self.after)]


class Execution(Struct, frozen=True, omit_defaults=True):
    """One run of one side. For a test that was "not-compiled", `stderr` is the compiler's."""

    ending: Ending
    # The exit status, or the signal's number.
    status: int
    seconds: float = 0.0
    stdout: Output = Output()
    stderr: Output = Output()
    # The digest of each file that the program wrote, by its name.
    files: dict[str, str] = {}
    failure: Failure | None = None
    # Target lines that ran.
    reached: tuple[Line, ...] = ()
    # Lines that ran in the functions that hold the targets.
    nearby: tuple[Line, ...] = ()
    # How many lines ran in functions that lead to a target, the closer ones weighing more.
    approach: float = 0.0
    # The last line on the call path that ran before the run left the way to the target.
    turned_away: Line | None = None
    # The side after has one for each output that is not the parent's.
    partings: tuple[FirstDifference, ...] = ()
    # Of a test of several steps: the `status` of each that ran. `ending` is that of the last.
    statuses: tuple[int, ...] = ()
    # Where nothing else differs: the first value of a function that is not the other side's.
    value: str = ""
    # On the side after, for a difference: the changed line at which the runs part, and how they do.
    parted_at: tuple[Side, Line] | None = None
    traits: tuple[Trait, ...] = ()
    # A sentence on a server that did not listen or did not answer.
    trouble: str = ""

    @property
    def cut_short(self) -> bool:
        return self.ending not in ("exit", "signal")

    @property
    def is_clean(self) -> bool:
        return self.ending == "exit" and not self.failure

    @property
    def fails_or_is_stopped(self) -> bool:
        return bool(self.failure) or self.cut_short

    @property
    def is_near(self) -> bool:
        """Whether it ran a target, or any line of a function that holds one."""
        return bool(self.reached or self.nearby)

    @property
    def ended_by(self) -> str:
        statuses = ", ".join(map(str, self.statuses or [self.status]))
        return self.ending if self.cut_short else f"{self.ending} {statuses}"

    @property
    def failure_signature(self) -> str | None:
        return self.failure.signature if self.failure else None

    @property
    def failure_key(self) -> str | None:
        return self.failure.key if self.failure else None

    def channel_of(self, first: FirstDifference) -> Channel:
        """A stream may be named with its step, as in "stdout of step 2"."""
        name = "files" if first.where in self.files else first.where.partition(" ")[0]
        return cast(Channel, name)

    def observed(self, channel: Channel) -> object:
        match channel:
            case "ending":
                return self.cut_short
            case "status":
                return self.ending, self.status, self.statuses[:-1]
            case "failure":
                return self.failure_key
            case "stdout":
                return self.stdout.digest
            case "stderr":
                return self.stderr.digest
            case "files":
                return self.files
            case "values":
                return self.value
