"""The cases of the project's compiled tests that name the functions nearest to the change."""

import re
from collections.abc import Iterator

from linehound.runtime.build.built import Build
from linehound.runtime.library.cases import cases_in
from linehound.runtime.source.names import name_weights
from linehound.targets import Version
from linehound.tests import SOURCE_SUFFIXES, Test, has_main, is_harness

# Each case costs a compilation of its framework on both sides.
_MAX_CASES = 3
_MAX_READ, _MAX_PARSED, _MAX_CASE_BYTES = 400, 8, 4 << 10


def nearest(version: Version, build: Build) -> Iterator[tuple[str, Test]]:
    """Each case comes with the path of the source that holds it."""
    weights = {name.encode(): weight for name, weight in name_weights(version, 0.25).items()}

    def nearness(text: bytes) -> float:
        return sum(weights.get(word, 0) for word in sorted(set(re.findall(rb"\w+", text))))

    top, tree = build.manifest.method.prefix, build.sources()
    paths = [p for p in tree.files if p.startswith(top) and p.endswith(SOURCE_SUFFIXES)]
    sources = {
        path: text
        for path, text in tree.read(list(filter(build.roles.is_test, paths))[:_MAX_READ])
        if (path in build.compiled or has_main(text)) and not is_harness(text)
    }
    cases = [
        (path, sources[path][case.start : case.end])
        for path in sorted(sources, key=lambda path: -nearness(sources[path]))[:_MAX_PARSED]
        for case in cases_in(path, sources[path])
    ]
    usable = [(p, text) for p, text in cases if nearness(text) and len(text) <= _MAX_CASE_BYTES]
    usable.sort(key=lambda case: (-nearness(case[1]), len(case[1])))
    for path, text in usable[:_MAX_CASES]:
        test = Test.of_source(path.removeprefix(top), text + b"\n", is_generated=True)
        if test.is_within_limits():
            yield path, test
