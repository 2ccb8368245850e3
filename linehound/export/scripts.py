"""Writes the parts of a case.sh. All that came from the project or a model is quoted."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Mapping
from importlib.resources import files

from linehound.export.choosing import Choice
from linehound.export.folder import SCRIPT, STEPS
from linehound.runtime.build.build_systems import BUILD_FOLDER, HEADERS_ALONE
from linehound.runtime.build.built import Build
from linehound.runtime.execute import serving
from linehound.runtime.execute.failures import LEAK
from linehound.settings import Settings
from linehound.tests import Command, Test
from linehound.verdicts import CRASHES, STACK_OVERFLOW

# steps.sh knows it too.
_BUILD_FOLDER = "regression-build"
_DEFAULTS = {"project": "../..", "seconds": "20", "flags": "-O0 -fsanitize=address", "leaks": "0"}
# The machine that runs the tests may be slower than this one.
_TIMEOUT_MARGIN = 4
# These end a program however it is built.
_SEEN_WITHOUT_SANITIZER = (*CRASHES, "bus", "uncaught-exception", STACK_OVERFLOW)
_FAILING = "fail_allocation"
CLIENT = "regression_client.c"
CLANG = "CC=${CC:-clang} CXX=${CXX:-clang++}"


def needs_sanitizer(choice: Choice) -> bool:
    failure = choice.trial.failure
    is_unseen = failure and failure.kind not in _SEEN_WITHOUT_SANITIZER
    return bool(is_unseen or choice.test.fails_an_allocation)


def tools_for(test: Test) -> tuple[dict[str, bytes], list[str]]:
    """The sources with which a case has an allocation fail or talks to a server, and the steps."""
    sources, compiling = {}, []
    if test.fails_an_allocation:
        name = f"{_FAILING}.c"
        sources[name] = files("linehound.runtime.native").joinpath("preload", name).read_bytes()
        compiling.append(f"cc -shared -fPIC -o {_FAILING}.so {name} -ldl || exit 2")
    if test.has_server:
        sources[CLIENT] = serving.CLIENT.read_bytes()
        compiling.append(f'cc -w -o "$work/client" {CLIENT} || exit 2')
    return sources, compiling


def flags_for(build: Build) -> str:
    method = build.manifest.method
    macros = "".join(f" -D{macro}" for macro in method.macros)
    return f"{'-O2' if method.optimised else '-O0'} -fsanitize={method.sanitizers}{macros}"


def opening(choice: Choice, build: Build, settings: Settings, project: str) -> list[str]:
    """The script's lines up to `set_up`. `project` leads from the tests' folder to its top."""
    failure = choice.trial.failure
    variables = {
        "project": project,
        "seconds": f"{settings.timeout * _TIMEOUT_MARGIN:g}",
        "flags": flags_for(build),
        "leaks": str(int("leak" in settings.sanitizers or bool(failure and failure.kind == LEAK))),
    }
    own = [f"{k}={shlex.quote(value)}" for k, value in variables.items() if value != _DEFAULTS[k]]
    own += ["needs_sanitizer=yes"] * needs_sanitizer(choice)
    recipe = build.manifest.method.recipe
    command = " && ".join(filter(None, (recipe.configure, recipe.compile)))
    words = [] if recipe == HEADERS_ALONE else [command.replace(BUILD_FOLDER, _BUILD_FOLDER)]
    return [
        f'. "$here/{STEPS}"',
        *filter(None, [" ".join(own)]),
        " ".join(["set_up", *map(_quoted, words)]),
    ]


def finding(build: Build, test: Test, at: int = 0) -> str:
    """A step's program: by its name alone if no other has that, since a build may lie anywhere."""
    paths, own = map(build.find_program, test.programs), build.find_program(test.steps[at].program)
    parts = [part for part in own.split("/") if part not in (BUILD_FOLDER, ".libs")]
    is_alone = sum(path.rpartition("/")[2] == parts[-1] for path in build.programs) < 2
    name = shlex.quote(parts[-1] if is_alone else "/".join(parts))
    # `--program` cannot stand for several.
    return f"find_program {name}" if len({*paths}) == 1 else f"find_built {name} && program=$path"


def starts(build: Build, test: Test) -> list[str]:
    """For each step, the text that runs it once the first one's program is found."""
    texts, found = [], test.programs[0]
    for at, step in enumerate(test.steps):
        is_other = not step.is_send and step.program != found
        texts.append(
            f"{finding(build, test, at)}\n{_running(step)}" if is_other else _running(step)
        )
        found = step.program if is_other else found
    return texts


def _running(command: Command) -> str:
    variables = [
        f"{name}={shlex.quote(value)}"
        for name, value in command.variables
        if name != "ASAN_OPTIONS"
    ]
    variables += [f'LD_PRELOAD="$PWD/{_FAILING}.so"'] * bool(command.failed_allocation)
    stdin = ["<", shlex.quote(command.stdin)] if command.stdin else []
    verb = "serve" if command.is_server else "run"
    head = ["send"] if command.is_send else [verb, *variables, '"$program"']
    return " ".join([*head, *map(_quoted, command.arguments), *stdin])


def stored(own_files: Mapping[str, bytes]) -> tuple[dict[str, bytes], list[str]]:
    """Under its own name, git or pytest could take a file for theirs. The steps give that back."""
    kept, steps = {}, []
    for path, content in own_files.items():
        folder, name = posixpath.split(path)
        if name.startswith(".git") or name.endswith(".py") or path == SCRIPT:
            own, path = path, posixpath.join(folder, f"_{name}.txt")
            steps.append(shlex.join(["mv", f"./{path}", f"./{own}"]))
        kept[path] = content
    return kept, steps


def script(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")


def compiling(words: Iterable[str]) -> str:
    return shlex.join(["compile", *words])


def _quoted(word: str) -> str:
    """A word gets double quotes where those read better, and are as safe."""
    return f'"{word}"' if "'" in word and not re.search(r'["$`\\]', word) else shlex.quote(word)
