"""Gathers a run's settings from flags, variables, a suite's row and linehound.toml."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from linehound import cache
from linehound.config.given_tests import read_harness
from linehound.config.project import PROJECT_FILE, project_around, repository_root
from linehound.config.setting_values import GROUPED, NAMES, PATHS, parse_setting, parse_settings
from linehound.errors import UsageError
from linehound.files import read_within
from linehound.runtime.source.tracked import Tracked
from linehound.settings import Settings
from linehound.tests import is_code

MAX_REPORT_BYTES = 1 << 20
# This is ample for all settings, and bounds tomllib's work, which is quadratic in a key's length.
MAX_PROJECT_FILE_BYTES = 16 << 10

_READ = ("seeds", "harness", "report")
_VARIABLE_PREFIX = "LINEHOUND_"
# Other LINEHOUND_* variables are not settings, so only a near miss counts as a slip.
_MISSPELLING_SIMILARITY = 0.85
_URI = re.compile(r"[A-Za-z][\w+.-]*://")
_SANDBOX_FOLDERS = re.compile(
    r"/(src|dev|proc|linehound|records|units|work/(scratch|input|log|tmp))(/|$)"
)
_NOT_FROM_FILES = {
    "model": "name a model",
    "judge_model": "name a model",
    "api_base": "name an endpoint",
    "judge_api_base": "name an endpoint",
    "address": "name a Ray cluster",
    "accept": "accept what is suspicious",
    "description": "speak for a pull request",
    "mount": "show your folders to a build",
}


def load_settings(flags: Mapping[str, object]) -> Settings:
    """Flags win over variables, and those over linehound.toml."""
    chosen = user_settings(flags)
    return Settings(**layered(project_settings(Path(chosen["repo"])), chosen))


def user_settings(flags: Mapping[str, object]) -> dict[str, Any]:
    """What the user has set by flag or variable. Only these sources are trusted."""
    values = layered(with_absolute_paths(_variables(), Path()), flag_settings(flags))
    if "repo" not in values:
        # A command to build with is meant for the folder in which it was typed.
        here = Path(os.path.realpath("."))
        values["repo"] = str(here if "build" in values else project_around(here))
    if "mount" in values:
        values["mount"] = tuple(map(_mountable, values["mount"]))
    if (tracked := Tracked()).has(tracked.real_path(cache.root())):
        raise UsageError(
            f"Git tracks files in the cache, {cache.root()}, so a branch could plant builds. "
            "Name another folder in LINEHOUND_CACHE."
        )
    return values


def flag_settings(flags: Mapping[str, object]) -> dict[str, Any]:
    return with_absolute_paths(parse_settings(flags, "--"), Path())


def project_settings(repo: Path) -> dict[str, Any]:
    """What linehound.toml sets, in the project's folder or else at its repository's root."""
    root = repository_root(repo)
    files = (repo / PROJECT_FILE, root / PROJECT_FILE)
    file = next(filter(os.path.lexists, files), None)
    if file is None:
        return {}
    if not is_inside(file, root):
        raise UsageError(f"{file} is a link that leads out of the repository. Make it a file.")
    Tracked().real_path(file, is_read=True)
    values = file_settings(read_toml(file, MAX_PROJECT_FILE_BYTES), f"{file}: ")
    if "repo" in values:
        raise UsageError(f"{file}: repo cannot be set here, as the file lies in it. Use --repo.")
    values = with_absolute_paths(values, file.parent)
    tracked = Tracked()
    for name in sorted(values.keys() & PATHS):
        if not is_inside(values[name], root):
            raise UsageError(
                f"{file}: {name} must stay inside the repository and out of .git, but leads "
                f"to {values[name]}. Use --{name} for a place elsewhere."
            )
        for path in _read_for(name, Path(values[name]), repo):
            if not tracked.has(path, root):
                raise UsageError(
                    f"{file}: {name} may name only what git tracks, and not {path}. "
                    f"`git add` it, or remove the line and use --{name}."
                )
    return values | ({"tracked_seeds": True} if "seeds" in values else {})


def _read_for(name: str, path: Path, repo: Path) -> Iterator[Path]:
    """The files that a setting leads to, except seeds, which are sifted as they are read."""
    if name in ("harness", "report") and path.exists():
        yield path
    if name == "harness" and path.exists() and not path.is_relative_to(repo):
        # Outside the project's folder, a harness brings the headers that lie beside it.
        yield from (
            (path.parent / n).resolve()
            for n in read_harness(str(path), str(repo)).files
            if is_code(n)
        )


def file_settings(values: Mapping[str, object], source: str) -> dict[str, Any]:
    """Settings from a file, which may be a stranger's and so cannot send or run code freely."""
    parsed = parse_settings(values, source)
    refused = dict(_NOT_FROM_FILES)
    if parsed.get("sandbox") is False:
        refused["sandbox"] = "turn the sandbox off"
    if ":" in parsed.get("policy", ""):
        refused["policy"] = "load a policy's Python code"
    if _URI.match(parsed.get("out", "")):
        refused["out"] = "send results to a URI"
    for name in (name for name in parsed if name in refused):
        option = "no_sandbox" if name == "sandbox" else name
        raise UsageError(
            f"{source}{name} is refused: a file cannot {refused[name]}, since it may come from a "
            f"stranger. Remove it, and use --{option.replace('_', '-')} or "
            f"{_VARIABLE_PREFIX}{option.upper()}."
        )
    return parsed


