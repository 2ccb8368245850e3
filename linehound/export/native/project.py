"""The commit's tests, as a patch has to know them. Paths lead from the top of the tree."""

import functools
from collections.abc import Mapping

from linehound.events import RunStarted
from linehound.export.native.aims import Code
from linehound.runtime.build.build_systems import shapes_configuration
from linehound.runtime.build.built import Build
from linehound.runtime.source.git import SYMLINK, Repository, is_source
from linehound.runtime.source.snapshot import stored_tree
from linehound.runtime.suite.roles import Changes
from linehound.state.discovery import Suite
from linehound.targets import Function, Side, side_names

# Text is held in this encoding, so that it has the offsets of its bytes and loses none of them.
BYTES = "latin-1"
# A longer file holds many tests, and a new one joins them.
LINES_OF_ONE_TEST = 100
_MAX_FILES, _MAX_BYTES = 5000, 1 << 20


class Project:
    def __init__(self, started: RunStarted, builds: Mapping[Side, Build], suite: Suite) -> None:
        self.subject, self.settings, self.builds = started.subject, started.settings, builds
        self.build = builds["after"]
        self.top = self.build.manifest.method.prefix
        self.tree = stored_tree(Repository(started.settings.repo), started.subject, "after")
        self.paths = dict.fromkeys(p for p in self.tree.files if p.startswith(self.top))
        # The run's knowledge of the cases, if it has any.
        self.near_cases = suite.near_cases
        self.definitions: dict[str, Function] = suite.listed.definitions if suite.listed else {}
        self.commit = Code(side_names(self.subject.work)["after"])

    @functools.cached_property
    def parent(self) -> Code:
        old = self.builds["before"].sources()
        changed = Changes(self.builds["before"], self.build).code
        files = dict(old.read([path for path in changed if path in old.files]))
        return Code(side_names(self.subject.work)["before"], files)

    def read(self, path: str) -> bytes | None:
        return self.tree.content(path)

    @property
    def near_places(self) -> list[Function]:
        """Where the cases that run a changed function are defined."""
        return [self.definitions[name] for name in self.near_cases if name in self.definitions]

    def is_script_or_data(self, path: str) -> bool:
        """Whether it belongs to the tests, and is no C or C++."""
        return self.build.roles.is_test(path) and not is_source(path)

    @functools.cached_property
    def contents(self) -> dict[str, bytes]:
        """Those of the tests and of the build files, by their paths."""
        is_test, files = self.build.roles.is_test, self.tree.files
        paths = (path for path in self.paths if is_test(path) or shapes_configuration(path))
        plain = sorted((p for p in paths if files[p].mode != SYMLINK), key=lambda p: p.count("/"))
        return dict(self.tree.read(plain[:_MAX_FILES], _MAX_BYTES))

    @functools.cached_property
    def texts(self) -> dict[str, str]:
        return {
            p: content.decode(BYTES) for p, content in self.contents.items() if 0 not in content
        }
