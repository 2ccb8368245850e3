"""The rules that turn the executions of the sides into a trial."""

from collections.abc import Iterable

from msgspec.structs import replace

from linehound.settings import Goal
from linehound.targets import Side, failing_sides, other_side
from linehound.verdicts.executions import Channel, Execution
from linehound.verdicts.trials import FindingKind, Outcome, Trial


def differing_channels(before: Execution, after: Execution) -> tuple[Channel, ...]:
    if "not-compiled" in (before.ending, after.ending):
        return ()
    channels: tuple[Channel, ...] = ("status", "failure", "stdout", "stderr", "files", "values")
    if before.cut_short or after.cut_short:
        # What a stopped program had written depends on when it was stopped.
        channels = ("ending", "failure")
    elif before.failure and before.failure_key == after.failure_key:
        # The dying words of one and the same failure hold line numbers and addresses.
        channels = ("stdout", "files")
    return tuple(name for name in channels if before.observed(name) != after.observed(name))


def _fails_alone(sides: dict[Side, Execution], side: Side) -> bool:
    """Whether only that side fails. If the other was stopped, it might have failed too."""
    own, other = sides[side].failure, sides[other_side(side)]
    if not own or own.is_uncovered or own.excuse:
        return False
    if side == "before" and other.failure and not other.failure.is_uncovered:
        return False  # Nothing shows that the commit gets past the parent's failure.
    return own.key != other.failure_key and not other.cut_short


def _doubt(sides: dict[Side, Execution]) -> str | None:
    before, after = sides["before"], sides["after"]
    if after.ending == "timeout" and before.is_clean:
        return "the commit does not end within the time limit, though it may only be slower"
    return (after.failure.doubt or None) if after.failure and _fails_alone(sides, "after") else None


def compare(
    input_id: str, sides: dict[Side, Execution], goal: Goal, noisy: Iterable[Channel] = ()
) -> Trial:
    """Apply the verdict rules. `noisy` channels are those on which a side contradicts itself."""
    after = sides["after"]
    outcome: Outcome = "reached" if any(run.reached for run in sides.values()) else "none"
    differences: tuple[Channel, ...] = ()
    if "before" in sides:
        ignored = set(noisy)
        found = differing_channels(sides["before"], after)
        differences = tuple(name for name in found if name not in ignored)

    finding: FindingKind | None = None
    signature = identity = None
    doubt = _doubt(sides) if differences else None
    if "failure" in differences:
        alone = [side for side in sides if _fails_alone(sides, side) and not doubt]
        outcome = "bug" if set(alone) & set(failing_sides(goal)) else "differs"
        finding = "regression" if "after" in alone else "fixed" if alone else "difference"
        if alone or doubt:
            keys = (f"{side}: {run.failure_key}" for side, run in sorted(sides.items()))
            identity = ", ".join(keys) + ", in doubt" * bool(doubt)
        signature = ", ".join(
            f"{side}: {run.failure_signature or run.ending}"
            for side, run in sorted(sides.items())
            if run.fails_or_is_stopped
        )
    elif differences:
        outcome, finding = "differs", "difference"
        signature = _difference_signature(sides, differences)
    elif after.failure:
        is_new = "before" in sides and sides["before"].ending == "not-compiled"
        finding = "new-code" if is_new else "pre-existing"
        signature, identity = after.failure.signature, after.failure.key
    return Trial(
        input=input_id,
        outcome=outcome,
        sides=sides,
        differences=differences,
        finding=finding,
        signature=signature,
        identity=identity,
        doubt=doubt,
    )


def _difference_signature(sides: dict[Side, Execution], channels: tuple[Channel, ...]) -> str:
    """Differences are grouped by what differs, how each side ends, and how and where they part."""
    before, after = sides["before"], sides["after"]
    # Of several steps only one counts, so that the others can be dropped.
    pairs = enumerate(zip(before.statuses, after.statuses, strict=False))
    at = next((at for at, (old, new) in pairs if old != new), -1)
    before, after = (replace(run, statuses=run.statuses[at:][:1]) for run in (before, after))
    details = [f"{before.ended_by} -> {after.ended_by}", *after.traits]
    if after.parted_at:
        details.append(f"at {after.parted_at[1]}{', removed' * (after.parted_at[0] == 'before')}")
    return f"{', '.join(channels)} ({'; '.join(details)})"
