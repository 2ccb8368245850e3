"""Tells a commit's code from its tests."""

import os
import re
from collections.abc import Mapping

from linehound.roles import Roles
from linehound.runtime.build.build_systems import shapes_configuration
from linehound.runtime.build.built import Build
from linehound.runtime.source.git import is_source
from linehound.runtime.source.work import differing
from linehound.runtime.suite.detection import find_suite
from linehound.settings import Settings
from linehound.targets import Side

_EXPECTED = re.compile(r"expected|baseline|golden|\.(ok|exp)$", re.IGNORECASE)
_MAX_READER_BYTES = 1 << 20


def holds_expected_output(path: str) -> bool:
    return bool(_EXPECTED.search(path))


def changes_data(builds: Mapping[Side, Build]) -> bool:
    """Whether the commit changes a file of the product's that a source or a test names."""
    changes, tree = Changes(builds["before"], builds["after"]), builds["after"].sources()
    names = [os.fsencode(os.path.basename(p)) for p in changes.code if not is_source(p)]
    readers = [path for path in tree.files if names and (is_source(path) or changes.is_test(path))]
    quoted = re.compile(rb"[/\"'](%s)[\"']" % b"|".join(map(re.escape, names)))
    return any(quoted.search(text) for _, text in tree.read(readers, _MAX_READER_BYTES))


def changes_suite(builds: Mapping[Side, Build], settings: Settings) -> bool:
    """Whether the commit changes a test that only the suite builds, or that is no source."""
    after = builds["after"]
    if not (settings.runs_project_tests and find_suite(after, settings.project_tests)):
        return False
    return not set(after.compiled).issuperset(Changes(builds["before"], after).tests)


class Changes:
    def __init__(self, before: Build, after: Build) -> None:
        old, new = before.sources().files, after.sources().files
        self._before, self._after, self._removed = before, after, old.keys() - new.keys()
        paths = list(differing(old, new))
        self.code = [path for path in paths if self.is_code(path)]
        # Any of these, a Makefile as well, may change what a test does.
        self.others = [path for path in paths if not self.is_code(path)]
        self.tests = [path for path in self.others if self.is_test(path) and path in new]

    def is_test(self, path: str) -> bool:
        is_expected = holds_expected_output(path) and not is_source(path)
        return is_expected or self._roles_of(path).is_test(path)

    def is_code(self, path: str) -> bool:
        """The product's sources, and the data that it ships."""
        is_data = not (shapes_configuration(path) or self.is_test(path))
        return (is_source(path) or is_data) and not self._roles_of(path).is_aside(path)

    def _roles_of(self, path: str) -> Roles:
        return (self._before if path in self._removed else self._after).roles
