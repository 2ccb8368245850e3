"""What the reports say of a patch to the project's own suite, which `export --native` makes."""

import msgspec

from linehound.report.model import FindingResult, PatchResult, Result
from linehound.report.text import shell_line
from linehound.storage.folder import Folder

# The patch lies beside the log, since a run has ended before its patch is made.
PATCH_FILE = "patch.json"
NEEDLESS = "The project's own tests catch all that linehound's do, so no patch is offered."


def stored_patch(folder: Folder) -> PatchResult | None:
    try:
        is_there = PATCH_FILE in folder.names()
        return msgspec.json.decode(folder.read(PATCH_FILE), type=PatchResult) if is_there else None
    except msgspec.DecodeError:
        return None


def applying(patch: PatchResult) -> str:
    """Whatever git is set to do about white space, an input must stay as it is."""
    return shell_line(["git", "apply", "--whitespace=nowarn", patch.file])


def catch_differences(result: Result) -> bool:
    """Whether the project's own tests tell the commit from its parent."""
    suite = result.project_tests
    return bool(suite and (suite.added_tests == "fail" or suite.reproductions))


def shows_outwardly(finding: FindingResult) -> bool:
    """No output shows a value inside the project, and so no exported test can."""
    return [*finding.differences] != ["values"]


def has_something_to_show(result: Result) -> bool:
    """Whether a test of linehound's catches what the project's own are not known to."""
    kinds = ("regression",) if catch_differences(result) else ("regression", "fixed", "difference")
    shown = filter(shows_outwardly, result.findings)
    is_found = any(finding.kind in kinds or finding.doubt for finding in shown)
    mutants = result.mutants
    return is_found or bool(mutants and mutants.caught > mutants.caught_by_project_tests)


def has_open_mutants(result: Result) -> bool:
    """Whether a test may yet be written for one."""
    mutants = result.mutants
    return bool(mutants and (mutants.missed or mutants.untried) and not result.regression)


def catch_everything(result: Result) -> bool:
    """Whether the project's tests are known to catch something, and linehound's nothing more."""
    suite, mutants = result.project_tests, result.mutants
    if suite and suite.regressions:
        return True
    theirs = mutants.caught_by_project_tests if mutants and not mutants.untried else 0
    is_guarded = mutants and 0 < mutants.caught == theirs
    return bool(catch_differences(result) or is_guarded) and not has_something_to_show(result)
