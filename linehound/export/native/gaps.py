"""The wrong code that the project's tests may let pass: the parent, and mutants of the commit.

A search often ends before it has made or tried its mutants, so that is made up for here.
"""

import contextlib
import functools
import itertools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from more_itertools import interleave_longest

from linehound.errors import ToolError
from linehound.export.choosing import Choice
from linehound.export.native.aims import Aim, Code, Shown, build_for
from linehound.export.native.findings import SHRINKING_SECONDS, readable
from linehound.export.native.project import Project
from linehound.mutants import Mutant
from linehound.phrases import Tell
from linehound.policies.mutation import making, wants_mutants
from linehound.report.model import Result
from linehound.report.patch import catch_differences
from linehound.runtime.build.progress import phase
from linehound.runtime.execute.minimiser import shrink_test
from linehound.runtime.execute.mutant_runs import MutantRuns, make_mutants, mutants_build
from linehound.signs import purpose_of
from linehound.state.mutants import ENOUGH_INPUTS, Fate
from linehound.storage.stored import StoredRun
from linehound.tests import Test, is_code
from linehound.verdicts import Trial

# So long is given to finding, for one mutant, a test of the run that catches it.
_SEEKING_SECONDS = 5.0
# So many of the smallest inputs are edited, if they are this short.
_EDITED, _EDITED_BYTES = 3, 40


class Gaps:
    def __init__(self, project: Project, run: StoredRun, result: Result, tell: Tell) -> None:
        self._project, self._run, self._tell = project, run, tell
        # A difference may be a fault if the commit is to change nothing, or has one already.
        is_meant = purpose_of(run.state) not in ("nothing", "tidying")
        is_meant &= result.verdict not in ("broken", "suspicious")
        parent = Aim(good=project.commit, bad=project.parent, may_be_caught=True)
        self.is_parent_caught = catch_differences(result)
        self.parent = [parent] if is_meant and not self.is_parent_caught else []
        # All that the build "mutants" holds, once `mutants` has been asked for.
        self.written = run.state.mutants.written

    @functools.cached_property
    def mutants(self) -> list[Aim]:
        """First those that the project's tests are known to miss."""
        standings = self._run.state.mutant_standings()
        missed, unsure = (
            [fate.mutant for kind, fates in standings.items() if kind in kinds for fate in fates]
            for kinds in (("ours-alone", "missed"), ("ours", "untried"))
        )
        unsure = unsure if self.written else self._made()
        return [self._aim_at(mutant, mutant in unsure) for mutant in missed + unsure]

    def _made(self) -> list[Mutant]:
        state, project = self._run.state, self._project
        if not (wants_mutants(state) and (task := making(state, math.inf))):
            return []
        try:
            with phase(self._tell, "Building mutants of the changed lines"):
                self.written, held = make_mutants(project.subject, project.builds, task, None)
        except ToolError as error:
            self._tell(f"Mutants were left out: {error}.")
            return []
        return held

    def shown(self, cleanup: contextlib.ExitStack) -> Iterator[tuple[Aim, Callable[[], Shown]]]:
        """The mutants that a test of the run catches, each with a way to make that test small."""
        if not self.mutants:
            return
        project = self._project
        runs = MutantRuns(mutants_build(project.builds, self.written, None), project.settings)
        cleanup.callback(runs.close)
        for aim in self.mutants:
            assert aim.mutant
            trial_of = functools.partial(runs.trial, "", number=aim.mutant.number)
            deadline = time.monotonic() + _SEEKING_SECONDS
            for test in self._tests_reaching(aim.mutant):
                if (trial := trial_of(test)) and trial.differences not in ((), ("stderr",)):
                    yield aim, functools.partial(_shown, aim, test, trial, trial_of)
                    break
                if time.monotonic() > deadline:
                    break

    def _aim_at(self, mutant: Mutant, may_be_caught: bool) -> Aim:
        text = self._project.build.source_bytes(mutant.line.path)
        edited = text[: mutant.start] + mutant.replacement.encode() + text[mutant.end :]
        bad = Code(f"the mutant at {mutant.line} (`{mutant.edit}`)", {mutant.line.path: edited})
        return Aim(good=self._project.commit, bad=bad, mutant=mutant, may_be_caught=may_be_caught)

    def _tests_reaching(self, mutant: Mutant) -> Iterator[Test]:
        """The one that has caught it comes first, and then the small ones and their edits."""
        state = self._run.state
        known = state.mutants.fates.get(mutant.number, Fate(mutant)).inputs
        reaching = [
            input_id
            for input_id, trial in state.corpus.trials.items()
            if trial.sides["after"].is_clean and {*trial.reached} & {*mutant.reached_by}
        ]
        reaching.sort(key=lambda input_id: state.corpus.inputs[input_id].size)
        caught = [known.caught.input] if known.caught else []
        stored = self._run.tests([*caught, *reaching[:ENOUGH_INPUTS]])
        tests = {input_id: state.subject.completed(test) for input_id, test in stored.items()}
        edited = (
            each for input_id in reaching[:_EDITED] for each in _bytes_changed(tests[input_id])
        )
        untried = (test for input_id, test in tests.items() if input_id not in known.missed)
        return interleave_longest(untried, edited)


def _bytes_changed(test: Test) -> Iterator[Test]:
    """A slip in a bound often shows one byte away from the shortest input that comes to it."""
    for name, content in test.files.items():
        is_short = len(content) <= _EDITED_BYTES and not is_code(name)
        for at, new in itertools.product(range(len(content) * is_short), (b"", b"1", b"a")):
            yield test.with_files({name: content[:at] + new + content[at + 1 :]})


def _shown(aim: Aim, test: Test, caught: Trial, trial_of: functools.partial[Trial | None]) -> Shown:
    def holds(other: Test) -> bool:
        trial = trial_of(other)
        return bool(trial and trial.differences == caught.differences)

    deadline = time.monotonic() + SHRINKING_SECONDS
    test = readable(shrink_test(test, holds, lambda: time.monotonic() > deadline, False), holds)
    # In its trial the commit is the side before, as the right side of a suspicion is.
    choice = Choice("suspicion", trial_of(test) or caught, test, "", frozenset(), True)
    shown = Shown(**vars(aim), choice=choice, trial_of=trial_of)
    return replace(shown, build=build_for(choice))
