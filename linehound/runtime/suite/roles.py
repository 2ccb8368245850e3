"""Tells a commit's code from its tests, and mixes the two sides' versions of them."""

import dataclasses
import re

from linehound.runtime.source.git import Tree, in_order, is_source
from linehound.runtime.source.roles import is_aside, is_test
from linehound.runtime.source.work import differing

_EXPECTED = re.compile(r"expected|baseline|golden|\.(ok|exp)$", re.IGNORECASE)


def holds_expected_output(path: str) -> bool:
    return bool(_EXPECTED.search(path))


class Changes:
    """`prefix` is the project's folder, whose own name says nothing of a file's role."""

    def __init__(self, before: Tree, after: Tree, prefix: str) -> None:
        self._before, self._after, self._prefix = before, after, prefix
        paths = list(differing(before.files, after.files))
        self.code = [path for path in paths if self.is_code(path)]
        # Any of these, a Makefile as well, may change what a test does.
        self.others = [path for path in paths if not self.is_code(path)]
        self.tests = [path for path in self.others if self.is_test(path) and path in after.files]

    def is_test(self, path: str) -> bool:
        return is_test(path.removeprefix(self._prefix)) or holds_expected_output(path)

    def is_code(self, path: str) -> bool:
        own = path.removeprefix(self._prefix)
        return is_source(path) and not (is_aside(own) or holds_expected_output(path))

    def new_tests_on_old_code(self) -> Tree:
        return self._with_code(self._after, self._before)

    def old_tests_on_new_code(self) -> Tree:
        return self._with_code(self._before, self._after)

    def _with_code(self, rest: Tree, code: Tree) -> Tree:
        """A source that only `rest` has stays, since its build files name it."""
        taken = {path: code.files[path] for path in self.code if path in code.files}
        return dataclasses.replace(rest, revision=code.revision, files=in_order(rest.files | taken))
