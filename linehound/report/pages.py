"""report.html: one file with no script, which loads nothing."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from itertools import takewhile
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from linehound.phrases import count, shorten
from linehound.report import campaign_wording, project_tests, text, wording
from linehound.report.answers import answers
from linehound.report.benchmark import by_variant, is_scored
from linehound.report.charts import Charts
from linehound.report.listing import listings, side_by_side
from linehound.report.model import Overview, Result
from linehound.report.plot import Chart, step_chart
from linehound.report.result import files_of
from linehound.report.trajectory import Trajectory
from linehound.storage.stored import StoredRun

_INPUT_CHARACTERS = 8000
# Later findings of a group are only named.
_FINDINGS_IN_FULL = 25


def run_page(run: StoredRun, result: Result) -> str:
    # The result has no hidden input, but the log has them all.
    state, is_shown = run.state, not result.hide_inputs
    harness = state.subject.harness if is_shown else None
    charts, trajectory = Charts(result), Trajectory(state)
    # A running search may have logged more since the state was folded.
    for record in takewhile(lambda record: record.seconds <= state.seconds, run.records()):
        charts.take(record)
        trajectory.take(record)
    return _render(
        "run.html",
        result=result,
        answers=answers(result),
        started=state.started,
        harness=harness and files_of(harness, _INPUT_CHARACTERS),
        single_files={run.input_name(i) for i in run.reported_tests if run.only_file(i)},
        source_names={run.input_name(i): test.source for i, test in run.reported_tests.items()},
        trials={finding.key: finding.trial for finding in run.summary.findings},
        previews={
            run.input_name(input_id): files_of(test, _INPUT_CHARACTERS) if is_shown else []
            for input_id, test in run.reported_tests.items()
        },
        numbers={location: number for number, location in enumerate(result.inputs, 1)},
        listings=listings(state.subject, result),
        charts=charts.drawn(),
        steps=trajectory.steps() if is_shown else [],
        findings_in_full=_FINDINGS_IN_FULL,
    )


def overview_page(overview: Overview) -> str:
    chart = _bugs_over_time(overview.runs) if overview.benchmark else None
    return _render("overview.html", overview=overview, chart=chart)


def _bugs_over_time(runs: list[Result]) -> Chart:
    series = {}
    for group in by_variant(filter(is_scored, runs)):
        times = sorted(run.clean_bug_seconds for run in group if run.clean_bug_seconds is not None)
        series[group[0].variant] = [(at, n / len(group)) for n, at in enumerate(times, 1)]
    seconds = max((run.seconds for run in runs), default=0.0)
    return step_chart(
        "Share of runs that have found the bug", series, seconds, "{:.0%}".format, top=1
    )


def _render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("linehound.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: text.visible(value) if type(value) is str else value,
    )
    style = files("linehound.report").joinpath("templates/style.css").read_text("utf-8")
    environment.globals.update(
        wording=wording,
        campaign_wording=campaign_wording,
        project_tests=project_tests,
        count=count,
        duration=text.duration,
        dollars=text.dollars,
        shorten=shorten,
        side_by_side=side_by_side,
        quote=quote,
        style=Markup(style),
        style_digest=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )
    return environment
