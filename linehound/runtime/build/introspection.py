"""What CMake's file API, CTest and Meson's introspection say of a configured project.

The project can write whatever it likes into these answers. They are data, and name only its files.
"""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from linehound.runtime.build.build_systems import CMAKE_RULES
from linehound.runtime.build.built import Build, Option
from linehound.runtime.build.declared import Declared, reached_from

_API = ".cmake/api/v1"
_MESON_OPTIONS = "meson-info/intro-buildoptions.json"
_CMAKE_FALSE = ("", "0", "OFF", "NO", "FALSE", "N")
_T = TypeVar("_T")
_Kind = Literal["program", "static", "shared", "other"]
_KINDS: dict[str, _Kind] = {
    "executable": "program",
    **dict.fromkeys(("static library", "object library"), "static"),
    **dict.fromkeys(("shared library", "module library", "shared module"), "shared"),
}


class Target(NamedTuple):
    """Paths lead from the top of the tree."""

    name: str
    kind: _Kind
    # Where it is declared, and what it makes.
    folder: str
    file: str
    sources: frozenset[str]
    # The goals of the targets that are made before it.
    needs: frozenset[str]
    is_installed: bool
    # The goals of those that may go into it, though the graph does not say so.
    may_use: frozenset[str] = frozenset()


class _Entry(Struct, rename="camel"):
    """An object in one of CMake's lists, with those of these keys that its kind has."""

    name: str = ""
    type: str = ""
    value: str = ""
    path: str = ""
    json_file: str = ""
    command: list[str] = []


class _Installer(Struct):
    type: str
    destination: str = ""
    paths: list[str | dict[str, str]] = []


class _Reply(Struct):
    """Any of CMake's replies, and CTest's."""

    name: str = ""
    type: str = ""
    objects: list[_Entry] = []
    entries: list[_Entry] = []
    configurations: list["_Reply"] = []
    directories: list[_Entry] = []
    targets: list[_Entry] = []
    artifacts: list[_Entry] = []
    sources: list[_Entry] = []
    tests: list[_Entry] = []
    installers: list[_Installer] = []
    paths: dict[str, str] = {}
    install: object = None


class _MesonOption(Struct):
    name: str
    value: object
    choices: list[str] = []


class _MesonItem(Struct):
    """A target, its sources in one language, or a test."""

    name: str = ""
    type: str = ""
    defined_in: str = ""
    installed: bool = False
    filename: list[str] = []
    target_sources: list["_MesonItem"] = []
    sources: list[str] = []
    cmd: list[str] = []


def cmake_query(folder: str) -> str:
    """The command after which CMake answers, whenever it configures that build folder."""
    query = f"{folder}/{_API}/query"
    return f"mkdir -p {query} && touch {query}/codemodel-v2 {query}/cache-v2"


def meson_query(folder: str, source: str) -> str:
    """Lists the options with no setup, which may work only once one of them is set."""
    answer = f"{folder}/{_MESON_OPTIONS}"
    rules = shlex.quote(os.path.join(source, "meson.build"))
    return f"mkdir -p {folder}/meson-info && meson introspect --buildoptions {rules} >{answer}"


def options_in(build: Build, folder: str) -> dict[str, Option]:
    """Those of the CMake or Meson build in that folder of the tree."""
    options = {
        entry.name: Option("ON" * (entry.type == "BOOL"), entry.value.upper() in _CMAKE_FALSE)
        for entry in _cmake_reply(build, folder, "cache-v2").entries
        if entry.type not in ("INTERNAL", "STATIC", "UNINITIALIZED")
    }
    for each in _read(build, f"{folder}/{_MESON_OPTIONS}", list[_MesonOption]):
        on = "true" if isinstance(each.value, bool) else "enabled" * ("enabled" in each.choices)
        options[each.name] = Option(on, each.value in (False, "disabled"))
    return options


def default_targets(build: Build, folder: str) -> dict[str, Target]:
    """By its goal, each that the CMake or Meson build in that folder makes unless told otherwise.

    There are none unless all of them are known.
    """
    return _cmake_targets(build, folder) or _meson_targets(build, folder)


def _cmake_targets(build: Build, folder: str) -> dict[str, Target]:
    rules = os.fsdecode(build.source_bytes(f"{folder}/{CMAKE_RULES}"))
    graph = defaultdict(list)
    for goal, needed in re.findall(r"^((?:.*/)?all): (.*)", rules, re.MULTILINE):
        graph[goal].append(needed)
    goals = {goal for goal in reached_from(["all"], graph.__getitem__) if goal.endswith(".dir/all")}
    model, targets = _cmake_reply(build, folder, "codemodel-v2"), {}
    made, source = os.path.join(build.manifest.root, folder), model.paths.get("source", "")
    for entry in (entry for each in model.configurations[:1] for entry in each.targets):
        reply = _read(build, f"{folder}/{_API}/reply/{entry.json_file}", _Reply)
        goal = os.path.normpath(f"{reply.paths.get('build')}/CMakeFiles/{reply.name}.dir/all")
        if goal in goals:
            targets[goal] = Target(
                reply.name,
                _KINDS.get(reply.type.lower().replace("_", " "), "other"),
                reply.paths.get("source", ""),
                "".join(_in_tree(build, made, (each.path for each in reply.artifacts[:1]))),
                _in_tree(build, source, (each.path for each in reply.sources)),
                frozenset(graph[goal]),
                reply.install is not None,
            )
    return targets if targets.keys() == goals else {}


