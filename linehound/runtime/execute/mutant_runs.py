"""Makes the mutants' build, and runs linehound's own tests against a mutant."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from linehound.errors import ToolError
from linehound.first_difference import first_difference
from linehound.mutants import Mutant, switch_of
from linehound.runtime.build.built import Build
from linehound.runtime.build.named import named_build
from linehound.runtime.build.switchable import held_by
from linehound.runtime.execute.runs import Run
from linehound.runtime.execute.side import OneSide
from linehound.runtime.source.slips import choose_mutants
from linehound.settings import Settings
from linehound.targets import ON_MUTANT, Side, Subject, Version
from linehound.tasks import MakeMutants
from linehound.tests import Test
from linehound.verdicts import Channel, Trial, compare, differing_channels

# A mutant hangs if it takes so many times what the commit does, and at least this long.
_HANG_FACTOR, _HANG_SECONDS = 10, 0.5
_RERUNS = 2


def make_mutants(
    subject: Subject, builds: Mapping[Side, Build], task: MakeMutants, deadline: float | None
) -> tuple[tuple[Mutant, ...], list[Mutant]]:
    """All that were written into the build, and those that it holds."""
    read = builds["after"].source_bytes
    written = choose_mutants(subject, read, set(task.ran), task.may_undo)
    targets = subject.sides["after"].targets
    held = held_by(mutants_build(builds, written, deadline), written, targets) if written else []
    return tuple(written), held


def mutants_build(
    builds: Mapping[Side, Build], written: Sequence[Mutant], deadline: float | None
) -> Build:
    build = named_build("mutants", builds, deadline=deadline, mutants=written)
    if not build or (build.manifest.failure and not builds["after"].manifest.failure):
        raise ToolError("their build failed")
    return build


class MutantRuns:
    """The commit's runs come from the same build, with no switch on. Close it after use."""

    def __init__(self, build: Build, settings: Settings) -> None:
        self._side = OneSide(build, Version("", build.key), settings)

    def close(self) -> None:
        self._side.close()

    def trial(self, input_id: str, test: Test, number: int) -> Trial | None:
        """The trial has only differences that came every time. None if the test fails anyway."""
        sound = self._run(test, 0)
        if not sound.execution.is_clean:
            return None
        limit = max(_HANG_SECONDS, _HANG_FACTOR * sound.execution.seconds)
        mutated = self._run(test, number, timeout=limit)
        steady, reruns = _differing(sound, mutated), 0
        while steady and reruns < _RERUNS:
            again = self._run(test, 0, fresh=True)
            repeated = self._run(test, number, fresh=True, timeout=2 * limit)
            steady &= _differing(again, repeated) - _differing(sound, again)
            mutated, reruns = repeated, reruns + 1
        outputs = {
            "stdout": (sound.stdout, mutated.stdout),
            "stderr": (sound.stderr, mutated.stderr),
        }
        outputs = {name: pair for name, pair in outputs.items() if name in steady}
        if "files" in steady:
            outputs |= {n: (data, mutated.files.get(n, b"")) for n, data in sound.files.items()}
        partings = (
            first_difference(n, old, new) for n, (old, new) in outputs.items() if old != new
        )
        after = replace(mutated.execution, partings=tuple(partings))
        noisy = _differing(sound, mutated) - steady
        trial = compare(input_id, {"before": sound.execution, "after": after}, "find", noisy)
        return replace(trial, pair=ON_MUTANT, reruns=reruns, agreed=reruns * bool(steady))

    def _run(
        self, test: Test, number: int, fresh: bool = False, timeout: float | None = None
    ) -> Run:
        steps = [step.with_variable(switch_of(number), "1") for step in test.steps]
        return self._side.run(test.with_steps(steps), fresh=fresh, timeout=timeout)


def _differing(one: Run, other: Run) -> set[Channel]:
    return set(differing_channels(one.execution, other.execution))
