"""What executions showed, and the rules that turn them into a verdict."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from typing import Literal, cast

from msgspec import Struct
from msgspec.structs import replace

from linehound.settings import Goal
from linehound.targets import SIDES, Line, Pair, Side, failing_sides, other_side

Outcome = Literal["nothing-to-test", "none", "reached", "differs", "bug"]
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
    # Only the parent reads back what it writes.
    "unreadable",
    # Only the commit's output depends on addresses or on memory that was never set.
    "unsteady",
    # It shows only in the values of a function that the project's own code calls.
    "inner",
]
FindingKind = Literal["regression", "fixed", "difference", "new-code", "flaky", "pre-existing"]

# The Cleverest paper's effectiveness score.
SCORE: dict[Outcome, int] = {"nothing-to-test": 0, "none": 0, "reached": 1, "differs": 2, "bug": 3}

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


class Quote(Struct, frozen=True, omit_defaults=True):
    """Words that a claim cites. `place` is empty unless linehound has found them."""

    text: str
    place: str = ""
    # The text around them.
    context: str = ""


class Claim(Struct, frozen=True, omit_defaults=True):
    """What a reviewer holds should stay true, and why. A test checks it."""

    statement: str
    grounds: str = ""
    quotes: tuple[Quote, ...] = ()

    @property
    def mark(self) -> str:
        """How the key of each of its findings ends."""
        return f", claim {hashlib.sha256(self.statement.encode()).hexdigest()[:8]}"


class Trial(Struct, frozen=True, kw_only=True):
    """One test, run on every side, with its verdict."""

    # The test's id or, for one of the project's own, its name.
    input: str
    outcome: Outcome
    sides: dict[Side, Execution]
    pair: Pair = SIDES
    differences: tuple[Channel, ...] = ()
    finding: FindingKind | None = None
    # The finding's name. Two findings with one name have each their own identity.
    signature: str | None = None
    identity: str | None = None
    # The runs in fresh processes, and how many showed the finding. With none, it is unconfirmed.
    reruns: int = 0
    agreed: int = 0
    # For a finding of a program or harness: the library's functions that it calls, each with its
    # declaration and comment.
    calls: dict[str, str] = {}
    # Set for a "difference" that may be a regression: a clause that says why that is not proved.
    doubt: str | None = None
    # For a "difference": the claim that the test was written for.
    claim: Claim | None = None

    @property
    def key(self) -> str | None:
        """The key is equal for trials that show the same finding."""
        return self.identity or self.signature

    def about(self, claim: Claim | None) -> "Trial":
        """A claim's difference is a finding of its own, however much it looks like others."""
        # A claim is about what its test shows, and an intended change alters many inner values.
        if not claim or self.finding != "difference" or self.differences == ("values",):
            return self
        signature, identity = (own and own + claim.mark for own in (self.signature, self.identity))
        return replace(self, claim=claim, signature=signature, identity=identity)

    def is_shown_by(self, other: "Trial") -> bool:
        """Whether `other`, which may be a single run, shows this outcome and finding again."""
        other = other if other.claim else other.about(self.claim)
        if (other.outcome, other.finding, other.doubt) != (self.outcome, self.finding, self.doubt):
            return False
        if any(run.failure_key == WANDERING for run in self.sides.values()):
            return True
        return (
            other.identity == self.identity if self.identity else other.signature == self.signature
        )

    @property
    def confirmed(self) -> bool:
        return self.reruns > 0

    @property
    def reached(self) -> list[tuple[Side, Line]]:
        return [(side, line) for side, run in self.sides.items() for line in run.reached]

    @property
    def is_near(self) -> bool:
        return any(run.is_near for run in self.sides.values())

    @property
    def is_cut_short(self) -> bool:
        """Whether any side was stopped."""
        return any(run.cut_short for run in self.sides.values())

    @property
    def seconds(self) -> float:
        """How long the slower side took."""
        return max(run.seconds for run in self.sides.values())

    @property
    def failing_side(self) -> Side | None:
        """If both sides fail, the one that the finding is about."""
        order = sorted(self.sides, reverse=self.finding == "fixed")
        return next((side for side in order if self.sides[side].failure), None)

    @property
    def failure(self) -> Failure | None:
        return self.sides[side].failure if (side := self.failing_side) else None

    @property
    def fails_or_hangs(self) -> bool:
        """A limit that stops both sides does not count."""
        return bool(self.failure) or "ending" in self.differences

    @property
    def is_failure_of_calls(self) -> bool:
        """Whether misuse of the library could be behind a finding that matters."""
        return bool(self.calls) and self.finding in ("regression", "fixed", "new-code")

    @property
    def is_clean_bug(self) -> bool:
        """A bug on one side while the other runs to its end without failing."""
        runs = self.sides.values()
        return self.outcome == "bug" and not all(run.fails_or_is_stopped for run in runs)