def _meson_targets(build: Build, folder: str) -> dict[str, Target]:
    rules = os.fsdecode(build.source_bytes(f"{folder}/build.ninja"))
    graph: dict[str, list[str]] = defaultdict(list)
    for outputs, inputs in re.findall(r"^build (.*?)(?<!\$): \S+(.*)", rules, re.MULTILINE):
        graph |= dict.fromkeys(outputs.split(), inputs.split())
    made = os.path.join(build.manifest.root, folder)
    items = _read(build, f"{folder}/meson-info/intro-targets.json", list[_MesonItem])
    by_goal = {
        os.path.relpath(name, made): item for item in items for name in item.filename if name
    }
    defaults = reached_from(["all"], graph.__getitem__) & by_goal.keys()
    targets = {
        goal: Target(
            item.name,
            _KINDS.get(item.type, "other"),
            os.path.dirname("".join(_in_tree(build, made, [item.defined_in]))),
            "".join(_in_tree(build, made, [goal])),
            _in_tree(build, made, (name for each in item.target_sources for name in each.sources)),
            frozenset(
                reached_from(graph[goal], lambda n: () if n in defaults else graph[n]) & defaults
            ),
            item.installed,
        )
        for goal, item in by_goal.items()
        if goal in defaults
    }
    return targets if all(n in defaults or n.startswith("meson-") for n in graph["all"]) else {}


def _in_tree(build: Build, folder: str, names: Iterable[str]) -> frozenset[str]:
    return frozenset(filter(None, (build.relative(os.path.join(folder, name)) for name in names)))


def ask_cmake(found: Declared, folder: str) -> None:
    build = found.build
    model = _cmake_reply(build, folder, "codemodel-v2")
    made, source = found.inside(folder), model.paths.get("source", "")

    def replies(entries: list[_Entry]) -> Iterator[_Reply]:
        return (_read(build, f"{folder}/{_API}/reply/{e.json_file}", _Reply) for e in entries)

    artifacts = {}
    for configuration in model.configurations[:1]:
        for target in replies(configuration.targets):
            for artifact in target.artifacts[:1]:
                artifacts[target.name] = os.path.join(made, artifact.path)
                found.add_target(source, artifacts[target.name], (s.path for s in target.sources))
        for rule in (r for each in replies(configuration.directories) for r in each.installers):
            names = (path if isinstance(path, str) else path.get("from", "") for path in rule.paths)
            found.add_installed(made if rule.type == "target" else source, names, rule.destination)
    listed = found.ask(folder, "ctest", "--show-only=json-v1")
    for test in _decoded(listed, _Reply).tests:
        # CTest gives no command for a program that is not built yet.
        found.add_test(made, test.command or [artifacts.get(test.name, "")])


def ask_meson(found: Declared, folder: str) -> None:
    build, info, made = found.build, f"{folder}/meson-info", found.inside(folder)
    for target in _read(build, f"{info}/intro-targets.json", list[_MesonItem]):
        if target.type.endswith(("executable", "library", "module")):
            for name in target.filename:
                found.add_target(made, name, (s for p in target.target_sources for s in p.sources))
    for name, place in _read(build, f"{info}/intro-installed.json", dict[str, str]).items():
        found.add_installed(made, [name], place)
    for test in _read(build, f"{info}/intro-tests.json", list[_MesonItem]):
        found.add_test(made, test.cmd)


def _cmake_reply(build: Build, folder: str, kind: str) -> _Reply:
    """The newest index names the current reply of each kind."""
    replies = f"{folder}/{_API}/reply"
    newest = max((file.name for file in (build.tree / replies).glob("index-*.json")), default="")
    names = (each.json_file for each in _read(build, f"{replies}/{newest}", _Reply).objects)
    name = next((name for name in names if name.startswith(kind)), "")
    return _read(build, f"{replies}/{name}", _Reply)


def _read(build: Build, path: str, kind: type[_T]) -> _T:
    return _decoded(build.source_bytes(path), kind)


def _decoded(answer: bytes, kind: type[_T]) -> _T:
    """Empty if there is no answer, or one of another form."""
    try:
        return msgspec.json.decode(answer, type=kind)
    except (ValueError, RecursionError):
        return kind()
