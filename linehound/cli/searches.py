"""The commands that test one commit or line."""

from typing import Annotated

from typer import Argument, Option

from linehound.cli.options import MODEL, PROJECT, RESULT, SEARCH, Flags, Json, with_settings
from linehound.cli.output import end_run, stderr

Revision = Annotated[str, Argument(metavar="REV", help="A commit, or BASE...HEAD.")]
Tests = Annotated[
    list[str] | None,
    Option(
        "--test",
        metavar="FOLDER",
        help="A test: a folder with a file `command` and the files that it names. Repeatable.",
    ),
]


@with_settings(PROJECT, SEARCH, MODEL, RESULT)
def commit(
    rev: Revision = "HEAD", *, tests: Tests = None, as_json: Json = False, flags: Flags
) -> None:
    """Search for a test of a commit.

    \b
    linehound commit HEAD --run 'prog @@'
    linehound commit main...HEAD --run 'prog @@' --model PROVIDER/NAME --max-cost 1
    linehound commit 1a2b3c4 --goal reproduce --run 'prog --parse < @@'
    """
    from linehound.config.loading import load_settings
    from linehound.report.live import progress
    from linehound.workflows.single import search

    with progress(stderr()) as display:
        run = search("commit", rev, load_settings(flags), display, test_folders=tests or ())
    end_run(run, as_json)


@with_settings(PROJECT, SEARCH, MODEL, RESULT)
def line(
    place: Annotated[str, Argument(metavar="FILE:LINE")],
    *,
    rev: Annotated[str, Option(help="The revision in which the line is meant.")] = "HEAD",
    tests: Tests = None,
    as_json: Json = False,
    flags: Flags,
) -> None:
    """Search for an input that executes a line.

    \b
    linehound line src/parse.c:120 --run 'prog @@'
    linehound line parse.c:120 --run 'prog @@' --model PROVIDER/NAME --policy redig
    """
    from linehound.config.loading import load_settings
    from linehound.report.live import progress
    from linehound.workflows.single import search

    with progress(stderr()) as display:
        run = search("line", place, load_settings(flags), display, rev, test_folders=tests or ())
    end_run(run, as_json)


@with_settings(PROJECT, RESULT)
def check(
    rev: Revision,
    inputs: Annotated[
        list[str] | None, Argument(metavar="[INPUT...]", help="Files, or folders of them.")
    ] = None,
    *,
    tests: Tests = None,
    as_json: Json = False,
    flags: Flags,
) -> None:
    """Judge given inputs or tests on both sides of a commit, with no model and no Ray.

    \b
    linehound check HEAD crash.json --run 'prog @@'
    linehound check main...HEAD tests/corpus --run 'prog @@' --require reached
    linehound check HEAD --test tests/two-files
    """
    from linehound.config.loading import load_settings
    from linehound.report.live import progress
    from linehound.workflows import single

    with progress(stderr()) as display:
        run = single.check(rev, inputs or (), load_settings(flags), display, tests or ())
    end_run(run, as_json)
