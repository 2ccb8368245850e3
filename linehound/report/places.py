"""Places in the code: where tests turned away from the change, and lists of lines."""

from collections import Counter
from collections.abc import Sequence

from linehound.phrases import some_of
from linehound.report.model import LineResult, TurnedAway
from linehound.state import State
from linehound.targets import Line, Side, excerpt_at, runs_of

_PLACES, _RANGES = 3, 8


def turned_away(state: State) -> list[TurnedAway]:
    """Of the tests that the run still knows, if none reached a target. The closest come first."""
    corpus, subject = state.corpus, state.subject
    if corpus.covering or not subject.executable_targets():
        return []
    side: Side = "after" if any(t.probes for t in subject.sides["after"].targets) else "before"
    trials = (corpus.trials[input_id] for input_id in sorted(corpus.trials, key=corpus.rank))
    lines = Counter(trial.sides[side].turned_away for trial in trials if side in trial.sides)
    places, version = [], subject.sides[side]
    for line, runs in lines.items():
        if line and (excerpt := excerpt_at(line, (*version.functions, *version.call_path))):
            text = excerpt.line(line.number)
            function = excerpt.function.name
            places.append(TurnedAway(side, line.path, line.number, function, text.strip(), runs))
    return places[:_PLACES]


def listed(lines: Sequence[LineResult]) -> str:
    """As ranges, each between backticks."""
    ranges = [
        f"`{path}:{span}`{remark}"
        for side, remark in (("after", ""), ("before", " (removed)"))
        for path, span in runs_of(Line(n.path, n.line) for n in lines if n.side == side)
    ]
    return some_of(ranges, _RANGES)
