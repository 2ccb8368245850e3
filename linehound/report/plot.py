"""Lays out step charts. Places are percentages, so a chart stretches while its text does not."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

Point = tuple[float, float]
_MOST_TIME_STEPS = 4


class Curve(NamedTuple):
    name: str
    path: str


class Tick(NamedTuple):
    place: float
    label: str


class Mark(NamedTuple):
    place: float
    label: str
    tone: str


class Chart(NamedTuple):
    title: str
    # The value at the top of the chart.
    top: str
    curves: list[Curve]
    ticks: list[Tick]
    marks: list[Mark]


def step_chart(
    title: str,
    series: Mapping[str, Sequence[Point]],
    seconds: float,
    label: Callable[[float], str] = "{:,.0f}".format,
    *,
    top: float = 0,
    moments: Sequence[tuple[float, str, str]] = (),
) -> Chart:
    """Each series starts at zero and holds each value until its next point."""
    seconds = max(seconds, 0.001)
    top = top or max((value for points in series.values() for _, value in points), default=0) or 1
    curves = []
    for name, points in series.items():
        steps = (f"H{100 * at / seconds:.2f}V{100 - 100 * value / top:.2f}" for at, value in points)
        curves.append(Curve(name, f"M0 100{''.join(steps)}H100"))
    marks = [Mark(round(100 * at / seconds, 2), text, tone) for at, text, tone in moments]
    return Chart(title, label(top), curves, _time_ticks(seconds), marks)


def _time_ticks(seconds: float) -> list[Tick]:
    unit, size = ("h", 3600) if seconds > 7200 else ("min", 60) if seconds > 180 else ("s", 1)
    span = seconds / size
    magnitude = 10.0 ** math.floor(math.log10(span / _MOST_TIME_STEPS))
    step = next(m * magnitude for m in (1, 2, 5, 10) if span / (m * magnitude) <= _MOST_TIME_STEPS)
    return [
        Tick(round(100 * n * step / span, 2), f"{n * step:g} {unit}" if n else "0")
        for n in range(int(span / step) + 1)
    ]