def with_absolute_paths(values: Mapping[str, Any], base: Path) -> dict[str, Any]:
    return {
        name: str(Tracked().real_path(base / os.path.expanduser(value), is_read=name in _READ))
        if name in PATHS and not (name == "out" and _URI.match(value))
        else value
        for name, value in values.items()
    }


def read_text(file: Path, limit: int) -> str:
    if os.path.exists(file) and not os.path.isfile(file):
        raise UsageError(f"{file} is not a plain file.")
    content = read_within(file, limit, "file")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise UsageError(f"{file} is not UTF-8 text. Save it again with the encoding UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_report(path: Path) -> str:
    """A bug report may quote bytes that are not text."""
    return read_within(path, MAX_REPORT_BYTES, "report").decode("utf-8-sig", errors="replace")


def read_toml(file: Path, limit: int) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file, limit), parse_float=_number)
    except ValueError as error:
        raise UsageError(
            f'{file} is not valid TOML: {error}. A setting looks like: budget = "5m"'
        ) from None
    except RecursionError:
        raise UsageError(f"{file} is nested too deeply to be a list of settings.") from None


def _number(written: str) -> float | str:
    """12.000 stays as it was written, for a setting that counts to refuse it."""
    return written if GROUPED.fullmatch(written) else float(written)


def layered(weaker: Mapping[str, Any], stronger: Mapping[str, Any]) -> dict[str, Any]:
    """`run` and `harness` say the same thing, so either overrides both."""
    rivals = {"run", "harness"}
    if rivals <= stronger.keys():
        raise UsageError("--harness stands in place of --run. Give only one of them.")
    overridden = rivals if rivals & stronger.keys() else set()
    overridden |= {"tracked_seeds"} if "seeds" in stronger else set()
    return {name: weaker[name] for name in weaker.keys() - overridden} | dict(stronger)


def _mountable(folder: str) -> str:
    """Links are not followed, since the build knows the folder by the name that was given."""
    path = "/" + os.path.abspath(os.path.expanduser(folder)).lstrip("/")
    Tracked().real_path(path, is_read=True)
    if ":" in path:
        raise UsageError(f"--mount cannot name {path}: a search path has no way to hold a colon.")
    if path in ("/", "/tmp", "/work") or _SANDBOX_FOLDERS.match(path):
        raise UsageError(
            f"--mount cannot name {path}, where the sandbox has a folder of its own. "
            "Name the folder that holds the dependency's include and lib."
        )
    return path


def _variables() -> dict[str, Any]:
    values: dict[str, Any] = {}
    for variable, text in sorted(os.environ.items()):
        # CI systems set a variable to nothing where an input was left out.
        if not variable.startswith(_VARIABLE_PREFIX) or not text.strip():
            continue
        key = variable.removeprefix(_VARIABLE_PREFIX).lower()
        if key in NAMES:
            name, value = parse_setting(key, text, variable)
            if values.setdefault(name, value) != value:
                raise UsageError(f"{variable} sets {name} a second time. Unset one of the two.")
        elif close := difflib.get_close_matches(key, NAMES, 1, _MISSPELLING_SIMILARITY):
            raise UsageError(
                f"{variable} is not a setting. Did you mean {_VARIABLE_PREFIX}{close[0].upper()}?"
            )
    return values


def is_inside(path: str | Path, root: Path) -> bool:
    """.git counts as outside: in CI it holds the checkout's token."""
    real = Path(os.path.realpath(path))
    return real.is_relative_to(root) and ".git" not in real.relative_to(root).parts
