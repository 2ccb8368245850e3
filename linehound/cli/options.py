"""The options that stand for settings, declared once and given to each command that takes them."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

Flags = dict[str, object]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON object; all else goes to stderr.")
]
# These two are for the commands that call a model outside a search.
ApiBase = Annotated[
    str | None,
    typer.Option(metavar="URL", envvar="LINEHOUND_API_BASE", help="The model's endpoint."),
]
ContextWindow = Annotated[
    int | None,
    typer.Option(
        metavar="TOKENS",
        min=512,
        envvar="LINEHOUND_CONTEXT_WINDOW",
        help="For a model whose window is not known.",
    ),
]

PROJECT = "Project"
SEARCH = "Search"
MODEL = "Model"
RESULT = "Result"

# For each setting: its placeholder, or None for a switch, and its help. Values are checked in one
# place for flags, variables and files alike.
_OPTIONS: dict[str, dict[str, tuple[str | None, str]]] = {
    PROJECT: {
        "repo": ("DIR", "The project, which is only read. Default: the one that you are in."),
        "run": (
            "CMD",
            "The program and its arguments. @@ is the input file; without it the input is stdin. "
            "Default: chosen for each commit.",
        ),
        "harness": ("FILE", "A source with LLVMFuzzerTestOneInput, in place of --run."),
        "suffix": (".EXT", "The input file's extension."),
        "build": ("CMD", "Shell command that builds. Default: CMake, Meson, autotools or make."),
        "define": ("NAME=VALUE", "A CMake or Meson option, or else a macro, for both builds."),
        "mount": ("DIR", "A folder with dependencies, which the build and the program may read."),
        "public_headers": ("GLOB", "The library's public headers, by their path in the project."),
        "test_cflags": ("FLAGS", "More compiler flags for test programs and harnesses."),
        "test_libs": ("FLAGS", "What to link them with, before all that linehound found."),
        "project_tests": ("CMD", "Shell command that runs the project's own tests."),
        "sanitizers": ("LIST", "Also fuzz for, and always fail on: undefined, leak."),
        "timeout": ("SECONDS", "For one run of the program. Default: 5."),
        "goal": (
            "find|reproduce|auto",
            "A bug that the commit adds (default), one that it fixes, or both.",
        ),
        "no_sandbox": (None, "Run untrusted code with your own rights."),
    },
    SEARCH: {
        "policy": (
            "NAME",
            "hound (default), cleverest, clevfuzz, redig, afl, afl-seeded or module:Class.",
        ),
        "budget": ("TIME", "Search time, without builds. Default: 5m."),
        "seeds": ("DIR", "Inputs to start from."),
        "report": ("FILE", "A bug report, whose blocks and quotations are tried as inputs."),
        "seed": ("N", "Random seed."),
        "keep_going": (None, "Go on after the first confirmed bug."),
        "embeddings": (None, "Rank seeds and vary prompts with sentence-transformers."),
        "without": ("LIST", "Techniques of hound to switch off."),
        "address": ("HOST:PORT", "Join a running Ray cluster."),
    },
    MODEL: {
        "model": ("NAME", "A LiteLLM name, hf/NAME, vllm/NAME, replay/DIR or none (default)."),
        "api_base": ("URL", "The model's endpoint."),
        "judge_model": ("NAME", "Judges differences. Default: the run's model."),
        "judge_api_base": ("URL", "The judge's endpoint."),
        "reasoning_effort": ("LEVEL", "none, minimal, low, medium or high."),
        "model_guard": (None, "Have the judge screen scripts, commands and queries too."),
        "max_calls": ("N", "Cap on model calls."),
        "max_tokens": ("N", "Cap on prompt and reply tokens."),
        "max_cost": ("DOLLARS", "Cap on cost."),
        "temperature": ("T", "Default: 0.5."),
        "context_window": ("TOKENS", "For a model whose window is not known."),
        "iterations": ("N", "Of cleverest and clevfuzz. Default: 5."),
        "commit_info": ("both|message|diff|neither", "What the model is told of the commit."),
        "message": ("TEXT", "Shown to the model in place of the commit message."),
        "description": ("TEXT", "A pull request's title and text, put before the messages."),
        "message_variant": ("enhanced|reduced", "Show the model such a variant of the message."),
        "model_command": (None, "Let the model write the command line too."),
        "no_feedback": (None, "Show the model its earlier inputs, but not their results."),
    },
    RESULT: {
        "out": ("DIR", "The run's folder. Default: a new one under ~/.local/state/linehound."),
        "require": ("reached|differs|bug", "Exit 4 if this level is not met."),
        "fail_on": (
            "suspicious|allocation",
            "Exit 1 also if the verdict is suspicious, or for a new failure "
            "that needs an allocation to fail.",
        ),
        "accept": ("NAMES", "Suspicious changes that are meant, as the comment names them."),
        "deadline": ("TIME", "Bounds the whole run, builds included."),
        "minimise_for": ("TIME", "For making the best input small. Default: 15s; 0 for none."),
        "hide_inputs": (None, "Keep inputs, outputs and stacks out of all reports."),
        "workers": ("N", "Cores to use. Default: all."),
    },
}
_REPEATABLE = ("define", "mount", "public_headers", "sanitizers", "without", "accept")

Command = Callable[..., None]


def with_settings(*panels: str, leave_out: Iterable[str] = ()) -> Callable[[Command], Command]:
    """Give a command the options of `panels`. It receives those that were set as `flags`."""
    options = {
        name: _parameter(name, panel)
        for panel in panels
        for name in _OPTIONS[panel]
        if name not in leave_out
    }

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def call(**arguments: Any) -> None:
            given = {name: arguments.pop(name) for name in options}
            flags = {name: value for name, value in given.items() if value not in (None, False, [])}
            command(**arguments, flags=flags)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "flags"]
        parameters = [*own, *options.values()]
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return call

    return decorate


def _parameter(name: str, panel: str) -> inspect.Parameter:
    metavar, about = _OPTIONS[panel][name]
    flag, about = "--" + name.replace("_", "-"), about + " Repeatable." * (name in _REPEATABLE)
    declared = typer.Option(
        flag, metavar=metavar, help=about, rich_help_panel=panel, show_default=False
    )
    text: Any = list[str] if name in _REPEATABLE else str
    kind: Any = text | None if metavar else bool
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None if metavar else False,
        annotation=Annotated[kind, declared],
    )
