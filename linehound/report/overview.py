"""Gathers the results of a campaign's or benchmark's runs."""

from collections.abc import Callable
from typing import get_args

from msgspec.structs import replace

from linehound.conclusion import Verdict
from linehound.errors import LinehoundError, ToolError
from linehound.report.benchmark import compare
from linehound.report.model import Overview, Result, UsageResult
from linehound.storage.campaign import Grade, PlannedRun, read_grade, read_plan
from linehound.storage.folder import RUNS, Folder
from linehound.storage.stored import StoredRun
from linehound.summary import EXIT_LEVEL_NOT_MET, EXIT_REGRESSION

_WORST_TO_BEST = ("not-run", "error", "nothing-to-test", "none", "reached", "differs", "bug")
EXIT_NOT_TESTED = LinehoundError.exit_status


def read_overview(folder: Folder, read_run: Callable[[StoredRun], Result]) -> Overview:
    plan = read_plan(folder)
    runs = [_planned(folder / RUNS / planned.name, planned, read_run) for planned in plan.runs]
    if plan.kind == "bench":
        runs = [_graded(run, p, folder) for run, p in zip(runs, plan.runs, strict=True)]
    best = max(
        runs, key=lambda run: (_WORST_TO_BEST.index(run.outcome), run.regression), default=None
    )
    costs = [run.usage.cost for run in runs]
    verdicts = {run.verdict for run in runs}
    # Of a commit that was not tested, nothing is known.
    if any(verdicts) and any(run.kind == "commit" and not run.tested for run in runs):
        verdicts.add("inconclusive")
    return Overview(
        verdict=next((verdict for verdict in get_args(Verdict) if verdict in verdicts), None),
        outcome=best.outcome if best else "not-run",
        input=best.input if best else None,
        regression=any(run.regression for run in runs),
        exit_status=_benchmark_status(runs) if plan.kind == "bench" else _campaign_status(runs),
        out=folder.location,
        kind=plan.kind,
        usage=UsageResult(
            calls=sum(run.usage.calls for run in runs),
            tokens=sum(run.usage.tokens for run in runs),
            cached_tokens=sum(run.usage.cached_tokens for run in runs),
            cost=None if None in costs else sum(filter(None, costs), 0.0),
            trials=sum(run.usage.trials for run in runs),
            fuzzer_executions=sum(run.usage.fuzzer_executions for run in runs),
            fuzzer_comparisons=sum(run.usage.fuzzer_comparisons for run in runs),
        ),
        benchmark=compare(runs) if plan.kind == "bench" else None,
        runs=runs,
    )


def _planned(
    folder: Folder, planned: PlannedRun, read_run: Callable[[StoredRun], Result]
) -> Result:
    problem = planned.problem
    if folder.parts():
        try:
            result = read_run(StoredRun(folder))
            return replace(result, name=planned.name, case=planned.case, variant=planned.variant)
        except ToolError as error:
            # One damaged log must not hide the other runs.
            problem = str(error)
    return Result(
        outcome="error" if problem else "not-run",
        exit_status=EXIT_NOT_TESTED,
        error=problem,
        name=planned.name,
        kind=planned.kind,
        target=planned.target,
        goal=planned.settings.goal,
        hide_inputs=planned.settings.hide_inputs,
        case=planned.case,
        variant=planned.variant,
    )


def _graded(run: Result, planned: PlannedRun, folder: Folder) -> Result:
    if not planned.fixed:
        return run
    grade = read_grade(folder / RUNS / planned.name) if run.out else None
    ungraded = Grade(caught=False, problem=None if run.error else "linehound resume will try it.")
    return replace(run, grade=grade or ungraded)


def _campaign_status(runs: list[Result]) -> int:
    statuses = {run.exit_status for run in runs}
    if EXIT_REGRESSION in statuses:
        return EXIT_REGRESSION
    if not all(run.tested for run in runs):
        return EXIT_NOT_TESTED
    return EXIT_LEVEL_NOT_MET if EXIT_LEVEL_NOT_MET in statuses else 0


def _benchmark_status(runs: list[Result]) -> int:
    return EXIT_NOT_TESTED if any(run.error for run in runs) else 0
