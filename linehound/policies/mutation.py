"""When mutants are made and tried. They only weigh the evidence, so finding bugs goes first."""

from itertools import islice

from linehound.policies.base import is_finding_tests, is_idle
from linehound.policies.suite import has_suite_work
from linehound.signs import purpose_of
from linehound.state import State
from linehound.state.mutants import ENOUGH_INPUTS
from linehound.tasks import Dispatch, MakeMutants, MutantTask, TryMutant

# Mutants get this share of one Executor's budget, unless the search has nothing else to do.
_SHARE = 1 / 3
# For this part of the budget they wait for the project's tests, and for inputs yet to be judged.
_SEEDS_SHARE = 0.5
_SHORTEST_SECONDS, _CASES = 1.0, 512


def try_mutants(state: State) -> Dispatch | None:
    settings, mutants = state.settings, state.mutants
    if not (wants_mutants(state) and state.has_room("executor")) or _may_be_broken(state):
        return None
    if state.is_running(MutantTask):
        return None
    left = settings.budget - state.seconds
    left = round(
        left if is_idle(state) else min(left, _SHARE * settings.budget - mutants.seconds), 2
    )
    if left < _SHORTEST_SECONDS:
        return None
    if mutants.is_asked:
        return _next_trial(state, left)
    if _awaits_evidence(state) or not (task := making(state, left)):
        return None
    return Dispatch(task, "would the tests notice a slip in the changed lines?")


def wants_mutants(state: State) -> bool:
    settings = state.settings
    return settings.uses("mutants") and settings.sandbox and "before" in state.subject.sides


def making(state: State, seconds: float) -> MakeMutants | None:
    """No mutant is worth making until a changed line has run."""
    ran = state.suite.reached.union(state.corpus.witnesses)
    # To undo a part of a mere refactoring changes nothing, and so no test could notice it.
    may_undo = purpose_of(state) != "nothing"
    return MakeMutants(tuple(sorted(ran)), may_undo, seconds) if ran else None


def _may_be_broken(state: State) -> bool:
    is_proved = any(trial.finding == "regression" for trial in state.corpus.findings.values())
    return is_proved or bool(state.suite.regressions or state.suite.suspects)


def _awaits_evidence(state: State) -> bool:
    is_early = state.seconds < _SEEDS_SHARE * state.settings.budget
    is_busy = has_suite_work(state) or bool(state.corpus.backlog)
    return is_finding_tests(state) or (is_early and is_busy)


def _next_trial(state: State, left: float) -> Dispatch | None:
    """The mutants take turns. Ours are tried only on what the project's tests leave."""
    due = []
    for number, fate in state.mutants.fates.items():
        # A case runs with the mutant, and before and after that without.
        runs = ((name, state.suite.trials[name][0].sides["after"]) for name in fate.cases.waiting)
        cases = tuple(islice((name for name, run in runs if 3 * run.seconds < left), _CASES))
        if cases and True not in state.mutants.problems:
            due.append((fate.cases.turns, TryMutant(number, cases, True, left)))
        elif fate.inputs.waiting and not fate.is_caught and False not in state.mutants.problems:
            inputs = tuple(islice(fate.inputs.waiting, ENOUGH_INPUTS))
            due.append(
                (fate.cases.turns + fate.inputs.turns, TryMutant(number, inputs, False, left))
            )
    if not due:
        return None
    return Dispatch(min(due, key=lambda pair: pair[0])[1], "these tests reach the mutant")
