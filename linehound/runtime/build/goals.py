"""Chooses what to build, by the targets that CMake, Meson or automake declares.

A hand-written Makefile is built whole. It declares neither what a target is nor, below a recursive
make or a stamp file, what goes into it.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from linehound.roles import words_in
from linehound.runtime.build.automake import DefaultGoal
from linehound.runtime.build.build_systems import BUILD_FOLDER, NO_GOALS, Goals
from linehound.runtime.build.built import Build, matching_programs
from linehound.runtime.build.declared import reached_from
from linehound.runtime.build.introspection import Target, default_targets
from linehound.runtime.source.git import Tree, is_source
from linehound.runtime.source.roles import is_prose
from linehound.tests import SOURCE_SUFFIXES

_MANUAL = re.compile(r"docs?|documentation|man(ual|pages?)?|doxygen|sphinx|html|gtkdoc")
_BENCHMARK = re.compile(r"bench(marks?)?|perf(tests?)?")
_QUOTED_NAME = re.compile(rb'["/]([\w.+-]+)(?=[" ])')
# The goals have to fit into one argument of the shell.
_MAX_CHARACTERS = 100_000


class Needs(NamedTuple):
    """What a run wants of a build."""

    # From the top of the tree. With none, all is built.
    changed: frozenset[str] = frozenset()
    # The programs that the user names, and whether the run starts no others.
    programs: tuple[str, ...] = ()
    starts_no_others: bool = False
    # Whether a given test calls the project's functions, which may lie in any of its libraries.
    calls_library: bool = False
    # Whether any program may be started, to write a sample for another.
    starts_any: bool = False


ALL_OF_IT = Needs()


def choose_goals(configured: Build, tree: Tree, needs: Needs) -> Goals:
    method, is_aside = configured.manifest.method, configured.roles.is_aside
    if method.recipe.has_graph:
        targets = default_targets(configured, method.prefix + BUILD_FOLDER)
        goals = _choose(targets, tree, needs, is_aside)
    else:
        default = DefaultGoal(configured)
        goals = default.narrowed_to(_choose(default.targets, tree, needs, is_aside))
    return goals if len(" ".join(goals.now + goals.later)) <= _MAX_CHARACTERS else NO_GOALS


def _choose(
    targets: Mapping[str, Target], tree: Tree, needs: Needs, is_aside: Callable[[str], bool]
) -> Goals:
    """`targets` are those that the project builds by default, by their goals."""

    def with_needed(goals: Iterable[str]) -> set[str]:
        return reached_from(goals, lambda goal: targets[goal].needs & targets.keys())

    def sources_of(goals: Iterable[str]) -> set[str]:
        return {path for goal in goals for path in targets[goal].sources}

    compiled = [goal for goal, target in targets.items() if target.kind != "other"]
    quoted = _quoted_names(tree, sources_of(compiled))
    units = set(filter(_is_unit, sources_of(compiled) & needs.changed))
    # A source may include another.
    names = set(map(os.path.basename, units))
    changed = needs.changed.union(path for path in quoted if names & quoted[path])
    changing = {goal for goal in compiled if targets[goal].sources & changed}
    # Only compiling tells who reads a header, or what becomes of a build file or a grammar.
    others = [p for p in needs.changed - units if is_source(p) or not (is_prose(p) or is_aside(p))]
    changes_product = bool(others) or not all(map(is_aside, units))
    may_reach_all = bool(others) or not changes_product
    programs = {t.file: goal for goal, t in targets.items() if t.kind == "program"}
    named = [[programs[path] for path in matching_programs(n, programs)] for n in needs.programs]
    linked = {goal for t in targets.values() if not is_aside(t.file) for goal in t.needs}

    def is_needed(goal: str, target: Target) -> bool:
        # The graph does not say who loads a plug-in, reads generated data, or is run by a script.
        is_loaded = target.kind == "shared" and goal not in linked
        if is_loaded or target.kind == "other" or needs.starts_any or not all(named):
            return True
        if needs.calls_library and target.kind != "program":
            return True
        if needs.starts_no_others:
            return may_reach_all and not all(map(is_aside, target.sources))
        return may_reach_all or not changing.isdisjoint(with_needed([goal]) | target.may_use)

    if needs.starts_no_others and changes_product:
        # No other program will run. One is built only to show where changed code has gone.
        lacking = units - sources_of(with_needed(goal for each in named for goal in each))
        for goal in programs.values():
            own = targets[goal].sources & lacking
            if not any(targets[goal].is_installed or not is_aside(path) for path in own):
                changing.discard(goal)
    useful = {goal for goal, target in targets.items() if not _is_beside_the_point(target)}
    now = with_needed(changing.union(*named, (g for g in useful if is_needed(g, targets[g]))))
    spare = {os.path.basename(path): goal for path, goal in programs.items() if goal not in now}
    # A program may start another.
    started = {n for path in sources_of(now) if not is_aside(path) for n in quoted.get(path, ())}
    now |= with_needed(
        goal for name, goal in spare.items() if name in started and not is_aside(targets[goal].file)
    )
    if not now or now == targets.keys():
        return NO_GOALS
    count = sum(_is_unit(path) for goal in now for path in targets[goal].sources)
    return Goals(tuple(sorted(now)), tuple(sorted(useful - now)), count)


def _is_unit(path: str) -> bool:
    return path.endswith(SOURCE_SUFFIXES)


def _is_beside_the_point(target: Target) -> bool:
    """No graph says what a target is for, so its name and its folder do."""
    words = words_in(f"{os.path.basename(target.folder)} {target.name}")
    if target.kind == "other":
        return any(map(_MANUAL.fullmatch, words))
    return not target.is_installed and any(map(_BENCHMARK.fullmatch, words))


def _quoted_names(tree: Tree, sources: set[str]) -> dict[str, set[str]]:
    texts = tree.read(sorted(sources & tree.files.keys()))
    return {path: set(map(os.fsdecode, _QUOTED_NAME.findall(text))) for path, text in texts}
