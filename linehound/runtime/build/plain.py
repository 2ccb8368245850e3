"""A finished build made again as its makers would: with their optimiser, and no sanitizer."""

import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from linehound import cache
from linehound.folders import copy_tree, remove_tree
from linehound.runtime.build.built import MANIFEST, Build, log_of
from linehound.runtime.build.line_map import find_modules
from linehound.runtime.build.records import RECORDS
from linehound.runtime.build.workshop import Workshop

_COMPILED = (".o", ".a", ".obj", ".gch", ".pch")
# Libtool's notes of what it has made.
_NOTES = (".lo", ".la")


def plain_build(build: Build) -> Build | None:
    """It needs no repository, so any worker can make it. Outside a sandbox, paths would differ."""
    if not build.manifest.sandboxed:
        return None
    key = cache.key_of(build.key, "plain")
    method = replace(build.manifest.method, sanitizers="", optimised=True)

    def make(folder: Path) -> None:
        tree, log = folder / "tree", log_of(key)
        copy_tree(build.tree, tree)
        _remove_compiled(tree)
        log.parent.mkdir(parents=True, exist_ok=True)
        Workshop(method, True, log).run(method.recipe.compile, folder)
        remove_tree(folder / RECORDS)
        manifest = replace(build.manifest, modules=tuple(find_modules(tree)), method=method)
        (folder / MANIFEST).write_bytes(msgspec.json.encode(manifest))

    cache.obtain("builds", key, make)
    return Build.load(key)


def _remove_compiled(tree: Path) -> None:
    for module in list(find_modules(tree)):
        (tree / module.path).unlink()
    for parent, _, names in os.walk(tree):
        for file in (Path(parent, name) for name in names):
            if file.is_symlink() or not file.is_file() or file.suffix not in _COMPILED + _NOTES:
                continue
            # One that was committed has no trace of the sanitizer, and cannot be made again.
            if file.suffix not in (".o", ".a", ".obj") or b"__asan" in file.read_bytes():
                file.unlink()
