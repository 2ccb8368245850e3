"""What a round of directed fuzzing is: its side, its seeds and how it mutates."""

import random
from typing import Literal

from linehound.policies.families import next_turn, stage
from linehound.policies.fuzzing import fuzzable
from linehound.state import State
from linehound.targets import Side
from linehound.tasks import Fuzz
from linehound.tests import INPUT

# After so many rounds of a lane, their kinds repeat.
CYCLE = 12
BROAD_SEEDS, FOCUSED_SEEDS = 48, 6
# An edit of a small input is likelier to hit what matters, and comparison logging costs up to two
# runs for each byte.
SMALL_BYTES = 256
_LARGE_BYTES = 4096


def promising(state: State) -> list[str]:
    corpus = state.corpus
    return [*corpus.closest, *corpus.pioneers, *corpus.seeds]


def new_round(state: State, lane: int, turn: int) -> Fuzz | None:
    settings, corpus = state.settings, state.corpus
    # Odd lanes are focused. A single lane has a broad round after every two focused ones.
    if state.work.slots["mutator"] > 1:
        is_focused, nth = lane % 2 == 1, turn
    else:
        is_focused = turn % 3 < 2
        nth = turn - turn // 3 if is_focused else turn // 3
    # A fix's new branch marks the inputs that break the old code, and only the new side has it.
    is_on_other_side = is_focused and nth % 2 == 1 and settings.uses("other-side")
    side: Side = "after" if is_on_other_side else state.suspect

    most = None
    if not settings.uses("ranking"):
        wanted = [*corpus.seeds, *corpus.pioneers]
    elif is_focused:
        wanted, most = _few(state, random.Random(f"{settings.seed}-{lane}-{turn}")), FOCUSED_SEEDS
    else:
        wanted = _many(state)
    file = None
    if corpus.has_whole_tests and (chosen := next_turn(state, side, promising(state))):
        file, members = chosen.file, chosen.members[:BROAD_SEEDS]
        wanted = [members[0], *wanted, *members]
    seeds = fuzzable(state, side, wanted, file)[:most]
    seeds = seeds or fuzzable(state, side, corpus.seeds)[:BROAD_SEEDS]
    if not seeds:
        return None

    focus = is_focused and settings.uses("focus") and bool(corpus.lines_run)
    small = [seed for seed in seeds if corpus.inputs[seed].sizes[file or INPUT] <= SMALL_BYTES]
    is_turn_to_compare = nth % 4 == 1 if focus else nth % 2 == 0
    comparisons = settings.uses("comparisons") and bool(small) and is_turn_to_compare
    # The way to a function has many branches, and their variants would crowd the queue.
    inside = [seed for seed in seeds if stage(state, seed)]
    narrow = focus and not comparisons and bool(inside)
    edits: Literal["only", "also"] = "only" if narrow else "also"
    return Fuzz(
        lane=lane,
        side=side,
        seeds=tuple(inside if narrow else small if comparisons and focus else seeds),
        round=turn,
        dictionary=settings.uses("dictionary"),
        tokens=edits if settings.uses("tokens") else None,
        trim=False,
        comparisons=comparisons,
        focus=focus,
        narrow=narrow,
        file=file,
    )


def _many(state: State) -> list[str]:
    """The closest inputs and the latest pioneers, without those that the fuzzer has bloated."""
    corpus, half = state.corpus, BROAD_SEEDS // 2
    pool = {*corpus.closest[:half], *corpus.pioneers[-half:], *state.reductions.shrunk.values()}
    kept = (
        i
        for i in pool
        if i in corpus.trials and not (corpus.inputs[i].origin == "fuzzer" and _is_large(state, i))
    )
    return sorted(kept, key=lambda i: (corpus.rank(i), i))


def _few(state: State, chance: random.Random) -> list[str]:
    """The best inputs, suspicious ones, small ones, and some that were the first at a line."""
    corpus = state.corpus
    if not corpus.closest:
        return []
    lean = [i for i in corpus.closest if not _is_large(state, i)]
    best = [state.reductions.shrunk.get(i, i) for i in (corpus.closest[0], *lean[:2])]
    suspicious = [
        corpus.findings[s].input
        for s, o in state.assessments.opinions.items()
        if o.intent == "suspicious"
    ]
    peers = [i for i in corpus.closest if stage(state, i) >= min(2, stage(state, best[0]))]
    smallest = sorted(peers, key=lambda i: corpus.inputs[i].size)[:2]
    near = [i for i in corpus.pioneers if stage(state, i) and not _is_large(state, i)] or lean[:16]
    drawn = chance.sample(near, min(len(near), FOCUSED_SEEDS))
    return [*best, *suspicious[:2], *smallest, *drawn]


def _is_large(state: State, input_id: str) -> bool:
    return state.corpus.inputs[input_id].size > _LARGE_BYTES
