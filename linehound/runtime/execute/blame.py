"""Decides what the failures of a test on both sides say of the commit."""

from collections.abc import Mapping

from msgspec.structs import replace

from linehound.runtime.build.built import Build
from linehound.runtime.execute.failures import LEAK
from linehound.runtime.execute.identity import Identities
from linehound.runtime.execute.new_literals import NewLiterals
from linehound.runtime.execute.refusals import Refusals
from linehound.runtime.execute.runs import Run
from linehound.runtime.execute.side import OneSide
from linehound.runtime.library.conditions import Conditions
from linehound.settings import Settings
from linehound.targets import Side, Subject
from linehound.tests import Test
from linehound.verdicts import Failure

_DELIBERATE = ("abort", "assertion", "trap")


class Blame:
    def __init__(
        self,
        subject: Subject,
        builds: Mapping[Side, Build],
        sides: Mapping[Side, OneSide],
        identities: Identities,
        literals: NewLiterals,
        settings: Settings,
    ) -> None:
        self._sides, self._identities = sides, identities
        self._refusals = Refusals(builds, literals, identities)
        # A description can be edited and is never merged, so it puts no failure in doubt.
        self._conditions = Conditions(lambda side: sides[side].interface, subject.commit_messages)
        self._blames_allocations = settings.fail_on == "allocation"

    def failures_of(self, test: Test, runs: Mapping[Side, Run]) -> dict[Side, Failure | None]:
        """Each side's failure, with its identity and with any excuse or doubt."""
        found = {side: self._alone(side, test, run.execution.failure) for side, run in runs.items()}
        if "before" not in runs:
            return found
        old, new = found["before"], found["after"]
        if old and new and self._identities.are_same(old, new):
            return {"before": replace(old, identity=new.identity), "after": new}
        if old and old.doubt:
            old = None  # What may be a refusal is no bug that the commit could fix.
        if old and new and self._identities.is_uncovered(runs["before"], runs["after"]):
            new = replace(new, is_uncovered=True)
        elif new and not new.excuse:
            new = self._of_the_commit(test, old, new)
        return {"before": old, "after": new}

    def _alone(self, side: Side, test: Test, failure: Failure | None) -> Failure | None:
        if not failure:
            return None
        failure = self._identities.named(side, failure)
        excuse = self._sides[side].excuse(test, failure) if test.is_generated else ""
        if not excuse and "before" in self._sides:
            excuse = self._refusals.reason(side, test, failure)
        return replace(failure, excuse=excuse)

    def _of_the_commit(self, test: Test, old: Failure | None, new: Failure) -> Failure:
        """Adds any excuse or doubt to a failure of the commit alone. `old` is the parent's own."""
        is_made_up = test.is_generated and test.source
        frames = new.project_frames[: new.helpers + 2]
        is_in_old_code = not any(map(self._identities.is_added, frames))
        doubt = new.doubt
        if test.fails_an_allocation and not self._blames_allocations:
            doubt = "it needs an allocation to fail. See --fail-on allocation"
            is_near = not old and any(map(self._identities.is_in_changed_function, frames))
            if (is_in_old_code and not is_near) or new.kind in _DELIBERATE:
                return replace(new, excuse=doubt)
        elif is_made_up and old and is_in_old_code:
            return replace(new, excuse="the generated test fails on the parent too")
        elif is_made_up and old and new.kind in _DELIBERATE and old.kind not in _DELIBERATE:
            doubt = "the parent fails too, and the commit may only stop sooner, on purpose"
        elif is_made_up and new.kind == LEAK:
            doubt = doubt or "the generated test may be the one that should free the block"
        elif is_made_up:
            doubt = doubt or self._sides["after"].doubt(test, new)
            doubt = doubt or self._conditions.in_doubt(test, new)
        return replace(new, doubt=doubt)
