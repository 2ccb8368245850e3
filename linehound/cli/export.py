"""`linehound export`: a run's inputs as tests for the project to commit."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from linehound.cli.options import Json
from linehound.cli.output import print_json, stderr
from linehound.cli.stored import Mounts, NoSandbox, trust_of


def export(
    directory: Annotated[
        str | None,
        Argument(metavar="[DIR]", help="A run or campaign. Default: this repository's latest run."),
    ] = None,
    to: Annotated[
        Path | None,
        Option(metavar="DIR", help="Default: tests/regression in the tested repository."),
    ] = None,
    repo: Annotated[
        str | None, Option(metavar="DIR", help="The repository, if it is elsewhere or has moved.")
    ] = None,
    everything: Annotated[
        bool, Option("--all", help="Beside bugs, also inputs that differ or reach changed lines.")
    ] = False,
    no_sandbox: NoSandbox = False,
    mount: Mounts = None,
    as_json: Json = False,
) -> None:
    """Write a run's inputs as tests that need no linehound, for the shell, CTest and pytest.

    \b
    linehound export
    linehound export RUN --to tests/regression
    """
    from linehound.export.folder import CASES, RUNNER
    from linehound.report.live import progress
    from linehound.report.text import one_line, shell_line
    from linehound.storage.folder import Folder
    from linehound.workflows import export as workflow

    trust = trust_of(no_sandbox, mount)
    folder = Folder(directory) if directory else workflow.latest_run(repo or ".")
    with progress(stderr()) as display:
        to, cases = workflow.export(folder, to, repo, everything, trust, display.tell)
    for case in cases:
        echo(one_line(f"{case.name}: {case.about}"), err=as_json)
    shown = to.relative_to(Path.cwd()) if to.is_relative_to(Path.cwd()) else to
    echo(f"Run them: {shell_line(['sh', str(shown / RUNNER)])}", err=as_json)
    if as_json:
        first = to / CASES / cases[0].name / cases[0].input_name
        names = [case.name for case in cases]
        print_json({"outcome": "ok", "input": str(first), "to": str(to), "cases": names})
