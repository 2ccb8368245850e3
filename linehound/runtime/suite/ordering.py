"""Puts a built suite's cases into the order in which they are to run."""

from msgspec.structs import replace

from linehound.events import SuiteListed
from linehound.project_tests import SuiteResult
from linehound.runtime.build.estimates import plain_seconds
from linehound.runtime.suite.definitions import Definitions
from linehound.runtime.suite.nearness import Nearness
from linehound.runtime.suite.roles import Changes
from linehound.runtime.suite.view import BuiltSuite
from linehound.targets import Subject


def in_order(
    result: SuiteResult,
    subject: Subject,
    changes: Changes,
    parent: BuiltSuite | None,
    own: BuiltSuite,
    tries_old_code: bool,
) -> SuiteListed:
    """New cases come first, then changed ones, and then the nearest."""
    definitions = Definitions(subject, own.build, changes)
    nearness = Nearness(subject, own.build, definitions)
    old = parent.cases if parent else {}
    new = own.cases.keys() - old if "before" in subject.sides else set()
    changed = new | {name for name, case in own.cases.items() if definitions.is_changed(case)}
    names = sorted(
        own.cases, key=lambda n: (n not in new, n not in changed, nearness.rank(own.cases[n]))
    )
    places = {name: definitions.of(own.cases[name]) for name in names}
    if own.errors:
        result = replace(result, problem=f"not all could be built: {own.errors}")
    elif not names:
        problem = f"{own.suite.kind} lists none. Give what runs them with --project-tests"
        result = replace(result, problem=problem)
    return SuiteListed(
        replace(result, total=len(names), changed=tuple(n for n in names if n in changed)),
        tuple(names),
        tuple(sorted(changed or names)) if tries_old_code else (),
        plain_seconds(own.build),
        remembered=tuple(name for name in names if nearness.has_run_change.get(name)),
        definitions={name: found[0] for name, found in places.items() if found},
    )
