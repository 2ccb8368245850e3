"""Looks at the sides of a subject as libraries, for the tests that call them."""

from collections.abc import Collection, Iterator, Mapping

from linehound.errors import UsageError
from linehound.runtime.build.built import Build
from linehound.runtime.library.compiling import NotCompiled, code_of, compile_test
from linehound.runtime.library.interface import Interface
from linehound.runtime.library.library import Library
from linehound.runtime.library.survey import survey
from linehound.runtime.sandbox.deadline import side_by_side
from linehound.settings import Settings
from linehound.targets import Side, Work, other_side, side_names
from linehound.tests import Test


def first_error(said: str) -> str:
    return next((line for line in said.splitlines() if "error" in line), said[:200])


class LibraryView:
    def __init__(self, builds: Mapping[Side, Build], settings: Settings) -> None:
        self.interfaces = {side: Interface(Library(b, settings)) for side, b in builds.items()}

    def surveys(self, changed: Collection[str]) -> dict[Side, Build]:
        return side_by_side(lambda each: survey(each.library, changed), self.interfaces)

    def errors_of(self, test: Test) -> dict[Side, str]:
        """What the compiler says, for each side on which the test does not compile."""

        def error(interface: Interface) -> str:
            try:
                compile_test(interface.library, test.command.program, code_of(test))
            except NotCompiled as said:
                return str(said)
            return ""

        return {side: said for side, said in side_by_side(error, self.interfaces).items() if said}

    def check_given(self, tests: Mapping[str, Test], work: Work | None) -> Iterator[str]:
        """Refuses a test that compiles on neither side, and tells of one that does on only one."""
        sides = side_names(work)
        for name, test in tests.items():
            errors = self.errors_of(test)
            if len(errors) == len(self.interfaces):
                raise UsageError(
                    f"{name} does not compile against the project:\n{errors['after']}\n"
                    f"{self._advice()}"
                )
            for side, said in errors.items():
                yield (
                    f"{name} compiles only on {sides[other_side(side)]}, so it can show no "
                    f"difference. On {sides[side]}: {first_error(said)}"
                )

    def _advice(self) -> str:
        build = self.interfaces["after"].library.build
        failed = f" A part of the project did not build: {build.log}" * bool(build.manifest.failure)
        return f"Mend it, or give what it lacks with --test-cflags and --test-libs.{failed}"
