"""The sentences about a campaign or a benchmark that all its reports share."""

from collections.abc import Callable

from linehound.phrases import count, tallied
from linehound.report import model
from linehound.report.model import Result
from linehound.report.text import dollars
from linehound.report.wording import VERDICTS, Head, finding_title, standing, telling

SCORE_COLUMNS = ("Runs", "Score", "Bugs", "Seconds to bug", "Calls", "Cost")
SCORE_METHOD = (
    "Scores: 0 not reached, 1 reached, 2 differs, 3 bug with the other side running clean. Figures "
    "are means per run, with every case weighing the same; seconds to bug cover only the runs that "
    "found one. In brackets, where runs vary: 95% intervals (Wilson for bugs, otherwise a "
    "bootstrap over cases and then runs). A run with an error scores what it had shown by then."
)


def tally(overview: model.Overview) -> str:
    parts = tallied((standing(run).lower() for run in overview.runs), "; ")
    return f"{count(len(overview.runs), 'run')}: {parts}" if parts else "0 runs"


def remark(result: Result) -> str:
    """The one thing worth saying about a run in a table."""
    if result.error and not result.regression:
        return result.error.strip().partition("\n")[0]
    if result.grade and (problem := result.grade.problem):
        return f"The fix was not tried: {problem.splitlines()[0]}"
    titles = (finding_title(finding) for finding in telling(result))
    if result.verdict in (None, "no-sign"):
        return next(titles, "")
    return result.reasons[0]


def score_cells(scores: model.Scores) -> list[str]:
    """A benchmark's row, under `SCORE_COLUMNS`."""
    runs = [str(scores.runs)]
    runs += [count(scores.errors, "error")] if scores.errors else []
    runs += [f"{scores.unfinished} more unfinished"] if scores.unfinished else []
    rate = _estimate(scores.bug_rate, "{:.0%}".format)
    return [
        ", ".join(runs),
        _estimate(scores.score, "{:.2f}".format),
        f"{scores.bugs}, {rate}" if scores.runs else rate,
        _estimate(scores.seconds_to_bug, "{:,.1f}".format),
        _estimate(scores.calls, "{:,.1f}".format),
        "unknown" if scores.runs and not scores.cost else _estimate(scores.cost, dollars),
    ]


def catches(benchmark: model.Benchmark) -> list[str]:
    """A sentence for each variant, if the suite names regressions with their fixes."""
    sentences = []
    for scores in (scores for scores in benchmark.overall if scores.regressions):
        rate = _estimate(scores.caught_rate, "{:.0%}".format)
        known = count(scores.regressions, "regression")
        sentence = f"`{scores.variant}` caught {scores.caught} of {known}: {rate}."
        if others := scores.runs - scores.regressions:
            alarms = f"{scores.broken} broken and {scores.suspicious} suspicious"
            sentence += f" It called {alarms} of {count(others, 'other commit')}."
        sentences.append(sentence)
    return sentences


def _estimate(estimate: model.Estimate | None, show: Callable[[float], str]) -> str:
    if estimate is None:
        return "-"
    if estimate.low is None or estimate.high is None or show(estimate.low) == show(estimate.high):
        return show(estimate.value)
    return f"{show(estimate.value)} ({show(estimate.low)} to {show(estimate.high)})"


def head(overview: model.Overview) -> Head:
    meaning = f"{tally(overview)}."
    if overview.benchmark:
        variants = count(len({run.variant for run in overview.runs}), "variant")
        cases = count(len({run.case for run in overview.runs}), "case")
        return Head(f"{variants} on {cases}", meaning, "quiet")
    if overview.verdict:
        return Head(overview.verdict, meaning, VERDICTS[overview.verdict][1])
    untested = sum(not run.tested for run in overview.runs)
    headline = f"{count(untested, 'target')} not tested" if untested else "No verdict"
    return Head(headline, meaning, "notable" if untested else "quiet")
