"""Many runs over one cluster: a campaign of a suite, or a benchmark of policies on it."""

import contextlib
import traceback
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from linehound import cache
from linehound.actors.messages import Launch
from linehound.config.loading import file_settings, load_settings
from linehound.config.suite import load_suite
from linehound.config.trust import UNTRUSTED, Trust, agree_to, options_to_resume, seal_of, terms_of
from linehound.errors import OWN_FAULT, Interrupted, LinehoundError, ToolError, UsageError
from linehound.events import RunStarted
from linehound.leases import Lease
from linehound.policies import load_policy
from linehound.report import write_overview
from linehound.runtime.source.git import Repository
from linehound.settings import Settings
from linehound.storage.campaign import (
    GRADE,
    Limits,
    Plan,
    PlannedRun,
    read_grade,
    read_plan,
    write_plan,
    write_versioned,
)
from linehound.storage.folder import LOG, RUNS, Folder
from linehound.storage.log import read_records
from linehound.storage.outbox import delivered
from linehound.storage.stored import StoredRun
from linehound.workflows import launching, resuming
from linehound.workflows.conductor import Display, conduct
from linehound.workflows.grading import grade
from linehound.workflows.single import reported

_BUDGETS = ("budget", "max_calls", "max_tokens", "max_cost")
MAX_RUNS = 100_000


def campaign(
    suite: str, flags: Mapping[str, object], limits: Limits, display: Display
) -> dict[str, object]:
    runs = tuple(load_suite(suite, flags))
    return _begin(Plan(kind="campaign", runs=runs, limits=limits), flags, display)


def bench(
    suite: str,
    flags: Mapping[str, object],
    variants: Sequence[str],
    repeats: int,
    jobs: int,
    display: Display,
) -> dict[str, object]:
    """A variant is a policy with settings of its own, as in `cleverest,commit-info=diff`."""
    cases = load_suite(suite, flags)
    changes = {variant: _variant_settings(variant) for variant in variants}
    if len(cases) * len(changes) * repeats > MAX_RUNS:
        raise UsageError(
            f"That is more than {MAX_RUNS} runs. Use fewer cases, policies or repeats."
        )
    measures_fixes = not any(case.fixed for case in cases)
    for case in (case for case in cases if case.fixed and not case.problem):
        Repository(case.settings.repo).resolve(case.fixed)
    runs = []
    # Repeats come outermost, so that a benchmark that is cut short still compares like with like.
    for repeat in range(repeats):
        for case in cases:
            for number, (variant, own) in enumerate(changes.items(), 1):
                given = {"seed": case.settings.seed + repeat, "minimise_for": 0.0, **own}
                if measures_fixes:
                    # A test that the fix adds would give the answer away.
                    without = (*given.get("without", case.settings.without), "added-tests")
                    given["without"] = tuple(dict.fromkeys(without))
                launching.check_settings(settings := replace(case.settings, **given))
                name = f"{case.name}.{number}.{repeat + 1}"
                runs.append(
                    replace(case, name=name, settings=settings, case=case.name, variant=variant)
                )
    return _begin(Plan(kind="bench", runs=tuple(runs), limits=Limits(jobs=jobs)), flags, display)


def resume(folder: Folder, display: Display, trust: Trust = UNTRUSTED) -> dict[str, object]:
    with folder.claimed(fresh=False):
        plan = read_plan(folder)
        for run in plan.runs:
            trust.check(folder, run.settings)
        return _carry_out(plan, folder, display, trust)


def _variant_settings(variant: str) -> dict[str, Any]:
    policy, *pairs = variant.split(",")
    load_policy(policy)
    if not all("=" in pair for pair in pairs):
        raise UsageError(
            f"Write {variant} as POLICY,SETTING=VALUE, as in cleverest,feedback=false. "
            "Join a list with +."
        )
    values = {
        key: value.replace("+", ",") for key, _, value in (pair.partition("=") for pair in pairs)
    }
    return {"policy": policy, **file_settings(values, f"--policy {variant}: ")}


def _begin(plan: Plan, flags: Mapping[str, object], display: Display) -> dict[str, object]:
    folder = launching.new_folder(load_settings(flags), plan.kind)
    agree_to(terms_of(folder, [run.settings for run in plan.runs], plan))
    with folder.claimed(fresh=True):
        write_plan(folder, replace(plan, seal=seal_of(plan.paths)))
        return _carry_out(plan, folder, display)


