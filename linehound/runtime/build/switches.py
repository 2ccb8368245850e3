"""A project's own build options, and those on which a source's being compiled depends."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from linehound.runtime.build.build_systems import Recipe
from linehound.runtime.source.git import Tree

_MAX_FILES = 300
_OPTION_FILES = {
    "CMake": ("CMakeLists.txt", ".cmake"),
    "Meson": ("meson_options.txt", "meson.options"),
}
_RULE_FILES = {
    "CMake": ("CMakeLists.txt", ".cmake"),
    "Meson": ("meson.build",),
    "autotools": ("Makefile.am",),
    "make": ("Makefile", "makefile", ".mk"),
}
_CMAKE_OPTION = re.compile(r"^\s*\w*option\s*\(\s*(\w+)", re.IGNORECASE | re.MULTILINE)
_MESON_OPTION = re.compile(r"option\s*\(\s*'([\w-]+)'[^)]*?type\s*:\s*'(\w+)'")
_MESON_ON = {"boolean": "true", "feature": "enabled"}
_KEYWORD = re.compile(r"\s*(if|ifn?def|ifn?eq|else ?if|elif|else|endif)\b", re.IGNORECASE)


def build_options(tree: Tree, top: str, system: str) -> dict[str, str]:
    """Those of CMake or Meson, each with the value that turns it on, if it is a switch."""
    options: dict[str, str] = {}
    for _, text in _texts(tree, top, _OPTION_FILES.get(system, ())):
        if system == "CMake":
            options |= dict.fromkeys(_CMAKE_OPTION.findall(text), "ON")
        else:
            options |= {name: _MESON_ON.get(kind, "") for name, kind in _MESON_OPTION.findall(text)}
    return options


def applied(
    defines: Sequence[str], recipe: Recipe, tree: Tree, top: str
) -> tuple[Recipe, tuple[str, ...]]:
    """The recipe with those that name a build option, and the rest as macros."""
    options = build_options(tree, top, recipe.system) if defines else {}
    configure, macros = recipe.configure, []
    for define in defines:
        name, _, value = define.partition("=")
        if name in options:
            configure += " " + shlex.quote(f"-D{name}={value or options[name]}")
        elif name.isidentifier():
            macros.append(define)
    return recipe._replace(configure=configure), tuple(macros)


def conditions_on(path: str, tree: Tree, top: str, system: str) -> Iterator[tuple[str, str]]:
    """Each build file and `if` in it under which alone the source, or its folder, is named."""
    source = PurePosixPath(path)
    for name, text in _texts(tree, top, _RULE_FILES.get(system, ())):
        folder = PurePosixPath(name).parent
        inside = source.relative_to(folder).parts if source.is_relative_to(folder) else ()
        mention = rf"\b{re.escape(source.stem)}(\{source.suffix}|\.l?o)\b"
        if inside[1:]:
            mention += rf"|(?i:subdir\w*)\W+{re.escape(inside[0])}\b"
        opened: list[str] = []
        mentions: list[list[str]] = []
        for line in (row.partition("#")[0].strip() for row in text.splitlines()):
            if keyword := _KEYWORD.match(line):
                word = keyword[1].lower()
                closed = "" if word.startswith("if") or not opened else opened.pop()
                opened += [] if word == "endif" else [f"{closed} ... {line}" if closed else line]
            elif re.search(mention, line):
                mentions.append(opened.copy())
        if all(mentions):
            yield from ((name, condition) for conditions in mentions for condition in conditions)


def _texts(tree: Tree, top: str, endings: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    paths = [path for path in tree.files if path.startswith(top) and path.endswith(endings)]
    for path, content in tree.read(sorted(paths, key=len)[:_MAX_FILES]):
        yield path, content.decode(errors="replace")
