"""The `linehound` command. Each command imports its work as it runs, so `--help` is quick."""

import gc
import os
import shlex
import sys
from typing import Annotated, NoReturn

import typer

from linehound import __version__
from linehound.cli import campaigns, comment, export, mcp, message, searches, setup, sql, stored
from linehound.cli.interrupts import INTERRUPTED, Interrupts
from linehound.cli.options import Command
from linehound.cli.output import Ended, print_json
from linehound.errors import OWN_FAULT, Interrupted, LinehoundError

_OBJECTS_PER_COLLECTION = 100_000

app = typer.Typer(
    help="Regression inputs for C and C++ commits, proved by running them.",
    epilog="Exit status: 0 no regression, 1 regression, 2 wrong usage or target, 3 could not test, "
    "4 the level of --require was not met.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _add_commands(panel: str, *commands: Command) -> None:
    for command in commands:
        app.command(rich_help_panel=panel)(command)


_add_commands("Set up", setup.demo, setup.doctor, setup.init, setup.cache)
_add_commands("Test", searches.commit, searches.line, searches.check)
_add_commands("Test", campaigns.campaign, campaigns.bench, message.message, mcp.mcp)
_READING_A_REPOSITORY: list[Command] = [export.export, stored.resume, stored.replay]
_add_commands("Stored runs", *map(stored.without_fetching, _READING_A_REPOSITORY))
_add_commands("Stored runs", stored.report, comment.comment, sql.sql)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"linehound {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    interrupts = Interrupts()
    # Imports and call graphs make many objects and no garbage, which Python would keep looking for.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    # numpy starts a thread for each core as it is imported, and they spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app()
    except Ended as ended:
        sys.exit(ended.status)
    except Interrupted as interrupted:
        command = shlex.join(["linehound", "resume", interrupted.folder, *interrupted.options])
        _fail(f"Interrupted. To go on: {command}", INTERRUPTED)
    except BaseException as error:
        # Libraries turn Ctrl-C into errors of their own.
        if interrupts.first_at is not None:
            _fail("Interrupted.", INTERRUPTED)
        _fail_with(error)


def _fail_with(error: BaseException) -> NoReturn:
    """Python and libraries would end with status 1, which here means a regression."""
    match error:
        case SystemExit(code=None | 0 | 2 | 3 | 4 | 130):
            raise error
        case SystemExit():
            _fail(f"Ended early: {error.code}", LinehoundError.exit_status)
        case LinehoundError():
            _fail(str(error), error.exit_status)
        case OSError():
            _fail(str(error), LinehoundError.exit_status)
    sys.excepthook(type(error), error, error.__traceback__)
    _fail(OWN_FAULT, LinehoundError.exit_status)


def _fail(message: str, status: int) -> NoReturn:
    from linehound.report.text import visible

    print(f"linehound: {visible(message)}", file=sys.stderr)
    if "--json" in sys.argv:
        untested = {"verdict": None, "outcome": "error", "input": None}
        print_json({**untested, "error": message, "exit_status": status})
    sys.exit(status)
