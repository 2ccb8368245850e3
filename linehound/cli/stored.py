"""The commands that work on a run's or campaign's folder."""

import functools
import os
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from linehound.cli.options import Command, Json
from linehound.cli.output import Ended, end_campaign, end_run, print_json, progress

if TYPE_CHECKING:
    from linehound.config.trust import Trust

_NO_FETCH = "GIT_NO_LAZY_FETCH"

Directory = Annotated[str, Argument(metavar="DIR", help="The folder of a run or campaign.")]
NoSandbox = Annotated[
    bool, Option("--no-sandbox", help="Allow a run that was made without the sandbox.")
]
Mounts = Annotated[
    list[str] | None,
    Option("--mount", metavar="DIR", help="Allow the run to read this folder again."),
]
Policies = Annotated[
    list[str] | None,
    Option("--policy", metavar="module:Class", help="Allow the run's own policy to be imported."),
]
Repo = Annotated[
    str | None, Option(metavar="DIR", help="The repository, if it is elsewhere or has moved.")
]
_AGAIN = "If the run had one: the same again, or another."
Model = Annotated[str | None, Option(metavar="NAME", help=_AGAIN)]
Endpoint = Annotated[str | None, Option(metavar="URL", help=_AGAIN)]


def resume(
    directory: Directory,
    model: Model = None,
    api_base: Endpoint = None,
    judge_model: Model = None,
    judge_api_base: Endpoint = None,
    address: Annotated[
        str | None, Option(metavar="HOST:PORT", help=f"{_AGAIN} `local` is this machine alone.")
    ] = None,
    embeddings: Annotated[
        bool, Option("--embeddings", help="Allow the run's embeddings to download their model.")
    ] = False,
    repo: Repo = None,
    no_sandbox: NoSandbox = False,
    policies: Policies = None,
    mount: Mounts = None,
    read: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="Allow a run that has not begun to take its inputs from here."),
    ] = None,
    agree: Annotated[
        bool, Option("--agree", help="Allow the budget and the store of somebody else's run.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Go on with an interrupted run or campaign, with what is left of its budget."""
    from linehound.config.loading import flag_settings
    from linehound.storage.folder import Folder
    from linehound.workflows import campaign, single

    flags = {"model": model, "api_base": api_base, "address": address, "repo": repo}
    flags |= {"judge_model": judge_model, "judge_api_base": judge_api_base}
    trust = trust_of(no_sandbox, mount, policies)._replace(
        flags=flag_settings({**flags, "embeddings": embeddings or None}),
        readable=read or (),
        agrees=agree,
    )
    folder = Folder(directory)
    with progress() as display:
        result = (campaign if folder.is_campaign else single).resume(folder, display, trust)
    if isinstance(result, dict):
        end_campaign(result, as_json)
    end_run(result, as_json)


def replay(
    directory: Directory,
    rev: Annotated[
        str | None, Option(help="Run the kept inputs against this revision instead.")
    ] = None,
    repo: Repo = None,
    no_sandbox: NoSandbox = False,
    policies: Policies = None,
    mount: Mounts = None,
    as_json: Json = False,
) -> None:
    """Recompute every decision and run the kept inputs again. Exit 1 names the first mismatch."""
    from msgspec.structs import asdict

    from linehound.report.text import one_line
    from linehound.storage.folder import Folder
    from linehound.workflows import replay as workflow

    with progress() as display:
        result = workflow.replay(
            Folder(directory), display.tell, rev, repo, trust_of(no_sandbox, mount, policies)
        )
    counts = f"{result.decisions} decisions and {result.inputs} inputs"
    if result.mismatches:
        first = one_line(result.mismatches[0])
        words = f"{len(result.mismatches)} mismatch(es) in {counts}. The first: {first}"
    else:
        words = f"No mismatch in {counts}."
    typer.echo(words, err=as_json)
    if as_json:
        print_json(asdict(result))
    raise Ended(int(bool(result.mismatches)))


def report(directory: Directory, as_json: Json = False) -> None:
    """Write the reports again from the Parquet log."""
    from linehound.report import write_overview
    from linehound.storage.folder import Folder
    from linehound.storage.outbox import delivered
    from linehound.workflows.single import reported

    folder = Folder(directory)
    for own in delivered(folder).runs():
        run = reported(own)
    if folder.is_campaign:
        end_campaign(write_overview(folder), as_json, 0)
    end_run(run, as_json, 0)


def trust_of(
    no_sandbox: bool, mount: list[str] | None, policies: list[str] | None = None
) -> "Trust":
    from linehound.config.loading import user_settings
    from linehound.config.trust import Trust

    variables = user_settings({"mount": mount or None})
    return Trust(
        no_sandbox or variables.get("sandbox") is False,
        [*(policies or ()), variables.get("policy", "")],
        variables.get("mount", ()),
        variables=variables,
    )


def without_fetching(command: Command) -> Command:
    """A repository that only a log names may have come with it, and to fetch runs its commands."""

    @functools.wraps(command)
    def call(**arguments: object) -> None:
        from linehound.actors.cluster import environment

        is_chosen = arguments["repo"] or _NO_FETCH in os.environ
        with environment({} if is_chosen else {_NO_FETCH: "1"}):
            command(**arguments)

    return call
