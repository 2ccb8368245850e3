"""The tests with which a search begins: what is run, and on which inputs."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from linehound.events import Origin
from linehound.policies import Policy
from linehound.runtime.fuzz import own_harnesses, seeds
from linehound.runtime.library import writing
from linehound.settings import Settings
from linehound.targets import Side
from linehound.tests import INPUT, Test
from linehound.workflows.prepare import Prepared

_MAX_OWN_HARNESSES, _MAX_WRITTEN_HARNESSES = 4, 4
_MAX_TRIED = 12
# Samples for all that is chosen together. Each costs about 10 ms.
_SHARED_SAMPLES, _FEWEST_SAMPLES = 600, 60
_TRIVIAL = seeds.Seed("literal", "", seeds.TRIVIAL)


class Start(NamedTuple):
    origin: Origin
    label: str
    test: Test


class _Driver(NamedTuple):
    """A test that lacks only its input."""

    origin: Origin
    label: str
    test: Test
    corpus: Sequence[seeds.Seed] = ()


def starting_tests(
    prepared: Prepared, settings: Settings, policy: Policy, given: list[seeds.Seed]
) -> list[Start]:
    """What the user should know is added to the notices."""
    wants_samples = policy.wants_repository_seeds
    if command := settings.command:
        inputs = given + (repository_seeds(prepared, settings) if wants_samples else [])
        inputs += [_TRIVIAL] * (wants_samples or (policy.needs_fuzzer and not given))
        return [Start(s.origin, s.label, Test.of_input(command, s.content)) for s in inputs]
    drivers = list(_harnesses(prepared, settings)) if wants_samples or policy.needs_fuzzer else []
    if not drivers:
        if given:
            prepared.notices.append("The seeds were left out: they are inputs, and need --run.")
        return []
    samples = repository_seeds(prepared, settings) if wants_samples else []
    share = max(_FEWEST_SAMPLES, _SHARED_SAMPLES // len(drivers))
    literals = [seed for seed in samples if seed.origin == "literal"][: share // 2]
    files = [seed for seed in samples if seed.origin != "literal"][: share - len(literals)]
    return [
        Start(origin, label, driver.test.with_files({INPUT: content}))
        for driver in drivers
        for origin, label, content in (
            seeds.Seed(driver.origin, driver.label, seeds.TRIVIAL),
            *(*given, *driver.corpus, *files, *literals),
        )
    ]


def repository_seeds(prepared: Prepared, settings: Settings) -> list[seeds.Seed]:
    side: Side = (
        "after" if settings.uses("added-tests") or "before" not in prepared.trees else "before"
    )
    tree, subject = prepared.trees[side], prepared.subject
    found = seeds.samples(tree, subject, settings) if settings.uses("repository-seeds") else []
    if side == "after" and "before" in prepared.trees and settings.uses("repository-seeds"):
        parent = prepared.trees["before"]
        added = seeds.added_files(parent, tree, settings.suffix) + seeds.added_cases(parent, tree)
        found = added + found
    return found + (seeds.literals(tree, subject) if settings.uses("literal-seeds") else [])


def _harnesses(prepared: Prepared, settings: Settings) -> Iterator[_Driver]:
    """The project's own that lead to the change, and those written from declarations."""
    view, subject, tree = prepared.library, prepared.subject, prepared.trees["after"]
    if not view or not settings.uses("harnesses"):
        return

    def compiles(driver: _Driver) -> bool:
        errors = view.errors_of(driver.test)
        if driver.origin == "repository" and len(errors) == len(view.interfaces):
            first = next((n for n in errors["after"].splitlines() if "error" in n), "")
            prepared.notices.append(f"The harness {driver.label} does not compile: {first}")
        return len(errors) < len(view.interfaces)

    top = prepared.builds["after"].manifest.method.prefix
    own = (
        _Driver("repository", path, test, own_harnesses.corpus_of(path, tree))
        for path, test in own_harnesses.leading_to_change(tree, top, subject)
    )
    yield from islice(filter(compiles, islice(own, _MAX_TRIED)), _MAX_OWN_HARNESSES)
    if subject.api:
        library = view.interfaces["after"].library
        written = (
            _Driver("declaration", *pair) for pair in writing.harnesses(library, subject.api)
        )
        yield from islice(filter(compiles, islice(written, _MAX_TRIED)), _MAX_WRITTEN_HARNESSES)
