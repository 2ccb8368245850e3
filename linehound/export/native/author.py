"""Decides what a patch is written for: a finding, or else a gap in the project's tests."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator

from linehound.export.native.aims import Aim, Shown
from linehound.export.native.edits import Patch
from linehound.export.native.gaps import Gaps
from linehound.export.native.project import Project
from linehound.export.native.proof import Proof
from linehound.export.native.writing import varied, written
from linehound.phrases import Tell

# Each costs a compilation.
_PROVED_MUTANTS, _CHECKED_MUTANTS = 3, 10


class Author:
    def __init__(
        self, project: Project, proof: Proof, findings: Iterator[Shown], gaps: Gaps, tell: Tell
    ) -> None:
        self._project, self._proof, self._gaps, self._tell = project, proof, gaps, tell
        self._first = next(findings, None)
        self._findings = itertools.chain(filter(None, [self._first]), findings)
        # Beside a fault of the commit, nothing else is worth a patch.
        self._is_at_fault = bool(self._first and self._first.choice.good == "before")
        # Whether a test of the run has caught what the project's do not.
        self._has_more = False

    @property
    def is_needless(self) -> bool:
        """Whether the project's tests catch the parent and all that ours do, or simply all."""
        parent = self._gaps.parent
        is_guarded = self._gaps.is_parent_caught or (parent and not self._proof.uncaught(parent))
        return bool((is_guarded and not self._has_more) or (self._all_aims() and not self.aims()))

    def aims(self) -> list[Aim]:
        """Those for which somebody else may write the test, the best first."""
        return self._proof.uncaught(self._all_aims())[: 1 + _PROVED_MUTANTS]

    def _all_aims(self) -> list[Aim]:
        first: list[Aim] = [self._first] if self._first else self._gaps.parent
        return first if self._is_at_fault or not self._proof.command else first + self._gaps.mutants

    def of_findings(self) -> Patch | None:
        return self._first_written(self._findings)

    def of_gaps(self, cleanup: contextlib.ExitStack) -> Patch | None:
        """A variant of the project's own case reads better than a test of the run."""
        proof, gaps = self._proof, self._gaps
        if self._is_at_fault or not proof.command:
            return None
        aims = [*gaps.parent, *gaps.mutants]
        if aims and (patch := varied(self._project, proof, aims, self._tell)):
            return patch
        ours = itertools.islice(gaps.shown(cleanup), _CHECKED_MUTANTS)
        shown = (shrunk() for aim, shrunk in ours if not proof.is_caught(aim))
        return self._first_written(itertools.islice(shown, _PROVED_MUTANTS))

    def _first_written(self, aims: Iterable[Shown]) -> Patch | None:
        for aim in aims:
            if not (self._proof.command and self._proof.is_caught(aim)):
                self._has_more = True
                if patch := written(self._project, self._proof, aim, self._tell):
                    return patch
        return None
