"""Says where two runs of a test part and in what way, and looks for values where they do not."""

from collections.abc import Mapping

from msgspec.structs import replace

from linehound.runtime.build.built import Build
from linehound.runtime.execute.changed_functions import ChangedFunctions
from linehound.runtime.execute.depth import Depth
from linehound.runtime.execute.new_literals import NewLiterals
from linehound.runtime.execute.parting_place import PartingPlaces
from linehound.runtime.execute.runs import Run
from linehound.runtime.execute.side import OneSide
from linehound.runtime.execute.traits import Traits, of_result
from linehound.runtime.execute.values import Values
from linehound.runtime.source.names import bare_name
from linehound.settings import Settings
from linehound.targets import Side, Subject
from linehound.tests import Test
from linehound.verdicts import Execution, Trait, differing_channels


class Contrast:
    def __init__(
        self,
        subject: Subject,
        builds: Mapping[Side, Build],
        sides: Mapping[Side, OneSide],
        literals: NewLiterals,
        settings: Settings,
    ) -> None:
        self._traits = Traits(sides, literals)
        self._functions = ChangedFunctions(subject, builds)
        self._places = PartingPlaces(subject, self._functions)
        self._values = Values(self._functions, builds, sides) if settings.uses("values") else None
        self._has_lines = bool(subject.executable_targets())

    def annotated(
        self, test: Test, runs: Mapping[Side, Run], sides: dict[Side, Execution], depth: Depth
    ) -> dict[Side, Execution]:
        """Adds values, traits and the place of parting to `sides`, the comparable executions."""
        before, after = sides["before"], sides["after"]
        is_visible = bool(differing_channels(before, after))
        is_orderly = before.is_clean and after.is_clean and not test.fails_an_allocation
        ran, value = self._functions.run_in(sides), None
        # A changed caller, or other changed code that ran, may expect other values now.
        is_alone = len(ran) <= 1 and not (ran and ran & self._functions.with_changed_callers)
        is_near = before.reached or after.reached or not self._has_lines
        is_sought = depth in ("all", "sample") if test.source else depth == "all" and is_alone
        # Beside a difference that shows, values only tell in which function it begins.
        is_due = len(ran) > 1 and depth != "again" if is_visible else is_near and is_sought
        # A server calls a function in the order in which its threads happen to run.
        if self._values and is_orderly and is_due and not test.has_server:
            value = self._values.first_difference(test, runs)
        traits = set[Trait]()
        if not is_visible:
            if not (value and (value.is_outer or (is_alone and ran <= {value.function}))):
                return sides
            before = replace(before, value=value.before)
            after = replace(after, value=value.after, partings=(value.shown,))
            # How an object is linked and what it counts inside is rarely its caller's concern.
            if not value.is_outer or value.path.count("->") > 1:
                traits.add("inner")
            elif not value.is_steady:
                traits.add("unsteady")
            elif value.path == "result":
                traits.update(of_result(value.before, value.after))
        traits.update(self._traits.of(test, runs, after) if is_orderly else ())
        place = self._places.place(sides, bare_name(value.function) if value else None)
        after = replace(after, parted_at=place, traits=tuple(sorted(traits)))
        return {"before": before, "after": after}
