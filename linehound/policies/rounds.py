"""What a round of directed fuzzing is: its seeds and how it mutates."""

import heapq
from typing import Literal, NamedTuple

from linehound.policies.families import next_turn, stage
from linehound.policies.fuzzing import fuzzable
from linehound.state import State
from linehound.targets import Line
from linehound.tasks import Fuzz
from linehound.tests import COMMAND_FILE, INPUT

MOST_SEEDS, _ACCEPTED_SEEDS = 32, 4
# Comparison logging costs up to two runs for each byte.
_SMALL_BYTES = 256
_LARGE_BYTES, _HUGE_BYTES, _MOST_LARGE_SEEDS = 4 << 10, 32 << 10, 4
# A seed is slow if it takes this long, and so many times as long as the round's quickest.
_SLOW_SECONDS, _SLOW_FACTOR = 0.1, 5


class _Kind(NamedTuple):
    focus: bool
    edits: Literal["only", "also"]
    comparisons: bool = False


# The rounds of one file go through these. With `--run`, odd lanes begin in the middle.
KINDS = (
    _Kind(focus=True, edits="only"),
    _Kind(focus=True, edits="only"),
    _Kind(focus=False, edits="also", comparisons=True),
    _Kind(focus=True, edits="also"),
)


def promising(state: State) -> list[str]:
    corpus = state.corpus
    return [*corpus.closest, *corpus.pioneers, *corpus.seeds]


def _differing(state: State) -> list[str]:
    """One input for each place and way in which the sides part. The latest are the rarest."""
    findings = reversed(state.corpus.findings.values())
    return [trial.input for trial in findings if trial.finding == "difference"][: MOST_SEEDS // 4]


def new_round(state: State, lane: int, turn: int) -> Fuzz | None:
    settings, corpus, side = state.settings, state.corpus, state.suspect
    wanted = _closest(state) if settings.uses("ranking") else [*corpus.seeds, *corpus.pioneers]
    file, nth = None, turn + lane % 2 * len(KINDS) // 2
    # With no sandbox, a made-up argument could name any of the user's files.
    with_arguments = settings.uses("arguments") and settings.uses("tokens") and settings.sandbox
    if corpus.has_whole_tests and (
        chosen := next_turn(state, side, promising(state), with_arguments)
    ):
        file, nth = chosen.file, chosen.earlier
        wanted = [chosen.members[0], *wanted, *chosen.members]
    kind = KINDS[nth % len(KINDS)]
    seeds = fuzzable(state, side, wanted, file) or fuzzable(state, side, corpus.seeds)
    seeds = _quick(state, seeds)
    sizes = {seed: corpus.inputs[seed].sizes.get(file or INPUT, 0) for seed in seeds}
    if not (seeds := _affordable(state, sizes)):
        return None

    is_of_arguments = file == COMMAND_FILE
    has_small_seed = any(0 < sizes[seed] <= _SMALL_BYTES for seed in seeds)
    edits = "only" if is_of_arguments else kind.edits
    return Fuzz(
        lane=lane,
        side=side,
        seeds=tuple(seeds),
        round=turn,
        dictionary=settings.uses("dictionary"),
        tokens=edits if settings.uses("tokens") else None,
        trim=False,
        comparisons=kind.comparisons and settings.uses("comparisons") and has_small_seed,
        # An option mostly leads to the change through code that is no caller of it.
        focus=kind.focus and settings.uses("focus") and not is_of_arguments,
        file=file,
    )


def _quick(state: State, seeds: list[str]) -> list[str]:
    """A slow seed stays only if it runs a line of a changed function that no quicker one does."""
    runs = {seed: state.corpus.trials[seed].sides[state.suspect] for seed in seeds}
    quickest = min((run.seconds for run in runs.values()), default=0.0)
    limit = max(_SLOW_SECONDS, _SLOW_FACTOR * quickest)
    kept, lines = set(), set[Line]()
    for seed, run in sorted(runs.items(), key=lambda pair: pair[1].seconds):
        if run.seconds <= limit or not lines.issuperset((*run.reached, *run.nearby)):
            kept.add(seed)
            lines.update(run.reached, run.nearby)
    return [seed for seed in seeds if seed in kept]


def _affordable(state: State, sizes: dict[str, int]) -> list[str]:
    """AFL++ runs each seed several times before it begins, and a large one is slow ever after."""
    large = [seed for seed in sizes if sizes[seed] > _LARGE_BYTES]
    useful = [seed for seed in large if sizes[seed] <= _HUGE_BYTES or stage(state, seed)]
    dropped = set(large).difference(useful[:_MOST_LARGE_SEEDS])
    return [seed for seed in sizes if seed not in dropped][:MOST_SEEDS] or large[:_MOST_LARGE_SEEDS]


def _small_and_accepted(state: State) -> list[str]:
    """Edits of these get furthest. Of the smallest, those at the change come first."""
    corpus = state.corpus
    known = (i for i in dict.fromkeys(promising(state)) if i in corpus.trials)
    accepted = (i for i in known if corpus.trials[i].sides[state.suspect].ended_by == "exit 0")
    return heapq.nsmallest(
        _ACCEPTED_SEEDS,
        accepted,
        key=lambda i: (not corpus.trials[i].reached, corpus.inputs[i].size),
    )


def _closest(state: State) -> list[str]:
    """The best inputs, suspicious ones, small ones, and those that were the first at a line."""
    corpus, share = state.corpus, MOST_SEEDS // 4
    suspicious = [
        trial.input
        for trial in corpus.findings.values()
        if (opinion := state.opinion_of(trial)) and opinion.intent == "suspicious"
    ]
    lean = [i for i in corpus.closest if corpus.inputs[i].size <= _LARGE_BYTES]
    smallest = sorted(lean, key=lambda i: corpus.inputs[i].size)
    pioneers = corpus.pioneers[: -2 * share - 1 : -1]
    near_survivors = (
        next((i for i in smallest if {*corpus.trials[i].reached} & {*mutant.reached_by}), None)
        for mutant in state.mutants.survivors[:share]
    )
    best = [*corpus.closest[:2], *filter(None, near_survivors)]
    telling = [*suspicious[:2], *_differing(state), *_small_and_accepted(state)]
    return [*best, *lean[:share], *telling, *smallest[:4], *pioneers, *lean]
