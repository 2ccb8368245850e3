"""Samples a run's progress and cost from its events, for the charts."""

from collections import defaultdict

from linehound import events
from linehound.events import Record
from linehound.report import wording
from linehound.report.model import Result
from linehound.report.plot import Chart, Point, step_chart
from linehound.report.text import dollars, duration
from linehound.targets import Line, Side

# More points than this would not show.
_POINTS, _MOMENTS = 300, 40


class Charts:
    def __init__(self, result: Result) -> None:
        self._result = result
        self._totals: dict[str, float] = defaultdict(float)
        self._series: dict[str, list[Point]] = defaultdict(list)
        self._reached: set[tuple[Side, Line]] = set()
        self._found: dict[str, tuple[float, str, str]] = {}

    def take(self, record: Record) -> None:
        at = record.seconds
        match event := record.event:
            case events.TrialFinished(trial=trial):
                self._add("trials", at, 1)
                if trial.confirmed:
                    self._add("lines", at, len(set(trial.reached) - self._reached))
                    self._reached.update(trial.reached)
                if trial.confirmed and trial.finding and trial.key:
                    label = f"{wording.KINDS[trial.finding]} at {duration(at)}"
                    self._found.setdefault(
                        trial.key, (at, label, wording.KIND_TONES[trial.finding])
                    )
            case events.ModelCalled():
                self._add("tokens", at, event.prompt_tokens + event.reply_tokens)
                self._add("cost", at, event.cost or 0)
            case events.Fuzzed():
                self._add("executions", at, event.executions)

    def drawn(self) -> list[Chart]:
        result, series = self._result, self._series
        if not series:
            return []
        seconds, usage = result.seconds, result.usage
        top, moments = result.changed_lines.executable, list(self._found.values())[:_MOMENTS]
        charts = [
            step_chart("Lines exercised", {"": series["lines"]}, seconds, top=top, moments=moments),
            step_chart("Inputs judged", {"": series["trials"]}, seconds),
        ]
        if usage.cost:
            charts.append(step_chart("Model cost", {"": series["cost"]}, seconds, dollars))
        elif usage.tokens:
            charts.append(step_chart("Model tokens", {"": series["tokens"]}, seconds))
        if usage.fuzzer_executions:
            charts.append(step_chart("Fuzzer executions", {"": series["executions"]}, seconds))
        return charts

    def _add(self, name: str, at: float, amount: float) -> None:
        if not amount:
            return
        self._totals[name] += amount
        points = self._series[name]
        if points and at - points[-1][0] <= self._result.seconds / _POINTS:
            at = points.pop()[0]
        points.append((at, self._totals[name]))
