"""What one test showed on all sides, and the claim that it was written for."""

import hashlib
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from linehound.targets import SIDES, Line, Pair, Side
from linehound.verdicts.executions import WANDERING, Channel, Execution, Failure

Outcome = Literal["nothing-to-test", "none", "reached", "differs", "bug"]
FindingKind = Literal["regression", "fixed", "difference", "new-code", "flaky", "pre-existing"]

# The Cleverest paper's effectiveness score.
SCORE: dict[Outcome, int] = {"nothing-to-test": 0, "none": 0, "reached": 1, "differs": 2, "bug": 3}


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

    @property
    def differs_only_inside(self) -> bool:
        """Whether watched values differ, and nothing that the program shows."""
        return self.differences == ("values",)

    @property
    def succeeds_otherwise(self) -> bool:
        """Whether the commit gives a result, and that is not the parent's."""
        after = self.sides["after"]
        is_result = {"inner", "turned-down", "still-turned-down"}.isdisjoint(after.traits)
        return self.finding == "difference" and after.is_clean and not after.status and is_result

    def about(self, claim: Claim | None) -> "Trial":
        """A claim's difference is a finding of its own, however much it looks like others."""
        # A claim is about what its test shows, and an intended change alters many inner values.
        if not claim or self.finding != "difference" or self.differs_only_inside:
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
