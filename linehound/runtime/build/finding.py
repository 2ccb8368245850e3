"""Finds a project's builds, wherever it keeps them, and chooses one that suits the change."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection

from linehound.errors import BuildError, UsageError
from linehound.phrases import Tell
from linehound.roles import Roles, words_in
from linehound.runtime.build import build_systems
from linehound.runtime.build.build_systems import HEADERS_ALONE, Recipe
from linehound.runtime.build.built import Build, MissingProgram
from linehound.runtime.build.workshop import BuildStopped
from linehound.runtime.source.git import Tree
from linehound.tests import SOURCE_SUFFIXES

_MAX_DEPTH, _MAX_RECIPES = 3, 4
# Folders for another platform, or for what is no code.
_ELSEWHERE = re.compile(
    r"win(dows|ce)?|mingw|cygwin|msvc|vs|dos|vms|amiga|mac(os)?|osx|xcode|ios|android|\w*bsd"
    r"|emscripten|wasm|docker|debian|man|po"
)


class Finder:
    """`changed` lead from the top of the tree. The project lies in its folder `prefix`."""

    def __init__(self, tree: Tree, prefix: str, changed: Collection[str]) -> None:
        self._tree, self._prefix = tree, prefix
        self._names = {path.removeprefix(prefix) for path in tree.files if path.startswith(prefix)}
        self._units = [n for n in self._names if n.endswith(SOURCE_SUFFIXES) and _is_own(n)]
        # The product's sources that a build is wanted for.
        self.wanted = {prefix + name for name in self._units}.intersection(changed)
        self._listings: dict[str, set[str]] = defaultdict(set)
        for name in self._names:
            self._listings[posixpath.dirname(name)].add(posixpath.basename(name))

    def recipes(self, override: str | None, needs_program: bool) -> list[Recipe]:
        """The likeliest first."""
        found = self.recipes_in("", override)
        if override:
            return found
        if not found and not needs_program and build_systems.is_header_only(self._names):
            return [HEADERS_ALONE]
        inner = [folder for folder in self._listings if folder and self._may_build(folder)]
        if found or any(map(self.holds_change, inner)):
            # A folder with other sources builds those, as that of a tool does.
            inner = [f for f in inner if self.holds_change(f) or not self._units_in(f)]
        inner.sort(key=lambda f: (not self.holds_change(f), f.count("/"), len(f), f))
        found += [r for folder in inner for r in self.recipes_in(folder) if self._stands_alone(r)]
        if not found:
            raise UsageError(
                "Found no CMakeLists.txt, meson.build, configure or Makefile that builds the "
                "project. Give the shell command that does with --build, or its folder with --repo."
            )
        return found[:_MAX_RECIPES]

    def choose(
        self,
        recipes: list[Recipe],
        build_by: Callable[[Recipe], Build],
        program: str | None,
        tell: Tell,
    ) -> tuple[Build, list[Recipe]]:
        """The first build that suits, or else the nearest to it, and the recipes that failed."""
        errors: dict[Recipe, BuildError] = {}
        made: list[Build] = []
        for recipe in recipes:
            # Another way to build the same folder would make the same, and so would one aside.
            if any(self._covers(build, recipe) for build in made):
                continue
            if errors and not made:
                tell(f"The build with {[*errors][-1].name} failed. Trying {recipe.name}.")
            try:
                made.append(build := build_by(recipe))
            except BuildStopped:
                raise
            except BuildError as error:
                errors[recipe] = error
                continue
            has_change = _compiles(build, self.wanted) if self.wanted else self._has_code(build)
            if has_change and (not program or has_made(build, program)):
                return build, [*errors]
        # A build of something else must not hide that the project's own has failed.
        made.sort(key=lambda build: not self._has_code(build))
        for build in made:
            is_beside = build.manifest.method.recipe.folder == recipes[0].folder
            if recipes[0] not in errors or (is_beside and self._has_code(build)):
                return build, [*errors]
        others = ", ".join(recipe.name for recipe in recipes[1:])
        raise BuildError(f"{errors[recipes[0]]}\nIt was also tried with {others}.")

    def _has_code(self, build: Build) -> bool:
        """One that failed may have compiled only the probes of its `configure`."""
        own = {self._prefix + name for name in self._units}
        return _compiles(build, own) if build.manifest.failure else bool(build.manifest.commands)

    def _covers(self, build: Build, recipe: Recipe) -> bool:
        folder = build.manifest.method.recipe.folder
        is_aside = not folder and not self.holds_change(recipe.folder)
        return self._has_code(build) and (recipe.folder == folder or is_aside)

    def recipes_in(self, folder: str, override: str | None = None) -> list[Recipe]:
        return build_systems.detect(self._listings[folder], override, folder)

    def regenerated(self, recipe: Recipe) -> Recipe | None:
        return build_systems.regenerated(self._listings[recipe.folder], recipe)

    def holds_change(self, folder: str) -> bool:
        """If no source has changed, the most of them stand for the change."""
        if self.wanted:
            return any(path.startswith(f"{self._prefix}{folder}/") for path in self.wanted)
        return 2 * len(self._units_in(folder)) > len(self._units)

    def _units_in(self, folder: str) -> list[str]:
        return [name for name in self._units if name.startswith(f"{folder}/")]

    def _may_build(self, folder: str) -> bool:
        if folder.count("/") >= _MAX_DEPTH or not self.recipes_in(folder):
            return False
        is_elsewhere = folder[0] == "." or any(map(_ELSEWHERE.fullmatch, words_in(folder)))
        return _is_own(f"{folder}/") and not is_elsewhere

    def _stands_alone(self, recipe: Recipe) -> bool:
        """It is no part of a build of the same kind in a folder above it."""
        parts, own = recipe.folder.split("/"), self._rules(recipe.folder, recipe.system)
        is_part = recipe.system in ("CMake", "Meson") and not build_systems.declares_project(own)
        for depth, part in enumerate(parts):
            above = self._rules("/".join(parts[:depth]), recipe.system)
            if above and (is_part or re.search(rf"\b{re.escape(part)}\b", above)):
                return False
        return True

    def _rules(self, folder: str, system: str) -> str:
        names = self._listings[folder].intersection(build_systems.TOP_FILES[system])
        paths = [self._prefix + posixpath.join(folder, name) for name in sorted(names)]
        contents = self._tree.read(paths) if paths else ()
        return "\n".join(content.decode(errors="replace") for _, content in contents)


def _compiles(build: Build, paths: set[str]) -> bool:
    return not paths.isdisjoint(build.compiled)


def _is_own(name: str) -> bool:
    return Roles().of(name) == "product"


def has_made(build: Build, program: str | None) -> bool:
    """With no `program`, a library will do. A script was there before the build began."""
    if not program:
        manifest = build.manifest
        failed = [p for p in build.sources().files if posixpath.basename(p) in manifest.rejected]
        only_tests_failed = failed and all(map(build.roles.is_aside, failed))
        kept = build.tree.rglob("*.[oa]" if only_tests_failed else "*.a")
        return bool(manifest.modules or next(kept, None))
    try:
        return bool(build.programs) and bool(build.find_program(program))
    except MissingProgram:
        return False
