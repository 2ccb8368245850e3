"""The steps that turn a revision into a build: configuring it, compiling it, and the manifest."""

import functools
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from linehound.folders import remove_tree
from linehound.phrases import Tell
from linehound.runtime.build import automake, build_log, introspection, makefiles, records
from linehound.runtime.build.build_systems import BUILD_FOLDER, NO_GOALS, Goals, Recipe
from linehound.runtime.build.built import MANIFEST, SOURCE, Build, Manifest, Method
from linehound.runtime.build.configured import configured_entry, copy_configured
from linehound.runtime.build.declared import Declared
from linehound.runtime.build.keys import Keys
from linehound.runtime.build.line_map import find_modules
from linehound.runtime.build.lineage import Lineage
from linehound.runtime.build.progress import phase
from linehound.runtime.build.role_table import with_roles
from linehound.runtime.build.workshop import Workshop
from linehound.runtime.source.git import Tree
from linehound.runtime.source.version_stamp import write_version_stamp


class Order(NamedTuple):
    tree: Tree
    method: Method
    lineage: Lineage
    # What the user is told that it is.
    label: str
    log: Path
    goals: Goals = NO_GOALS


@dataclass(frozen=True)
class Steps:
    """Each works on the subfolder "tree" of the folder that it is given."""

    keys: Keys
    sandboxed: bool
    tell: Tell
    # By the monotonic clock.
    deadline: float | None

    def build(self, order: Order, folder: Path) -> None:
        """A compilation that fails is noted in the manifest, and raises nothing."""
        self.configure(order, folder)
        with order.lineage.compiler_cache(folder, order.method) as units:
            workshop = Workshop(
                order.method, self.sandboxed, order.log, units.folder, self.deadline, keeps_ir=True
            )
            compile_goals = functools.partial(self._compile, order, workshop, folder)
            if order.method.recipe.has_graph or not order.goals.now:
                is_built = compile_goals()
            elif not (is_built := automake.does_without(order.goals, folder, compile_goals)):
                # A rule that lacked a program may have left a wrong file, so only the units stay.
                order = order._replace(goals=NO_GOALS)
                remove_tree(folder / "tree")
                remove_tree(folder / records.RECORDS)
                self.configure(order, folder)
                is_built = self._compile(order, workshop, folder)
            self._write_manifest(order, workshop, folder, is_built)
            if is_built and not order.goals.later:
                units.drop_unused()

    def configure(self, order: Order, folder: Path) -> None:
        tree, sources = order.tree, folder / "tree"
        # With no sandbox each tree has a path of its own, which `configure` writes into its files.
        if order.method.recipe.configure and self.sandboxed:
            copy_configured(self.configured_entry(order), tree, sources)
        else:
            sources.mkdir()
            tree.export(sources, list(tree.files), time.time())
            self._run_configure(order, folder)

    def configured_entry(self, order: Order) -> Path:
        conditions = self.keys.conditions(order.method), _configure_command(order.method.recipe)
        configure = functools.partial(self._run_configure, order)
        return configured_entry(order.tree, conditions, order.lineage, configure, self.tell)

    def _run(self, workshop: Workshop, tree: Tree, command: str, folder: Path) -> bool:
        write_version_stamp(folder / "tree", tree, self.keys.tags)
        return workshop.run(command, folder)

    def _run_configure(self, order: Order, folder: Path) -> None:
        tree, label, log = order.tree, order.label, order.log
        command = _configure_command(order.method.recipe)
        workshop = Workshop(order.method, self.sandboxed, log, deadline=self.deadline)
        log.parent.mkdir(parents=True, exist_ok=True)
        with phase(self.tell, f"Configuring {label}"):
            if command and not self._run(workshop, tree, command, folder):
                raise build_log.build_error(label, tree, build_log.errors_in(log), log)

    def _compile(self, order: Order, workshop: Workshop, folder: Path) -> bool:
        prefix, recipe, goals = order.method.prefix, order.method.recipe, order.goals
        tries = (recipe.making(goals.now), *[f"{recipe.compile} -j1"] * recipe.may_race)
        unbuilt = Build(folder.name, folder, Manifest(self.sandboxed, SOURCE, (), ()))
        planned = unbuilt.source_bytes(f"{prefix}{BUILD_FOLDER}/compile_commands.json")

        def count_left() -> int:
            # With no sandbox, even a dry run could write to the tree.
            can_ask = self.sandboxed and recipe.system in ("autotools", "make")
            return makefiles.units_left(Declared(unbuilt), prefix + recipe.folder) if can_ask else 0

        done = records.unit_counter(folder)
        total = goals.units or planned.count(b'"file":')
        with phase(self.tell, f"Compiling {order.label}", done, total, count_left):
            return any(self._run(workshop, order.tree, command, folder) for command in tries)

    def _write_manifest(
        self, order: Order, workshop: Workshop, folder: Path, is_built: bool
    ) -> None:
        tree, log, sources = order.tree, order.log, folder / "tree"
        failure = None if is_built else build_log.errors_in(log)
        if failure is not None and build_log.disk_was_full(log):
            raise build_log.build_error(order.label, tree, failure, log)
        manifest = Manifest(
            sandboxed=self.sandboxed,
            root=SOURCE if self.sandboxed else str(sources),
            modules=tuple(find_modules(sources)),
            commands=records.compile_commands(folder),
            failure=failure,
            rejected=() if is_built else build_log.rejected_files(log),
            method=order.method,
            concessions=records.concessions(folder),
            objects=records.objects(folder),
            links=records.links(folder),
            tracked=tuple((os.fsencode(p), e.mode, e.blob) for p, e in tree.files.items()),
            lineage=order.lineage,
            goals=order.goals,
        )
        # The log's last step is to be the one that failed.
        run = functools.partial(self._run, workshop, tree, folder=folder) if is_built else None
        manifest = with_roles(Build(folder.name, folder, manifest), run)
        records.keep_by_products(folder)
        remove_tree(folder / records.RECORDS)
        (folder / MANIFEST).write_bytes(msgspec.json.encode(manifest))


def _configure_command(recipe: Recipe) -> str:
    query = f"{introspection.cmake_query(BUILD_FOLDER)} && " * (recipe.system == "CMake")
    return query + recipe.configure
