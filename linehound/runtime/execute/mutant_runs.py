"""Runs linehound's own tests against a mutant."""

from msgspec.structs import replace

from linehound.first_difference import first_difference
from linehound.mutants import switch_of
from linehound.runtime.build.built import Build
from linehound.runtime.execute.runs import Run
from linehound.runtime.execute.side import OneSide
from linehound.settings import Settings
from linehound.targets import ON_MUTANT, Version
from linehound.tests import Test
from linehound.verdicts import Channel, Trial, compare, differing_channels

# A mutant hangs if it takes so many times what the commit does, and at least this long.
_HANG_FACTOR, _HANG_SECONDS = 10, 0.5
_RERUNS = 2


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
