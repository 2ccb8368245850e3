"""The project's own fuzzing harnesses, with their corpora, whether or not its build makes them."""

import posixpath
import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from linehound import tests
from linehound.roles import Roles
from linehound.runtime.discover.seeds import Seed
from linehound.runtime.fuzz.words import dictionary
from linehound.runtime.source.git import Tree, printable
from linehound.runtime.source.names import bare_name, included_by
from linehound.runtime.source.roles import is_header
from linehound.targets import Subject
from linehound.tests import Test

_MAX_SOURCES, _MAX_CORPUS = 600, 200
_CALL = re.compile(rb"\b(\w+)\s*\(")
_CORPUS = re.compile(r"corp|seed|input|sample|testcase", re.IGNORECASE)
_ENTRY = re.compile(rb'^[^#"\n]*(".+")', re.MULTILINE)
_NOT_A_NAME = re.compile(r"fuzz(er)?|harness|target|seed|corpus|test|[\W_]")


def leading_to_change(
    tree: Tree, top: str, subject: Subject, fits: Callable[[bytes], bool] = tests.is_harness
) -> Iterator[tuple[str, Test]]:
    """The sources that call a function on a way to the change, the closest first.

    `top` ends in /.
    """
    distances: dict[bytes, int] = {}
    for version in subject.sides.values():
        for function, distance in version.approaches:
            distances.setdefault(bare_name(function.name).encode(), distance)
    for entry in ("main", tests.HARNESS_ENTRY):
        distances.pop(entry.encode(), None)
    roles = subject.sides["after"].roles
    paths = roles.sources_aside(path for path in tree.files if path.startswith(top))
    paths.sort(key=lambda path: "fuzz" not in path.lower())
    ranked = []
    for path, text in tree.read(paths[:_MAX_SOURCES]):
        if fits(text):
            files = {path: text, **_helpers(tree, roles, path, text)}
            called = {name for content in files.values() for name in _CALL.findall(content)}
            if near := [distances[name] for name in called & distances.keys()]:
                ranked.append((min(near), path, {n.removeprefix(top): t for n, t in files.items()}))
    for _, path, files in sorted(ranked):
        name = path.removeprefix(top)
        test = Test.of_source(name, files[name]).with_files(files)
        if test.is_within_limits():
            yield printable(path), test


def corpus_of(harness: str, tree: Tree) -> list[Seed]:
    """The samples beside the harness. Those in a folder that has its name come first."""
    place = PurePosixPath(harness)
    name = _NOT_A_NAME.sub("", place.stem.lower())
    folder = "" if str(place.parent) == "." else f"{place.parent}/"
    inside = (
        p.removeprefix(folder) for p in tree.files if p.startswith(folder) and not tests.is_code(p)
    )
    paths = sorted(
        (path for path in inside if _CORPUS.search(posixpath.dirname(path))),
        key=lambda path: name not in _NOT_A_NAME.sub("", posixpath.dirname(path).lower()),
    )
    return [
        Seed("repository", printable(path), content)
        for path, content in tree.read([folder + path for path in paths[:_MAX_CORPUS]])
        if 0 < len(content) <= tests.MAX_FILE_BYTES
    ]


def words_of(harness: str, tree: Tree) -> list[str]:
    """The Latin-1 words of the dictionaries with the harness's name, or else of all beside it."""
    place = PurePosixPath(harness)
    dictionaries = (path for path in tree.files if path.endswith(".dict"))
    near = [path for path in dictionaries if PurePosixPath(path).is_relative_to(place.parent)]
    names = {p: _NOT_A_NAME.sub("", PurePosixPath(p).stem.lower()) for p in (harness, *near)}
    paths = [path for path in near if names[path] == names[harness]] or near
    entries = (entry for _, text in tree.read(paths) for entry in _ENTRY.findall(text))
    return list(dictionary(entry.decode(errors="replace") for entry in entries))


def _helpers(tree: Tree, roles: Roles, path: str, text: bytes) -> dict[str, bytes]:
    """The tests' own sources behind the headers that it includes from its folder."""
    folder = posixpath.dirname(path)
    headers = filter(is_header, included_by(text, brackets=False))
    stems = (posixpath.join(folder, posixpath.splitext(header)[0]) for header in headers)
    beside = (stem + suffix for stem in stems for suffix in tests.SOURCE_SUFFIXES)
    helpers = (name for name in beside if name != path and roles.is_aside(name))
    found = tree.read([name for name in helpers if name in tree.files])
    return {name: content for name, content in found if not tests.is_harness(content)}
