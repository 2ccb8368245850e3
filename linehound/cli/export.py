"""`linehound export`: a run's inputs as tests for the project to commit."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from linehound.cli.options import ApiBase, ContextWindow, Json
from linehound.cli.output import print_json, progress
from linehound.cli.stored import Mounts, NoSandbox, Repo, trust_of
from linehound.settings import NO_MODEL, Settings

if TYPE_CHECKING:
    from linehound.export.folder import Case
    from linehound.report.model import PatchResult


def export(
    directory: Annotated[
        str | None,
        Argument(metavar="[DIR]", help="A run or campaign. Default: this repository's latest run."),
    ] = None,
    to: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Default: tests/regression in the tested repository; for --native, the run's.",
        ),
    ] = None,
    repo: Repo = None,
    everything: Annotated[
        bool, Option("--all", help="Beside bugs, also inputs that differ or reach changed lines.")
    ] = False,
    native: Annotated[
        bool, Option("--native", help="Write a patch that adds a case to the project's own suite.")
    ] = False,
    model: Annotated[
        str, Option(metavar="NAME", envvar="LINEHOUND_MODEL", help="For --native.")
    ] = NO_MODEL,
    api_base: ApiBase = None,
    context_window: ContextWindow = None,
    project_tests: Annotated[
        str | None,
        Option(
            metavar="CMD",
            envvar="LINEHOUND_PROJECT_TESTS",
            help="For --native: the shell command that runs the project's own tests.",
        ),
    ] = None,
    accept: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="For --native: a suspicious change that is meant."),
    ] = None,
    no_sandbox: NoSandbox = False,
    mount: Mounts = None,
    as_json: Json = False,
) -> None:
    """Write a run's inputs as tests that need no linehound, for the shell, CTest and pytest.

    \b
    linehound export
    linehound export RUN --to tests/regression
    linehound export --native
    """
    from linehound.storage.folder import Folder
    from linehound.workflows import export as workflow
    from linehound.workflows.latest import latest_run

    trust = trust_of(no_sandbox, mount)
    folder = Folder(directory) if directory else latest_run(repo or ".")
    if native:
        from linehound.workflows.native import export_native

        given = Settings(
            model=model,
            api_base=api_base,
            context_window=context_window,
            project_tests=project_tests,
            accept=tuple(accept or ()),
        )
        with progress() as display:
            patch = export_native(folder, to, repo, given, trust, display.tell)
        _end_with_patch(patch, as_json)
    else:
        with progress() as display:
            to, cases = workflow.export(folder, to, repo, everything, trust, display.tell)
        _end_with_cases(to, cases, as_json)


def _end_with_cases(to: Path, cases: "list[Case]", as_json: bool) -> None:
    from linehound.export.folder import CASES, RUNNER
    from linehound.report.text import one_line, shell_line

    for case in cases:
        echo(f"{case.name}\n  {one_line(case.about)}", err=as_json)
    shown = to.relative_to(Path.cwd()) if to.is_relative_to(Path.cwd()) else to
    echo(f"Run them: {shell_line(['sh', str(shown / RUNNER)])}", err=as_json)
    if as_json:
        first = to / CASES / cases[0].name / cases[0].input_name
        names = [case.name for case in cases]
        print_json({"outcome": "ok", "input": str(first), "to": str(to), "cases": names})


def _end_with_patch(patch: "PatchResult | None", as_json: bool) -> None:
    from linehound.phrases import count
    from linehound.report.patch import NEEDLESS, applying
    from linehound.report.text import one_line, visible

    told: dict[str, object] = {"to": None, "cases": [], "patch": None}
    if patch:
        echo(f"\n{visible(patch.text)}", err=as_json)
        echo(one_line(f"It adds {count(patch.added_lines, 'line')}. {patch.evidence}"), err=as_json)
        echo(f"Read it, and at the repository's top: {applying(patch)}", err=as_json)
        file = Path(patch.file)
        told = {"to": str(file.parent), "cases": [file.stem], "patch": patch.file}
        told |= {"files": patch.files, "added_lines": patch.added_lines}
        told |= {"proved_by": patch.proved_by}
    else:
        echo(NEEDLESS, err=as_json)
    if as_json:
        print_json({"outcome": "ok", "input": None, **told})
