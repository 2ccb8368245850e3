"""What the reports say of the mutants."""

from collections.abc import Iterator

from linehound.phrases import count
from linehound.report.model import MutantResult, MutantsResult, Result
from linehound.state import State
from linehound.state.mutants import Fate

_SHOWN = 3


def mutants_result(state: State) -> MutantsResult | None:
    if not (standings := state.mutant_standings()):
        return None

    def listed(fates: list[Fate]) -> list[MutantResult]:
        mutants = (fate.mutant for fate in fates)
        return [MutantResult(m.line.path, m.line.number, m.edit) for m in mutants]

    untried, missed = len(standings.get("untried", [])), listed(standings.get("missed", []))
    total = len(state.mutants.fates) - untried
    return MutantsResult(
        total=total,
        caught=total - len(missed),
        caught_by_project_tests=len(standings.get("project", [])),
        missed=missed,
        missed_by_project_tests_alone=listed(standings.get("ours-alone", [])),
        untried=untried,
    )


def overview(result: Result) -> Iterator[str]:
    if not (mutants := result.mutants) or result.regression:
        return
    theirs, total = mutants.caught_by_project_tests, count(mutants.total, "mutant")
    opening = f"Of {total} (small slips put into the changed lines),"
    added = mutants.missed_by_project_tests_alone
    if mutants.total and result.project_tests and result.project_tests.tests:
        more = f", and linehound's {len(added)} more" * bool(added)
        yield f"{opening} the project's tests catch {theirs}{more}."
        if unsure := mutants.caught - theirs - len(added):
            yield f"linehound's tests catch {unsure} on which not all of the project's were tried."
    elif mutants.total:
        yield f"{opening} linehound's tests catch {mutants.caught}."
    for mutant in mutants.missed[:_SHOWN]:
        yield f"No test noticed, at {_quoted(mutant)}"
    for mutant in added[: max(0, _SHOWN - len(mutants.missed))]:
        yield f"Only linehound's tests noticed, at {_quoted(mutant)}"
    if rest := mutants.missed[_SHOWN:]:
        yield f"The JSON and the page have {len(rest)} more that no test noticed."
    if mutants.untried:
        rest_of = count(mutants.untried, "more mutant" if mutants.total else "mutant")
        yield f"{rest_of} could not be tried against all tests.{result.budget_hint}"


def missed_by_line(result: Result) -> dict[tuple[str | None, int], list[tuple[str, str]]]:
    """For the diff: by path and line, who missed each mutant, and its edit."""
    found: dict[tuple[str | None, int], list[tuple[str, str]]] = {}
    if mutants := result.mutants:
        alone = mutants.missed_by_project_tests_alone
        for who, group in (("All tests miss", mutants.missed), ("The project's tests miss", alone)):
            for mutant in group:
                found.setdefault((mutant.path, mutant.line), []).append((who, mutant.edit))
    return found


def _quoted(mutant: MutantResult) -> str:
    return f"`{mutant.path}:{mutant.line}`: `{mutant.edit.replace('`', chr(39))}`"
