"""Which test, and which file of it, the next round of fuzzing gets.

A family is the tests with one command and the same names of files.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from linehound.state import Lane, State
from linehound.targets import Side
from linehound.tests import COMMAND_FILE

TURN_SECONDS = 10.0
_FILES_OF_A_FAMILY = 8
_OWED = ("given", "model", "script")

_Family = tuple[str | None, tuple[str, ...]]


class Turn(NamedTuple):
    # The closest first.
    members: list[str]
    file: str
    # How many rounds that file of that family has had.
    earlier: int


def stage(state: State, input_id: str) -> int:
    """0: far away. 1: in a target function. 2: on a sought line. 3: the sides differ."""
    trial = state.corpus.trials.get(input_id)
    if trial is None:
        return 0
    return 3 if trial.differences else 2 if state.corpus.sought_lines(trial) else int(trial.is_near)


def can_seed(state: State, side: Side, input_id: str) -> bool:
    """AFL++ cannot start from an input that crashes or hangs; that one is a finding already."""
    info, trial = state.corpus.inputs[input_id], state.corpus.trials.get(input_id)
    if not trial or not info.mutable_files or info.fails_an_allocation:
        return False
    return not trial.sides[side].fails_or_is_stopped


def next_turn(
    state: State, side: Side, candidates: Iterable[str], with_arguments: bool = False
) -> Turn | None:
    """Each test of the user or the model has a round first. Then closer families get more."""
    corpus, families = state.corpus, _families(state, side, candidates)
    if not families:
        return None
    past = [(_family_of(state, first), file) for first, file in state.rounds]
    rounds, rounds_of_file = Counter(family for family, _ in past), Counter(past)
    # One command may come with many sets of files, which are not to get a share each.
    rounds_of_command = Counter(command for (command, _), _ in past)

    # Dozens of commands can be about as close, and equal turns would leave the best with one.
    places = {family: place**0.75 for place, family in enumerate(families, 1)}

    def share(family: _Family) -> tuple[float, int]:
        had, members = rounds[family], families[family]
        is_owed = not had and any(corpus.inputs[i].origin in _OWED for i in members)
        weight = (1 + stage(state, members[0])) / places[family]
        return 0 if is_owed else (rounds_of_command[family[0]] + 1) / weight, had

    family = min(families, key=share)
    best = families[family][0]
    files = corpus.inputs[best].mutable_files[:_FILES_OF_A_FAMILY]
    if with_arguments and corpus.inputs[best].has_own_arguments:
        # Far from the change, an option is likelier to be missing than a file's detail.
        files.insert(len(files) if stage(state, best) else 0, COMMAND_FILE)
    file = min(files, key=lambda file: rounds_of_file[family, file])
    return Turn(families[family], file, rounds_of_file[family, file])


def has_had_its_turn(state: State, lane: Lane, candidates: Iterable[str]) -> bool:
    """Whether another family, or another file, waits for this lane."""
    if not state.corpus.has_whole_tests or state.seconds - lane.round_started < TURN_SECONDS:
        return False
    families = _families(state, lane.task.side, candidates)
    own = _family_of(state, next(iter(lane.seeds)))
    return any(
        family != own or len(state.corpus.inputs[members[0]].mutable_files) > 1
        for family, members in families.items()
    )


def _families(state: State, side: Side, candidates: Iterable[str]) -> dict[_Family, list[str]]:
    inputs, pioneers = state.corpus.inputs, state.corpus.pioneers
    usable = [i for i in dict.fromkeys(candidates) if can_seed(state, side, i)]
    # Most commands that a fuzzer makes up do no more than the one that it began with.
    earned = {inputs[i].command for i in usable if inputs[i].origin != "fuzzer"}
    earned |= {inputs[i].command for i in pioneers}
    usable = [i for i in usable if inputs[i].command in earned]
    families: dict[_Family, list[str]] = {}
    for input_id in sorted(usable, key=state.corpus.rank):
        families.setdefault(_family_of(state, input_id), []).append(input_id)
    return families


def _family_of(state: State, input_id: str) -> _Family:
    info = state.corpus.inputs[input_id]
    return info.command, tuple(info.sizes)
