"""Places in the code: where tests turned away from the change, and lists of lines."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby

from linehound.report.model import LineResult, TurnedAway
from linehound.state import State
from linehound.targets import Excerpt, Line, Side, Subject

_PLACES, _RANGES = 3, 8


def turned_away(state: State) -> list[TurnedAway]:
    """Of the tests that the run still knows, if none reached a target. The closest come first."""
    corpus, subject = state.corpus, state.subject
    if corpus.covering or not subject.executable_targets():
        return []
    side: Side = "after" if any(t.probes for t in subject.sides["after"].targets) else "before"
    trials = (corpus.trials[input_id] for input_id in sorted(corpus.trials, key=corpus.rank))
    lines = Counter(trial.sides[side].turned_away for trial in trials if side in trial.sides)
    places = []
    for line, runs in lines.items():
        if line and (excerpt := _excerpt_at(subject, side, line)):
            text = excerpt.line(line.number)
            function = excerpt.function.name
            places.append(TurnedAway(side, line.path, line.number, function, text.strip(), runs))
    return places[:_PLACES]


def _excerpt_at(subject: Subject, side: Side, line: Line) -> Excerpt | None:
    version = subject.sides[side]
    excerpts = (*version.functions, *version.call_path)
    return next((excerpt for excerpt in excerpts if excerpt.function.holds(line)), None)


def listed(lines: Iterable[LineResult]) -> str:
    """As ranges, each between backticks."""
    ordered = sorted(lines, key=lambda line: (line.side, line.path, line.line))
    ranges = []
    for _, run in groupby(enumerate(ordered), lambda p: (p[1].side, p[1].path, p[1].line - p[0])):
        first, *rest = (line for _, line in run)
        end = f"-{rest[-1].line}" if rest else ""
        ranges.append(f"`{first}{end}`" + " (removed)" * (first.side == "before"))
    more = f" and {len(ranges) - _RANGES:,} more" * (len(ranges) > _RANGES)
    return ", ".join(ranges[:_RANGES]) + more
