"""Thinks up mutants of the changed lines, and chooses a few that differ in place and kind.

`sites` says which code is worth it, and `edits` and `undoing` propose the slips.
"""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator

from msgspec.structs import replace
from tree_sitter import Node

from linehound.first_difference import shared_ends
from linehound.mutants import Mutant
from linehound.phrases import clipped, shared_start
from linehound.runtime.source import syntax
from linehound.runtime.source.slips.edits import Slip, slips_at
from linehound.runtime.source.slips.sites import is_off_limits, is_worth_a_mutant
from linehound.runtime.source.slips.undoing import hunks_undone
from linehound.targets import FileChange, Line, Side, Subject

_USUAL_COUNT, _MOST, _LINES_FOR_ONE, _MOST_ON_A_LINE = 7, 20, 4, 3
_SHOWN_CHARACTERS, _SHOWN_CONTEXT = 70, 25
# It takes about a second to find the slips in so many lines, and only a few are chosen.
_MAX_LINES = 2500
# Kinds that say more of a test cost less. Almost any test that runs a negated condition notices it.
_COST = {"undone": 0, "bound": 0, "check": 0, "dropped": 1, "constant": 1, "sign": 2, "negated": 2}

Places = Collection[tuple[Side, Line]]


def choose_mutants(
    subject: Subject, read: Callable[[str], bytes], ran: Places, may_undo: bool = True
) -> list[Mutant]:
    """`read` gives a file of the commit. Lines that a test `ran` come first."""
    roles, targets = subject.sides["after"].roles, set(subject.executable_targets())
    own = {c.new_path: c for c in subject.changes if c.new_path and not roles.is_aside(c.new_path)}

    def priority(line: Line) -> tuple[bool, bool, int]:
        place = "after", line
        return place not in ran, place not in targets, zlib.crc32(str(line).encode())

    added = (Line(path, number) for path, change in own.items() for number in change.added)
    examined = defaultdict(set)
    for line in sorted(added, key=priority)[:_MAX_LINES]:
        examined[line.path].add(line.number)
    found = {
        mutant: kind
        for path, change in own.items()
        for kind, mutant in _mutants_of(change, read(path), examined[path], targets, may_undo)
    }
    wanted = min(_MOST, max(_USUAL_COUNT, len({m.line for m in found}) // _LINES_FOR_ONE))
    used, chosen = Counter[object](), list[Mutant]()

    def rank(mutant: Mutant) -> tuple[int, ...]:
        kind, is_unrun = found[mutant], not any(place in ran for place in mutant.reached_by)
        chance = zlib.crc32(str(mutant).encode())
        return used[mutant.line] + is_unrun, used[kind] + _COST[kind], is_unrun, chance

    while len(chosen) < wanted and found:
        chosen.append(best := min(found, key=rank))
        used.update([best.line, found.pop(best)])
        if used[best.line] >= _MOST_ON_A_LINE:
            found = {mutant: kind for mutant, kind in found.items() if mutant.line != best.line}
    chosen.sort(key=lambda mutant: (mutant.line, mutant.start))
    return [replace(mutant, number=number) for number, mutant in enumerate(chosen, 1)]


def _mutants_of(
    change: FileChange, text: bytes, added: set[int], targets: Places, may_undo: bool
) -> Iterator[tuple[str, Mutant]]:
    path = change.new_path or ""
    root = syntax.parse(path, text)

    def is_changed(node: Node) -> bool:
        return not added.isdisjoint(syntax.lines_of(node))

    nodes = syntax.walk(root, lambda node: is_changed(node) and not is_off_limits(node))
    slips = [
        s for node in nodes if is_changed(node) and is_worth_a_mutant(node) for s in slips_at(node)
    ]
    slips += hunks_undone(change, text, root) if may_undo else ()
    # A hunk that is undone may come to the same as another slip.
    for slip in {_effect(slip, text): slip for slip in slips}.values():
        places: list[tuple[Side, Line]] = [("after", Line(path, n)) for n in slip.lines]
        places += [("before", Line(change.old_path or "", n)) for n in slip.removed]
        reached_by = tuple(place for place in places if place in targets)
        is_watched = reached_by and (not slip.lines or places[0] in targets)
        # Text that is not UTF-8 could not be put back as it was.
        if is_watched and "\ufffd" not in slip.replacement and not _has_directive(slip, text):
            number = slip.lines[0] if slip.lines else text.count(b"\n", 0, slip.start) + 1
            mutant = Mutant(
                line=Line(path, number),
                start=slip.start,
                end=slip.end,
                replacement=slip.replacement,
                form=slip.form,
                edit=_edit(slip, text),
                reached_by=reached_by,
            )
            yield slip.kind, mutant


def _effect(slip: Slip, text: bytes) -> tuple[int, bytes, bytes]:
    """Slips that give the same text have the same effect."""
    old, new = text[slip.start : slip.end], slip.replacement.encode()
    head, tail = shared_ends(old, new)
    return slip.start + head, old[head : len(old) - tail], new[head : len(new) - tail]


def _has_directive(slip: Slip, text: bytes) -> bool:
    both = text[slip.start : slip.end] + b"\n" + slip.replacement.encode()
    return bool(re.search(rb"^\s*#", both, re.MULTILINE))


def _edit(slip: Slip, text: bytes) -> str:
    """The lines before and after, each as one, and cut around the first difference."""
    left = text[text.rfind(b"\n", 0, slip.start) + 1 : slip.start]
    right = text[slip.end :].partition(b"\n")[0] if slip.end > slip.start else b""
    middles = text[slip.start : slip.end], slip.replacement.encode()
    old, new = (_on_one_line((left + each + right).decode(errors="replace")) for each in middles)
    same = shared_start(old, new)
    cut = max(0, same - _SHOWN_CONTEXT) if max(len(old), len(new)) > _SHOWN_CHARACTERS else 0
    sides = (
        "…" * bool(cut) + side[cut:] if side.strip(";") else "(nothing)" for side in (old, new)
    )
    return " → ".join(clipped(side, _SHOWN_CHARACTERS) for side in sides)


def _on_one_line(code: str) -> str:
    for token in syntax.tokens(syntax.parse_fragment(code)):
        code = code.replace(token.text, " ", 1) if token.kind == "comment" else code
    return " ".join(code.split())
