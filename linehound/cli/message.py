"""`linehound message`: does a commit's message say enough to test the commit?"""

from pathlib import Path
from typing import Annotated

import typer

from linehound.cli.options import ApiBase, ContextWindow, Json
from linehound.cli.output import print_json
from linehound.errors import UsageError
from linehound.settings import NO_MODEL, Settings


def message(
    revision: Annotated[
        str, typer.Argument(metavar="REV", help="A commit, or BASE...HEAD.")
    ] = "HEAD",
    repo: Annotated[str, typer.Option(metavar="DIR", help="The repository.")] = ".",
    as_json: Json = False,
    enhance: Annotated[
        bool, typer.Option("--enhance", help="Have a model add what is missing.")
    ] = False,
    reduce: Annotated[
        bool, typer.Option("--reduce", help="Remove what names the trigger.")
    ] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A bug report, for --enhance.")
    ] = None,
    model: Annotated[
        str, typer.Option(metavar="NAME", envvar="LINEHOUND_MODEL", help="For --enhance.")
    ] = NO_MODEL,
    api_base: ApiBase = None,
    context_window: ContextWindow = None,
) -> None:
    """Score a commit message by what it tells a test writer, and say what is missing."""
    import msgspec

    from linehound.config.loading import read_report
    from linehound.report.text import visible
    from linehound.runtime.llm.message import analyse
    from linehound.runtime.llm.message import reduce as reduced
    from linehound.runtime.source.git import Repository
    from linehound.workflows.message import enhanced

    if report and not enhance:
        raise UsageError("--report is read only with --enhance.")
    bug_report = read_report(report) if report else ""
    repository = Repository(repo)
    before, after = repository.sides(revision)
    original = repository.message(before, after)
    # Before any model is paid, in case spaCy is missing.
    analyses = {"original": (original, analyse(original))}
    settings = Settings(model=model, api_base=api_base, context_window=context_window)
    if enhance:
        text = enhanced(original, repository.changes(before, after), settings, bug_report)
        analyses["enhanced"] = text, analyse(text)
    if reduce:
        text = reduced(original)
        analyses["reduced"] = text, analyse(text)

    if as_json:
        results = {
            name: {"message": text, **msgspec.to_builtins(analysis)}
            for name, (text, analysis) in analyses.items()
        }
        print_json({"revision": after, **results.pop("original"), **results})
        return
    for name, (text, analysis) in analyses.items():
        print(f"{name.capitalize()} message: score {analysis.score:.2f}\n")
        for line in text.split("\n"):
            print(f"    {visible(line)}".rstrip())
        print()
        for element, phrases in analysis.elements.items():
            found = "; ".join(phrases) or f"missing. {analysis.missing[element]}"
            print(f"  {element.replace('_', ' '):<15}{visible(found)}")
        print()
