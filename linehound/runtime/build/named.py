"""Builds by name: the two sides, and those that any worker derives from them with no repository."""

import functools
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from linehound import cache
from linehound.folders import copy_tree, files_in, remove_tree
from linehound.mutants import Mutant
from linehound.runtime.build import build_log, build_systems
from linehound.runtime.build.built import MANIFEST, Build, Method, new_log
from linehound.runtime.build.estimates import cpu_seconds, plain_seconds
from linehound.runtime.build.line_map import find_modules
from linehound.runtime.build.records import RECORDS
from linehound.runtime.build.switchable import compile_switchable
from linehound.runtime.build.workshop import Workshop
from linehound.runtime.source.git import SYMLINK
from linehound.runtime.source.roles import is_header
from linehound.runtime.source.work import differing
from linehound.targets import BuildName, Side

_COMPILED = (".o", ".a", ".obj", ".gch", ".pch")
# Libtool's notes of what it has made.
_NOTES = (".lo", ".la")


def named_build(
    name: BuildName,
    sides: Mapping[Side, Build],
    code: Collection[str] = (),
    deadline: float | None = None,
    mutants: Sequence[Mutant] = (),
) -> Build | None:
    """`code` are the product's files that the commit changes. `deadline` is monotonic.

    With no sandbox nothing is derived, since the paths of a copy would differ.
    """
    if name == "before" or name == "after":
        return sides.get(name)
    after = sides["after"]
    if not after.manifest.sandboxed:
        return None
    if name == "mutants":
        return _rebuilt(after, after.manifest.method, after, (), deadline, mutants)
    base, donor = after, sides.get("before", after)
    if name in ("plain-before", "new-code"):
        base, donor = donor, base
    method = base.manifest.method
    if name.startswith("plain"):
        recipe = build_systems.as_made(method.recipe)
        method = replace(method, recipe=recipe, sanitizers="", optimised=True)
    # A source that only the base has stays, since its build files name it.
    files = donor.sources().files if name.endswith("code") else {}
    taken = sorted(path for path in code if path in files and files[path].mode != SYMLINK)
    if not taken and method == base.manifest.method:
        return base
    if method != base.manifest.method and 0 < cpu_seconds(base, taken) < plain_seconds(base) / 2:
        # If little is taken, it pays to wait for the base's units from a build of this kind.
        _rebuilt(base, method, base, [], deadline)
    return _rebuilt(base, method, donor if taken else base, taken, deadline)


def _rebuilt(
    base: Build,
    method: Method,
    donor: Build,
    taken: Collection[str],
    deadline: float | None,
    mutants: Sequence[Mutant] = (),
) -> Build | None:
    """The base's tree, compiled anew by `method` with some of the donor's sources, or mutants."""
    key = cache.key_of(base.folder.name, method, donor.folder.name, taken, *mutants)

    def make(folder: Path) -> None:
        tree, log = folder / "tree", new_log(key)
        keeps_objects = _copy_for(method, base, donor, taken, tree)
        lineage = _lender(method, base, donor, taken).manifest.lineage
        if taken or mutants:
            # The tree is no revision's, and so passes nothing on.
            lineage = replace(lineage, revision="")
        with lineage.compiler_cache(folder, method) as units:
            workshop = Workshop(method, True, log, units.folder, deadline)
            is_built = _compile(workshop, folder, base, mutants, keeps_objects)
        remove_tree(folder / RECORDS)
        modules = tuple(find_modules(tree))
        manifest = replace(base.manifest, modules=modules, method=method, lineage=lineage)
        if not is_built and manifest.failure is None:
            rejected = build_log.rejected_files(log) or tuple(taken)
            manifest = replace(manifest, failure=build_log.errors_in(log), rejected=rejected)
        (folder / MANIFEST).write_bytes(msgspec.json.encode(manifest))

    cache.obtain("builds", key, make)
    return Build.load(key)


def _copy_for(
    method: Method, base: Build, donor: Build, taken: Collection[str], tree: Path
) -> bool:
    """Returns whether the copy keeps the base's objects, as it may if the build knows its graph."""
    copy_tree(base.tree, tree)
    is_alike = method == base.manifest.method
    keeps_objects = is_alike and method.recipe.has_graph and base.manifest.failure is None
    (_remove_linked if keeps_objects else remove_compiled)(tree)
    # The base may come from a node whose clock is ahead.
    now = max(time.time(), (base.folder / MANIFEST).stat().st_mtime)
    donor.sources().export(tree, list(taken), now)
    return keeps_objects


def _lender(method: Method, base: Build, donor: Build, taken: Collection[str]) -> Build:
    """The one whose units leave less to compile."""
    if method != base.manifest.method:
        return base
    if any(map(is_header, taken)):
        return donor
    kept = differing(base.sources().files, donor.sources().files).difference(taken)
    return donor if cpu_seconds(base, kept) < cpu_seconds(donor, taken) else base


def _compile(
    workshop: Workshop, folder: Path, base: Build, mutants: Sequence[Mutant], keeps_objects: bool
) -> bool:
    tree, command = folder / "tree", workshop.method.recipe.making(base.manifest.goals.now)
    compile_all = functools.partial(workshop.run, command, folder)
    if mutants:
        is_built = compile_switchable(base, mutants, tree, compile_all, workshop.log)
    else:
        is_built = compile_all()
    if keeps_objects and not is_built:
        # The base's object must not stand in for a source that no longer compiles.
        remove_compiled(tree)
        compile_all()
    return is_built


def _remove_linked(tree: Path) -> None:
    for module in list(find_modules(tree)):
        (tree / module.path).unlink()


def remove_compiled(tree: Path) -> None:
    _remove_linked(tree)
    for file in (tree / path for path in files_in(tree, links=False)):
        if file.suffix not in _COMPILED + _NOTES:
            continue
        # One that was committed has no trace of the sanitizer, and cannot be made again.
        if file.suffix not in (".o", ".a", ".obj") or b"__asan" in file.read_bytes():
            file.unlink()