@cache.trimmed_afterwards()
def _carry_out(
    plan: Plan, folder: Folder, display: Display, trust: Trust | None = None
) -> dict[str, object]:
    """A plan that was stored needs `trust`."""
    purse = _Purse(plan.limits, len(plan.runs))
    pending, reads_paths, stored_settings = [], False, [run.settings for run in plan.runs]
    for run in plan.runs:
        own = folder / RUNS / run.name
        own.refuse_links()
        stored = StoredRun(delivered(own))
        state = stored.state if own.parts() else None
        if state and state.finished and not state.finished.error:
            purse.settle(stored)
            continue
        if state and state.subject.sides:
            run = replace(run, settings=state.settings)
            purse.reserve(run.name, state.settings)
            stored_settings.append(state.settings)
        else:
            reads_paths = True
        pending.append(replace(run, settings=trust.confirmed(own, run.settings)) if trust else run)
    if trust and pending:
        trust.check_terms(folder, terms_of(folder, stored_settings, plan))
    if trust and reads_paths:
        trust.check_paths(folder, plan.paths, plan.seal)

    leases: dict[str, Lease] = {}

    def ended(own: Folder) -> None:
        leases.pop(own.location).close()
        stored = reported(own)
        purse.settle(stored)
        verdict, outcome = stored.summary.conclusion.verdict, stored.summary.outcome
        display.tell(f"{own.name}: {f'{verdict} (outcome {outcome})' if verdict else outcome}")

    def launches() -> Iterator[Launch]:
        for run in pending:
            own = folder / RUNS / run.name
            leases[own.location] = Lease()
            try:
                with _own_faults_as_errors():
                    launch = _launch(run, own, purse, display)
            except LinehoundError as error:
                if own.parts():
                    display.tell(f"{run.name} cannot go on: {error}")
                else:
                    launching.record_fault(run, own, error)
                launch = None
            if launch:
                yield launch
            else:
                ended(own)

    try:
        leases[folder.location] = Lease()
        for run in _built_first(plan, pending):
            own = folder / RUNS / run.name
            with contextlib.suppress(LinehoundError), _own_faults_as_errors():
                if started := _begun(own):
                    resuming.relaunch(started, run.settings, own, display.tell)
                else:
                    launching.prepare(run, display.tell)
        if plan.kind != "bench":
            leases.pop(folder.location).close()
        shared = next((run.settings for run in pending if not run.problem), Settings())
        conduct(
            launches(),
            len(pending),
            shared,
            display,
            ended,
            jobs=plan.limits.jobs,
            equal_shares=plan.kind == "bench",
        )
        if plan.kind == "bench":
            _grade_all(plan, folder, display, trust)
    except KeyboardInterrupt:
        for run in pending:
            delivered(folder / RUNS / run.name)
        write_overview(folder)
        options = options_to_resume(run.settings for run in pending)
        raise Interrupted(folder.location, options) from None
    finally:
        for lease in leases.values():
            lease.close()
    return write_overview(folder)


def _grade_all(plan: Plan, folder: Folder, display: Display, trust: Trust | None) -> None:
    """This comes last, so that no build of a fix takes CPU from a search."""
    for run in (run for run in plan.runs if run.fixed):
        own = folder / RUNS / run.name
        stored, earlier = StoredRun(own), read_grade(own)
        ending = stored.state.finished
        # A run that ended in an error may be resumed, and is graded then.
        if ending and not ending.error and (not earlier or earlier.problem):
            if trust:
                trust.check(own, stored.state.settings)
            write_versioned(own, GRADE, grade(stored, run.fixed, display.tell))


def _built_first(plan: Plan, runs: list[PlannedRun]) -> list[PlannedRun]:
    if plan.kind == "bench":
        # No build may take CPU from a search that is being measured.
        return list({run.case: run for run in runs}.values())
    # A range is listed newest first, and a build starts only from what its ancestors compiled.
    return runs[1:][-1:] if len({run.settings.repo for run in runs}) == 1 else []


@contextlib.contextmanager
def _own_faults_as_errors() -> Iterator[None]:
    """One odd target must not end a campaign, and again at each `resume`. A full disk may."""
    try:
        yield
    except (LinehoundError, OSError):
        raise
    except Exception as error:
        raise ToolError(f"{OWN_FAULT}\n{traceback.format_exc(-3)}") from error


def _begun(own: Folder) -> RunStarted | None:
    first = next(read_records(own)).event if own.parts() else None
    return first if isinstance(first, RunStarted) and first.subject.sides else None


def _launch(run: PlannedRun, own: Folder, purse: "_Purse", display: Display) -> Launch | None:
    if started := _begun(own):
        return resuming.relaunch(started, run.settings, own, display.tell)
    if own.parts():
        # The log holds only the fault that kept the run from beginning, which may be mended by now.
        (own / LOG).remove()
    return launching.launch(
        replace(run, settings=purse.allot(own.name, run.settings)), own, display.tell
    )


class _Purse:
    """Shares the overall budgets out evenly. What a run leaves goes to those that follow."""

    def __init__(self, limits: Limits, runs: int) -> None:
        self._limits = {
            name: total for name in _BUDGETS if (total := getattr(limits, name)) is not None
        }
        self._runs = runs
        # By run: what it has used or, while it runs, what it may use.
        self._taken: dict[str, dict[str, float]] = {}

    def allot(self, name: str, settings: Settings) -> Settings:
        shares = {}
        for budget, total in self._limits.items():
            left = max(0, total - sum(taken[budget] for taken in self._taken.values()))
            to_go = self._runs - len(self._taken)
            share = left / to_go if budget in ("budget", "max_cost") else -(-int(left) // to_go)
            if share <= 0 and budget != "max_calls":
                raise ToolError(
                    f"Not run: the campaign's overall {budget.replace('_', '-')} is spent."
                )
            own = getattr(settings, budget)
            shares[budget] = share if own is None else min(own, share)
        allotted = replace(settings, **shares)
        self.reserve(name, allotted)
        return allotted

    def reserve(self, name: str, settings: Settings) -> None:
        self._taken[name] = {budget: getattr(settings, budget) or 0 for budget in _BUDGETS}

    def settle(self, run: StoredRun) -> None:
        state, usage = run.state, run.state.usage
        seconds = min(state.seconds, state.settings.budget)
        used = (seconds, usage.billed_calls, usage.billed_tokens, usage.billed_cost)
        self._taken[run.folder.name] = dict(zip(_BUDGETS, used, strict=True))
