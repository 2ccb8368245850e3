"""Builds a revision in the sandbox, instrumented, and keeps it in the cache by content."""

import contextlib
import functools
import itertools
import os
import shlex
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from linehound import cache
from linehound.errors import BuildError, ToolError, UsageError
from linehound.folders import remove_tree
from linehound.roles import Roles
from linehound.runtime.build import build_log, introspection, makefiles, records
from linehound.runtime.build.build_systems import (
    BUILD_FOLDER,
    NO_GOALS,
    Goals,
    Recipe,
    shapes_configuration,
)
from linehound.runtime.build.built import (
    MANIFEST,
    SOURCE,
    Build,
    DamagedBuild,
    Manifest,
    Method,
    Option,
    log_of,
    new_log,
)
from linehound.runtime.build.configured import configured_entry, copy_configured
from linehound.runtime.build.declared import Declared
from linehound.runtime.build.finding import Finder, has_made
from linehound.runtime.build.goals import ALL_OF_IT, Needs, choose_goals
from linehound.runtime.build.line_map import find_modules
from linehound.runtime.build.lineage import Lineage
from linehound.runtime.build.progress import phase
from linehound.runtime.build.role_table import with_roles
from linehound.runtime.build.unflagged import why_no_line_flags
from linehound.runtime.build.workshop import Workshop, installed_in
from linehound.runtime.native import toolchain
from linehound.runtime.source.git import Repository, Tree
from linehound.runtime.source.version_stamp import tags_of, write_version_stamp
from linehound.settings import Settings


class _Order(NamedTuple):
    tree: Tree
    method: Method
    lineage: Lineage
    # What the user is told that it is.
    label: str
    goals: Goals = NO_GOALS