def differing_channels(before: Execution, after: Execution) -> tuple[Channel, ...]:
    if "not-compiled" in (before.ending, after.ending):
        return ()
    channels: tuple[Channel, ...] = ("status", "failure", "stdout", "stderr", "files", "values")
    if before.cut_short or after.cut_short:
        # What a stopped program had written depends on when it was stopped.
        channels = ("ending", "failure")
    elif before.failure and before.failure_key == after.failure_key:
        # The dying words of one and the same failure hold line numbers and addresses.
        channels = ("stdout", "files")
    return tuple(name for name in channels if before.observed(name) != after.observed(name))


def fails_alone(sides: dict[Side, Execution], side: Side) -> bool:
    """Whether only that side fails. If the other was stopped, it might have failed too."""
    own, other = sides[side].failure, sides[other_side(side)]
    if not own or own.is_uncovered or own.excuse:
        return False
    if side == "before" and other.failure and not other.failure.is_uncovered:
        return False  # Nothing shows that the commit gets past the parent's failure.
    return own.key != other.failure_key and not other.cut_short


def _doubt(sides: dict[Side, Execution]) -> str | None:
    before, after = sides["before"], sides["after"]
    if after.ending == "timeout" and before.is_clean:
        return "the commit does not end within the time limit, though it may only be slower"
    return (after.failure.doubt or None) if after.failure and fails_alone(sides, "after") else None


def compare(
    input_id: str, sides: dict[Side, Execution], goal: Goal, noisy: Iterable[Channel] = ()
) -> Trial:
    """Apply the verdict rules. `noisy` channels are those on which a side contradicts itself."""
    after = sides["after"]
    outcome: Outcome = "reached" if any(run.reached for run in sides.values()) else "none"
    differences: tuple[Channel, ...] = ()
    if "before" in sides:
        ignored = set(noisy)
        found = differing_channels(sides["before"], after)
        differences = tuple(name for name in found if name not in ignored)

    finding: FindingKind | None = None
    signature = identity = None
    doubt = _doubt(sides) if differences else None
    if "failure" in differences:
        alone = [side for side in sides if fails_alone(sides, side) and not doubt]
        outcome = "bug" if set(alone) & set(failing_sides(goal)) else "differs"
        finding = "regression" if "after" in alone else "fixed" if alone else "difference"
        if alone or doubt:
            keys = (f"{side}: {run.failure_key}" for side, run in sorted(sides.items()))
            identity = ", ".join(keys) + ", in doubt" * bool(doubt)
        signature = ", ".join(
            f"{side}: {run.failure_signature or run.ending}"
            for side, run in sorted(sides.items())
            if run.fails_or_is_stopped
        )
    elif differences:
        outcome, finding = "differs", "difference"
        signature = _difference_signature(sides, differences)
    elif after.failure:
        is_new = "before" in sides and sides["before"].ending == "not-compiled"
        finding = "new-code" if is_new else "pre-existing"
        signature, identity = after.failure.signature, after.failure.key
    return Trial(
        input=input_id,
        outcome=outcome,
        sides=sides,
        differences=differences,
        finding=finding,
        signature=signature,
        identity=identity,
        doubt=doubt,
    )


def _difference_signature(sides: dict[Side, Execution], channels: tuple[Channel, ...]) -> str:
    """Differences are grouped by what differs, how each side ends, and how and where they part."""
    before, after = sides["before"], sides["after"]
    # Of several steps only one counts, so that the others can be dropped.
    pairs = enumerate(zip(before.statuses, after.statuses, strict=False))
    at = next((at for at, (old, new) in pairs if old != new), -1)
    before, after = (replace(run, statuses=run.statuses[at:][:1]) for run in (before, after))
    details = [f"{before.ended_by} -> {after.ended_by}", *after.traits]
    if after.parted_at:
        details.append(f"at {after.parted_at[1]}{', removed' * (after.parted_at[0] == 'before')}")
    return f"{', '.join(channels)} ({'; '.join(details)})"
