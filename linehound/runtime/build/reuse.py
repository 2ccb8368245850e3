"""Starts a build with those objects of a similar one that would come out the same.

Only objects are taken, and the compiler says what each was made from. All else is generated and
linked anew, so nothing rests on the dependencies that a Makefile declares.
"""

import functools
import os
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from linehound.runtime.build import automake, records
from linehound.runtime.build.built import SOURCE, Build, Method
from linehound.runtime.build.objects import Unit, units_of
from linehound.runtime.source.git import Tree, is_source

_LIBTOOL_OBJECT = re.compile(r"^(?:non_)?pic_object='(.+)'$", re.MULTILINE)
# By these the assembler reads files of which the compiler knows nothing.
_ASSEMBLER_READS = re.compile(rb"\.(incbin|include)\b", re.IGNORECASE)


class Donor(NamedTuple):
    build: Build
    tree: Tree


def take_objects(donor: Donor | None, tree: Tree, method: Method, folder: Path) -> dict[str, Unit]:
    """Copy them into the configured tree of `folder`. After the build, ask `still_hold`."""
    new = folder / "tree"
    if not donor or not _is_alike(donor, tree, method):
        return {}
    old = donor.build.tree
    if not (fixed := _folders_with_fixed_flags(old, new)):
        return {}
    # A new file can hide a header of the same name.
    added = {PurePosixPath(path).name for path in tree.files.keys() - donor.tree.files.keys()}

    @functools.cache
    def may_be_same(read: str) -> bool:
        if os.path.basename(read) in added:
            return False
        if (path := _in_tree(read)) is None:
            return True
        was = _content(old, path)
        is_to_be_made = path not in donor.tree.files and not os.path.lexists(new / path)
        is_plain = was is not None and not _ASSEMBLER_READS.search(was)
        return is_plain and (is_to_be_made or was == _content(new, path))

    last_change = functools.cache(_last_change_outside)
    taken = {
        path: unit
        for path, unit in units_of(donor.build).items()
        if os.path.normpath(unit.call[0]) in fixed
        and _is_plain_file(old, path)
        and _is_free(new, path)
        and all(map(may_be_same, unit.reads))
        and max(map(last_change, unit.reads)) < (old / path).stat().st_mtime
    }
    now = time.time()
    for path in {name for one in taken for name in _with_companions(old, one, taken)}:
        if _is_free(new, path):
            (new / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(old / path, new / path)
            os.utime(new / path, (now, now))
    records.add_calls(folder, [unit.call for unit in taken.values()])
    return taken


def still_hold(donor: Donor | None, taken: dict[str, Unit], folder: Path) -> bool:
    """Whether the headers that the build generated are those that the objects were made from."""
    paths = filter(None, map(_in_tree, {read for unit in taken.values() for read in unit.reads}))
    return not donor or all(
        _content(donor.build.tree, path) == _content(folder / "tree", path) for path in paths
    )


def _is_alike(donor: Donor, tree: Tree, method: Method) -> bool:
    manifest = donor.build.manifest
    if manifest.method != method or method.recipe.system != "autotools" or not manifest.sandboxed:
        return False
    if method.optimised or manifest.concessions:
        return False
    return not any(map(is_source, tree.files.keys() ^ donor.tree.files.keys()))


def _folders_with_fixed_flags(old: Path, new: Path) -> set[str]:
    """Those in which make would call the compiler as it did, by their paths in the sandbox."""
    generated, by_hand = set(), set()
    for parent, _, names in os.walk(new):
        for name in names:
            is_makefile = name in ("Makefile", "makefile", "GNUmakefile")
            if not (is_makefile or name == "libtool" or name.endswith(".am")):
                continue
            path = Path(parent, name).relative_to(new)
            text = _content(new, str(path))
            if text is None or text != _content(old, str(path)):
                return set()
            if name.endswith(".am") and automake.compiles_by_hand(text):
                return set()
            if is_makefile and not automake.wrote(text):
                by_hand.add(SOURCE / path.parent)
            elif is_makefile and automake.computes_flags(text):
                return set()
            elif is_makefile:
                generated.add(SOURCE / path.parent)
    return {str(f) for f in generated if by_hand.isdisjoint((f, *f.parents))}


def _with_companions(old: Path, path: str, taken: dict[str, Unit]) -> Iterator[str]:
    """An object, and what make wants to see beside it: libtool's file and automake's stamps."""
    yield path
    file = PurePosixPath(path)
    folder = file.parent.parent if file.parent.name == ".libs" else file.parent
    stamps = (str(folder / name) for name in (".dirstamp", ".deps/.dirstamp"))
    yield from (stamp for stamp in stamps if _is_plain_file(old, stamp))
    wrapper = str(folder / f"{file.stem}.lo")
    named = _LIBTOOL_OBJECT.findall(os.fsdecode(_content(old, wrapper) or b""))
    if named and all(str(folder / name) in taken for name in named):
        yield wrapper


def _in_tree(read: str) -> str | None:
    return read.removeprefix(f"{SOURCE}/") if read.startswith(f"{SOURCE}/") else None


def _last_change_outside(read: str) -> float:
    """Of a header of the system. A package keeps a file's time of modification, but not this."""
    try:
        return 0.0 if _in_tree(read) else os.stat(read).st_ctime
    except OSError:
        return float("inf")


def _is_direct(tree: Path, path: str) -> bool:
    """A build's links may lead anywhere, so none is followed."""
    whole = os.path.normpath(tree / path)
    return whole.startswith(f"{tree}/") and os.path.realpath(tree / path) == whole


def _is_plain_file(tree: Path, path: str) -> bool:
    return _is_direct(tree, path) and os.path.isfile(tree / path)


def _is_free(tree: Path, path: str) -> bool:
    return _is_direct(tree, path) and not os.path.lexists(tree / path)


def _content(tree: Path, path: str) -> bytes | None:
    return (tree / path).read_bytes() if _is_plain_file(tree, path) else None
