"""Places in the code: where tests turned away from the change, and lists of lines."""

from collections.abc import Sequence

from linehound import conclusion
from linehound.report.model import LineResult, TurnedAway
from linehound.state import State
from linehound.targets import Line, Side, excerpt_at

_PLACES = 3


def turned_away(state: State) -> list[TurnedAway]:
    """Lists the closest places first, and none if a test of linehound's reached a target."""
    corpus, subject = state.corpus, state.subject
    if corpus.covering or not subject.executable_targets():
        return []
    side: Side = "after" if any(t.probes for t in subject.sides["after"].targets) else "before"
    trials = (corpus.trials[input_id] for input_id in sorted(corpus.trials, key=corpus.rank))
    lines = dict.fromkeys(trial.sides[side].turned_away for trial in trials if side in trial.sides)
    places, version = [], subject.sides[side]
    for line in lines:
        if line and (excerpt := excerpt_at(line, (*version.functions, *version.call_path))):
            text = excerpt.line(line.number)
            function, runs = excerpt.function.name, state.tally.turned_away[side, line]
            places.append(TurnedAway(side, line.path, line.number, function, text.strip(), runs))
    return places[:_PLACES]


def listed(lines: Sequence[LineResult]) -> str:
    return conclusion.listed([(line.side, Line(line.path, line.line)) for line in lines])
