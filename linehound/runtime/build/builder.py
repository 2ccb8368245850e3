"""Builds a revision in the sandbox, instrumented, and keeps it in the cache by content."""

import contextlib
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from linehound import cache
from linehound.errors import BuildError, ToolError
from linehound.folders import remove_tree
from linehound.phrases import Tell
from linehound.roles import Roles
from linehound.runtime.build import build_log, introspection
from linehound.runtime.build.build_systems import (
    BUILD_FOLDER,
    NO_GOALS,
    Goals,
    Recipe,
    shapes_configuration,
)
from linehound.runtime.build.built import (
    SOURCE,
    Build,
    DamagedBuild,
    Manifest,
    Method,
    Option,
    log_of,
    new_log,
)
from linehound.runtime.build.finding import Finder, has_made
from linehound.runtime.build.goals import ALL_OF_IT, Needs, choose_goals
from linehound.runtime.build.keys import Keys
from linehound.runtime.build.steps import Order, Steps
from linehound.runtime.build.unflagged import why_no_line_flags
from linehound.runtime.build.workshop import BuildStopped
from linehound.runtime.source.git import Repository, Tree
from linehound.settings import Settings

_T = TypeVar("_T")


class Builder:
    """Builds revisions of one repository in one way. All get the version of the one `named_as`."""

    def __init__(
        self,
        repository: Repository,
        settings: Settings,
        tell: Tell,
        named_as: str,
        deadline: float | None = None,
    ) -> None:
        self._repository, self._settings, self._tell = repository, settings, tell
        self._keys = Keys(repository, settings, named_as)
        self._steps = Steps(self._keys, settings.sandbox, tell, deadline)

    def build(
        self,
        tree: Tree,
        label: str,
        program: str | None = None,
        like: Build | None = None,
        needs: Needs = ALL_OF_IT,
    ) -> Build:
        """A build that failed in part is good enough if it made `program`.

        Of the project's builds it is the one of `like`, or else one that compiles a changed file.
        """
        finder = Finder(tree, self._repository.prefix, needs.changed)
        recipes = finder.recipes(self._settings.build, needs_program=bool(program))
        method = like.manifest.method if like else Method()
        recipes = [r for r in recipes if r.name == method.recipe.name] or recipes

        def build_by(recipe: Recipe) -> Build:
            return self._build_by(recipe, finder, tree, label, program, needs, method.optimised)

        if len(recipes) == 1:
            return build_by(recipes[0])
        # While the build files stay the same, what has failed for an ancestor is tried last.
        shape = [(p, entry[:2]) for p, entry in tree.files.items() if shapes_configuration(p)]
        conditions, lineage = (self._keys.conditions(Method()), shape), self._keys.ancestry(tree)[0]
        recipes.sort(key=lambda recipe: bool(lineage.lent("configured", (conditions, recipe))))
        build, failed = finder.choose(recipes, build_by, program, self._tell)
        for recipe in failed:
            cache.obtain("configured", lineage.own((conditions, recipe)), lambda _: None)
        return build

    def _build_by(
        self,
        recipe: Recipe,
        finder: Finder,
        tree: Tree,
        label: str,
        program: str | None,
        needs: Needs,
        optimised: bool,
    ) -> Build:
        """It is optimised if it has to be, or is asked to be."""
        prefix, settings = self._repository.prefix, self._settings
        method = Method(
            recipe,
            prefix,
            # Leak detection is part of AddressSanitizer and is switched on when the program runs.
            "address,undefined" if "undefined" in settings.sanitizers else "address",
            settings.mount,
            optimised,
        )
        method = self._with_defines(method, tree, label) if settings.define else method
        # Each with what the first try's log must show for it to be worth a try.
        others: list[tuple[Method, Callable[[Path], bool]]] = []
        if anew := finder.regenerated(method.recipe):
            others.append((replace(method, recipe=anew), build_log.may_be_outdated))
        if not method.optimised:
            others.append((replace(method, optimised=True), build_log.may_need_optimiser))

        goals = self._goals(tree, method, label, needs, may_fail=bool(anew))
        key, lineage = self._keys.place(tree, method, [other for other, _ in others], goals)

        def obtain(key: str, way: Method) -> Build:
            # Another `configure` may declare other targets.
            own = goals if way.recipe == method.recipe else NO_GOALS
            return self._obtain(key, Order(tree, way, lineage, label, log_of(key), own), program)

        # A failed build is not kept, so such an entry is how a later run knows not to try it again.
        for other, _ in others:
            if cache.has("builds", other_key := cache.key_of(key, other)):
                return obtain(other_key, other)
        try:
            return obtain(key, method)
        except BuildError:
            for other, may_help in others:
                if may_help(log_of(key)):
                    with contextlib.suppress(BuildError):
                        return obtain(cache.key_of(key, other), other)
            raise

    def _goals(self, tree: Tree, method: Method, label: str, needs: Needs, may_fail: bool) -> Goals:
        """If `configure` `may_fail`, the build is left to find that out, and to try another."""
        # With no sandbox, asking would take a `configure` of its own.
        if not (method.recipe.configure and self._settings.sandbox and needs.changed):
            return NO_GOALS

        def ask() -> Goals:
            key, lineage = self._keys.place(tree, method)
            try:
                entry = self._steps.configured_entry(
                    Order(tree, method, lineage, label, log_of(key))
                )
            except BuildError as error:
                if isinstance(error, BuildStopped) or not may_fail:
                    raise
                return NO_GOALS
            manifest = Manifest(True, SOURCE, (), (), method=method, roles=Roles(method.prefix))
            return choose_goals(Build(entry.name, entry, manifest), tree, needs)

        # A set has another order in each process.
        question = self._keys.of_content(tree, method), sorted(needs.changed), needs[1:]
        return self._remembered(cache.key_of(question, tree.revision), Goals, lambda _: ask())

    def _with_defines(self, method: Method, tree: Tree, label: str) -> Method:
        """Those of --define that name an option of the build set it, and the others are macros."""
        recipe, defines = method.recipe, [each.partition("=") for each in self._settings.define]
        # CMake takes any variable, and tells afterwards which of them the project has declared.
        given = [f"-D{name}={value or 'ON'}" for name, _, value in defines]
        listing = introspection.meson_query(BUILD_FOLDER, recipe.folder)
        asking = {
            "CMake": f"{recipe.configure} {shlex.join(given)}",
            "Meson": f"{listing} || {recipe.configure}",
        }.get(recipe.system)
        asker = replace(method, recipe=recipe._replace(configure=asking or ""))
        options = self._options(tree, asker, label) if asking else {}
        if recipe.system != "CMake":
            given = [f"-D{n}={value or options[n].on}" for n, _, value in defines if n in options]
        macros = ("".join(d) for d in defines if d[0] not in options and d[0].isidentifier())
        recipe = recipe._replace(configure=f"{recipe.configure} {shlex.join(given)}".strip())
        return replace(method, recipe=recipe, macros=tuple(macros))

    def _options(self, tree: Tree, method: Method, label: str) -> dict[str, Option]:
        key, lineage = self._keys.place(tree, method)

        def ask(folder: Path) -> dict[str, Option]:
            self._steps.configure(Order(tree, method, lineage, label, new_log(key)), folder)
            build = Build(key, folder, Manifest(self._settings.sandbox, SOURCE, (), ()))
            options = introspection.options_in(build, method.prefix + BUILD_FOLDER)
            remove_tree(build.tree)
            return options

        return self._remembered(cache.key_of(key, "options"), dict[str, Option], ask)

    def _remembered(self, key: str, kind: type[_T], ask: Callable[[Path], _T]) -> _T:
        """`ask` gets an empty folder, and is not called if the cache has its answer."""

        def make(folder: Path) -> None:
            (folder / "answer").write_bytes(msgspec.json.encode(ask(folder)))

        entry = cache.obtain("configured", key, make, self._tell)
        return msgspec.json.decode((entry / "answer").read_bytes(), type=kind)

    def _obtain(self, key: str, order: Order, program: str | None) -> Build:
        tree, method, label, log = order.tree, order.method, order.label, order.log

        def make(folder: Path) -> None:
            how = f"{method.recipe.name}{', optimised' * method.optimised}"
            self._tell(f"Building {label} ({tree.revision[:12]}) with {how}")
            new_log(key)
            self._steps.build(order, folder)

        try:
            build = Build.load(key)
        except DamagedBuild as damage:
            self._tell(f"{damage} Building it again.")
            build = None
        if build is None:
            cache.obtain("builds", key, make, self._tell)
            cache.trim()
            build = Build.load(key)
        if build is None:
            raise ToolError("The cache's folder was removed during the build. Try again.")
        if build.manifest.failure is not None and not has_made(build, program):
            # What was missing may be installed by the next try.
            cache.discard("builds", key)
            made = f"It did make: {', '.join(build.programs[:20])}." if build.programs else ""
            raise build_log.build_error(label, tree, build.manifest.failure, log, made)
        if cause := why_no_line_flags(build, tree, program):
            cache.discard("builds", key)
            raise BuildError(
                f"The build of {label} ({tree.revision[:12]}) has no line coverage: {cause}\n"
                f"Whole log: {log}"
            )
        return build
