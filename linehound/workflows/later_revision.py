"""Runs the tests of a stored run on another revision, beside one of the run's own sides."""

import contextlib

from msgspec.structs import replace

from linehound.events import RunStarted
from linehound.phrases import Tell
from linehound.runtime.build.builder import Builder
from linehound.runtime.build.built import Build
from linehound.runtime.execute.testbench import Testbench
from linehound.runtime.source.git import Repository, Tree
from linehound.runtime.suite.bench import SuiteBench
from linehound.settings import Settings
from linehound.storage.stored import StoredRun
from linehound.targets import SIDES, Side, Subject, Version
from linehound.tests import Test
from linehound.verdicts import Trial
from linehound.workflows.resuming import stored_builds

_CASE_SECONDS = 600.0


class LaterRevision:
    """In its trials, the stored side is "before" and the revision is "after". Close it."""

    def __init__(
        self, run: StoredRun, started: RunStarted, tree: Tree, label: str, tell: Tell
    ) -> None:
        self._started, self._revision = started, tree.revision
        self._stored = stored_builds(started, tell)
        repository = Repository(started.settings.repo)
        named_as = repository.resolve(started.subject.named_as)
        builder = Builder(repository, started.settings, tell, named_as)
        # A build that failed in part has to have made each program that the tests run.
        programs = (name for test in run.reported_tests.values() for name in test.programs)
        for program in dict.fromkeys(programs) or [""]:
            self._build = builder.build(tree, label, program or None, like=self._stored["after"])
        self._benches: dict[Side, Testbench] = {}

    def close(self) -> None:
        for bench in self._benches.values():
            bench.close()

    def prove(self, test: Test, beside: Side) -> Trial:
        if beside not in self._benches:
            self._benches[beside] = Testbench(*self._paired_with(beside))
        return self._benches[beside].prove(test)

    def run_case(self, name: str) -> Trial | None:
        """Runs a test of the project's beside the parent. Returns None if the revision lacks it."""
        with contextlib.closing(SuiteBench(*self._paired_with("before"))) as suite:
            listed = suite.listed(_CASE_SECONDS)
            is_there = listed and name in listed.cases
            return suite.run([name], SIDES, _CASE_SECONDS)[0] if is_there else None

    def _paired_with(self, side: Side) -> tuple[Subject, dict[Side, Build], Settings]:
        subject = self._started.subject
        stored = subject.sides[side]
        # The stored side's targets say in which functions values are compared.
        sides = {
            "before": Version(stored.revision, stored.build, targets=stored.targets),
            "after": Version(self._revision, self._build.key),
        }
        builds: dict[Side, Build] = {"before": self._stored[side], "after": self._build}
        return replace(subject, sides=sides), builds, replace(self._started.settings, goal="find")
