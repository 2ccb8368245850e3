"""When a test is varied, and which. The project's own tests set up states that no fuzzer finds."""

from linehound.policies.base import is_finding_tests
from linehound.settings import Technique
from linehound.state import State
from linehound.tasks import Dispatch, Vary

_TECHNIQUES: tuple[Technique, ...] = ("environment", "variations")
_SECONDS = 2.0
# Of tests that do not come to a changed function, a few are enough to learn the variables.
_MOST_NEAR, _MOST_FAR = 24, 3


def vary(state: State) -> Dispatch | None:
    """The closer a test is, the more turns it gets."""
    settings, varied = state.settings, state.varied
    # With no sandbox, a made-up argument could name any of the user's files.
    is_free = state.started.discovers and settings.sandbox and not settings.command
    if not is_free or not any(map(settings.uses, _TECHNIQUES)) or is_finding_tests(state):
        return None
    shares = {
        input_id: (varied.turns[input_id] + 1) * place**0.75
        for place, input_id in enumerate(_candidates(state), 1)
        if input_id not in varied.exhausted
    }
    if not shares:
        return None
    chosen = min(shares, key=shares.__getitem__)
    task = Vary(input=chosen, start=varied.positions[chosen], seconds=_SECONDS)
    return Dispatch(task, "try it with other variables, options and literals")


def _candidates(state: State) -> list[str]:
    """First those that succeed on both sides, and of them those that were the first at a line."""
    corpus, near, far = state.corpus, list[str](), list[str]()
    for input_id in dict.fromkeys((*corpus.pioneers, *corpus.seeds, *state.varied.made)):
        trial, info = corpus.trials.get(input_id), corpus.inputs[input_id]
        is_fit = info.origin not in ("fuzzer", "allocation") and not info.has_server
        # A variation that differs has made its point.
        is_spent = info.origin == "variation" and trial and trial.differences
        if trial and is_fit and not (trial.failure or is_spent):
            (near if trial.is_near else far).append(input_id)
    pioneers = set(corpus.pioneers)

    def rank(input_id: str) -> tuple[float, ...]:
        trial, is_varied = corpus.trials[input_id], corpus.inputs[input_id].origin == "variation"
        is_odd = bool(trial.differences or trial.sides["after"].status)
        return is_odd, input_id not in pioneers, is_varied, *corpus.rank(input_id)

    return sorted(near, key=rank)[:_MOST_NEAR] + sorted(far, key=corpus.rank)[:_MOST_FAR]
