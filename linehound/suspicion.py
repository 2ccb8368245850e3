"""What a test shows that a commit does not seem to intend, though it proves no regression."""

from linehound.acceptance import name_of_project_test
from linehound.events import Assessed
from linehound.phrases import failure_title
from linehound.project_tests import ProjectTest, Standing
from linehound.signs import in_words, sign_of
from linehound.state import State
from linehound.targets import side_names, with_side_names
from linehound.verdicts import Trial

_OF_PROJECT_TESTS: dict[Standing, str] = {
    "unconfirmed": "failed on {after}, and reruns of both sides did not settle why",
    "new-test-fails": "fails as {after} adds or changes it, though the code may not be the cause",
    "tells-of-failure": "ends with status 0, but tells of a failure on {after} alone",
}


def doubt_about(state: State, trial: Trial) -> str | None:
    """Why a finding is suspicious. With `hide_inputs`, it names no input and no place."""
    names, hides = side_names(state.subject.work), state.settings.hide_inputs
    old, new, after = names["before"], names["after"], trial.sides["after"]
    opinion, failure = state.opinion_of(trial), after.failure
    title = failure_title(failure.kind, () if hides else failure.functions) if failure else ""
    is_blamed = failure and not (failure.excuse or failure.is_uncovered)
    if opinion and opinion.intent == "misuse" and state.corpus.inputs[trial.input].is_generated:
        return None
    if trial.finding == "new-code" and is_blamed and not (opinion and opinion.contract == "broken"):
        return f"A test of new code fails: {title}. Not proved: it does not compile on {old}."
    if trial.finding != "difference":
        return None
    before = trial.sides["before"]
    shown = f"A test fails on {new}: {title}."
    if not failure:
        shown = f"A test ends on {old}, and is stopped on {new} ({after.ending.replace('-', ' ')})."
    if trial.doubt:
        return f"{shown} Not proved: {with_side_names(trial.doubt, state.subject.work)}."
    if is_blamed and before.cut_short:
        why = f"{old} was stopped first, so nothing shows that it would not have failed too"
        return f"{shown} Not proved: {why}."
    if after.cut_short and not before.fails_or_is_stopped:
        return shown
    if opinion and opinion.intent != "unsure":
        return None if opinion.clears else _upheld(opinion, hides)
    sign = sign_of(state, trial)
    return sign and in_words(state, trial, sign)


def _upheld(opinion: Assessed, hides: bool) -> str:
    unplaced = "The judge takes a difference for unintended."
    # In older logs, the judge's reason is not written to stand alone.
    if not opinion.severity:
        return unplaced
    said = unplaced if hides else f"{opinion.reason.removesuffix('.')}."
    return f"{said} Severity: {opinion.severity}."


def accuses(test: ProjectTest) -> bool:
    """Whether it makes a commit `broken` or `suspicious`."""
    return test.standing == "regression" or test.standing in _OF_PROJECT_TESTS


def doubts_about_project_tests(state: State, *, accepted: bool = False) -> dict[str, str]:
    """The doubts that are raised, or else the `accepted` ones, by their names for `--accept`."""
    suite, names = state.suite.result, side_names(state.subject.work)
    return {
        name: f"The project's test `{test.name}` {how.format(after=names['after'])}."
        for test in (suite.tests if suite else ())
        if (how := _OF_PROJECT_TESTS.get(test.standing))
        if ((name := name_of_project_test(test)) in state.settings.accept) == accepted
    }