class Builder:
    """Builds revisions of one repository in one way. All get the version of the one `named_as`."""

    def __init__(
        self,
        repository: Repository,
        settings: Settings,
        tell: Callable[[str], None],
        named_as: str,
        deadline: float | None = None,
    ) -> None:
        self._repository, self._settings, self._tell = repository, settings, tell
        self._deadline, self._toolchain = deadline, toolchain.current()
        self._tags = tags_of(repository, named_as)
        if missing := [folder for folder in settings.mount if not os.path.isdir(folder)]:
            raise UsageError(f"--mount names {missing[0]}, which is not a folder.")
        self._installed = [installed_in(prefix) for prefix in settings.mount]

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
        conditions, lineage = (self._conditions(Method()), shape), self._lineage(tree)[0]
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

        goals = self._goals(tree, method, label, needs)
        key, lineage = self._place(tree, method, [other for other, _ in others], goals)

        def obtain(key: str, method: Method) -> Build:
            return self._obtain(key, _Order(tree, method, lineage, label, goals), program)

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

    def _goals(self, tree: Tree, method: Method, label: str, needs: Needs) -> Goals:
        # With no sandbox, asking would take a `configure` of its own.
        if not (method.recipe.has_graph and self._settings.sandbox and needs.changed):
            return NO_GOALS
        key, lineage = self._place(tree, method, [])
        entry = self._configured_entry(_Order(tree, method, lineage, label), log_of(key))
        manifest = Manifest(True, SOURCE, (), (), roles=Roles(method.prefix))
        configured = Build(entry.name, entry, manifest)
        targets = introspection.default_targets(configured, method.prefix + BUILD_FOLDER)
        return choose_goals(configured, targets, needs)

    def _place(
        self, tree: Tree, method: Method, others: list[Method], goals: Goals = NO_GOALS
    ) -> tuple[str, Lineage]:
        """A key names the sources, and the commits whose builds may have gone into it.

        So another commit with the same sources shares it only if it descends from those too.
        """
        (lineage, parents), content = self._lineage(tree), self._key(tree, method, goals)
        # With nothing to reuse, it is made from its sources alone.
        is_alone = not method.recipe.configure and not lineage.has_compiled(method)
        known = ([], *parents.values(), *([lender] for lender in lineage.lenders))
        for heritage in known:
            key = cache.key_of(content, heritage)
            if any(cache.has("builds", k) for k in (key, *(cache.key_of(key, o) for o in others))):
                break
        else:
            heritage = [] if is_alone else parents[tree.revision]
        # What is made under another commit's key may not draw on more than the key says.
        is_own = heritage == parents[tree.revision]
        return cache.key_of(content, heritage), lineage if is_own else Lineage(tree.revision)

    def _lineage(self, tree: Tree) -> tuple[Lineage, dict[str, list[str]]]:
        repository = self._repository
        # That commit may have been amended since, and be gone.
        under = [repository.resolve(tree.head)] if tree.head and repository.has(tree.head) else []
        under += [tree.base] if tree.base else []
        parents = {tree.revision: under} if under else {}
        for revision in under or [tree.revision]:
            parents |= repository.parents(revision)
        lenders = tuple(dict.fromkeys(itertools.chain(parents, *parents.values())))
        return Lineage(tree.revision, lenders), parents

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
        key, lineage = self._place(tree, method, [])
        order = _Order(tree, method, lineage, label)

        def make(folder: Path) -> None:
            self._configure(order, folder, new_log(key))
            build = Build(key, folder, Manifest(self._settings.sandbox, SOURCE, (), ()))
            options = introspection.options_in(build, method.prefix + BUILD_FOLDER)
            remove_tree(build.tree)
            (folder / "options").write_bytes(msgspec.json.encode(options))

        answer = cache.obtain("configured", key, make, self._tell) / "options"
        return msgspec.json.decode(answer.read_bytes(), type=dict[str, Option])

    def _key(self, tree: Tree, method: Method, goals: Goals) -> str:
        files = [(path, entry[:2]) for path, entry in tree.files.items()]
        return cache.key_of(self._conditions(method), files, goals, Manifest.__struct_fields__)

    def _conditions(self, method: Method) -> object:
        return self._toolchain.key, self._settings.sandbox, self._tags, self._installed, method

    def _obtain(self, key: str, order: _Order, program: str | None) -> Build:
        (tree, method, lineage, label, goals), log = order, log_of(key)

        def make(folder: Path) -> None:
            how = f"{method.recipe.name}{', optimised' * method.optimised}"
            self._tell(f"Building {label} ({tree.revision[:12]}) with {how}")
            self._configure(order, folder, new_log(key))
            with lineage.compiler_cache(folder, method) as units:
                if self._make(order, folder, log, units.folder).failure is None and not goals.later:
                    units.drop_unused()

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

    def _run(self, workshop: Workshop, tree: Tree, command: str, folder: Path) -> bool:
        write_version_stamp(folder / "tree", tree, self._tags)
        return workshop.run(command, folder)

    def _configure(self, order: _Order, folder: Path, log: Path) -> None:
        """Puts the configured tree into `folder`."""
        tree, sources = order.tree, folder / "tree"
        # With no sandbox each tree has a path of its own, which `configure` writes into its files.
        if order.method.recipe.configure and self._settings.sandbox:
            copy_configured(self._configured_entry(order, log), tree, sources)
        else:
            sources.mkdir()
            tree.export(sources, list(tree.files), time.time())
            self._run_configure(order, log, folder)

    def _configured_entry(self, order: _Order, log: Path) -> Path:
        conditions = self._conditions(order.method), _configure_command(order.method.recipe)
        configure = functools.partial(self._run_configure, order, log)
        return configured_entry(order.tree, conditions, order.lineage, configure, self._tell)

    def _run_configure(self, order: _Order, log: Path, folder: Path) -> None:
        tree, label, command = order.tree, order.label, _configure_command(order.method.recipe)
        workshop = Workshop(order.method, self._settings.sandbox, log, deadline=self._deadline)
        log.parent.mkdir(parents=True, exist_ok=True)
        with phase(self._tell, f"Configuring {label}"):
            if command and not self._run(workshop, tree, command, folder):
                raise build_log.build_error(label, tree, build_log.errors_in(log), log)

    def _make(self, order: _Order, folder: Path, log: Path, units: Path) -> Manifest:
        tree, method, lineage, label, goals = order
        sources, recipe, sandboxed = folder / "tree", method.recipe, self._settings.sandbox
        workshop = Workshop(method, sandboxed, log, units, self._deadline, keeps_ir=True)
        run = functools.partial(self._run, workshop, tree, folder=folder)
        tries = (recipe.making(goals.now), *[f"{recipe.compile} -j1"] * recipe.may_race)
        unbuilt = Build(folder.name, folder, Manifest(sandboxed, SOURCE, (), ()))
        planned = unbuilt.source_bytes(f"{method.prefix}{BUILD_FOLDER}/compile_commands.json")

        def count_left() -> int:
            # With no sandbox, even a dry run could write to the tree.
            can_ask = sandboxed and recipe.system in ("autotools", "make")
            home = method.prefix + recipe.folder
            return makefiles.units_left(Declared(unbuilt), home) if can_ask else 0

        done = functools.partial(records.compiler_calls, folder)
        total = goals.units or planned.count(b'"file":')
        with phase(self._tell, f"Compiling {label}", done, total, count_left):
            failure = None if any(map(run, tries)) else build_log.errors_in(log)
        if failure is not None and build_log.disk_was_full(log):
            raise build_log.build_error(label, tree, failure, log)

        manifest = Manifest(
            sandboxed=sandboxed,
            root=SOURCE if sandboxed else str(sources),
            modules=tuple(find_modules(sources)),
            commands=records.compile_commands(folder),
            failure=failure,
            rejected=() if failure is None else build_log.rejected_files(log),
            method=method,
            concessions=records.concessions(folder),
            objects=records.objects(folder),
            links=records.links(folder),
            tracked=tuple((os.fsencode(p), e.mode, e.blob) for p, e in tree.files.items()),
            lineage=lineage,
            goals=goals,
        )
        # The log's last step is to be the one that failed.
        manifest = with_roles(
            Build(folder.name, folder, manifest), run if failure is None else None
        )
        records.keep_by_products(folder)
        remove_tree(folder / records.RECORDS)
        (folder / MANIFEST).write_bytes(msgspec.json.encode(manifest))
        return manifest


def _configure_command(recipe: Recipe) -> str:
    query = f"{introspection.cmake_query(BUILD_FOLDER)} && " * (recipe.system == "CMake")
    return query + recipe.configure
