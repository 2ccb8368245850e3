"""A diff for a prompt: the product before its tests, and of a large one what tells most."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from linehound.phrases import shorten
from linehound.runtime.source.diff import rows
from linehound.targets import FileChange, Line, Side, Subject

# Of a diff that is too large: the most that one hunk gets, and what is kept to name the others.
_HUNK_SHARE, _LIST_SHARE = 0.3, 0.1


class _Hunk(NamedTuple):
    is_aside: bool
    path: str
    line: int
    text: str
    # A reviewer would read a hunk of lower rank sooner.
    rank: tuple[float, ...]


def diff_within(
    subject: Subject, characters: int | None = None, ran: Collection[tuple[Side, Line]] = ()
) -> str:
    """The hunks that a test `ran` are the last to be left out."""
    code, lines_run = set(subject.executable_targets()), set(ran)
    hunks = [h for change in subject.changes for h in _hunks(subject, change, code, lines_run)]
    whole = _listed(hunks)
    if characters is None or len(whole) <= characters:
        return whole
    room = int(characters * (1 - _LIST_SHARE))
    kept, left_out = [], dict[str, list[str]]()
    for hunk in sorted(hunks, key=lambda hunk: hunk.rank):
        most = room if len(hunks) == 1 else int(characters * _HUNK_SHARE)
        short = hunk._replace(text=shorten(hunk.text, most - len(f"--- {hunk.path}\n")))
        if (size := len(_listed([short]))) <= room:
            kept.append(short)
            room -= size
        else:
            left_out.setdefault(hunk.path, []).append(str(hunk.line))
    shown = _listed(kept)
    places = " ".join(f"{path}:{','.join(lines)}" for path, lines in left_out.items())
    return shown + shorten(f"[hunks left out, at {places}]", characters - len(shown)) * bool(places)


def hunks_of(patch: str) -> Iterator[tuple[int, str]]:
    """Each hunk comes with the number of its first line after the commit."""
    for text in filter(None, re.split(r"^(?=@@ )", patch, flags=re.MULTILINE)):
        yield next((row.new for row in rows(text)), 0), text


def _listed(hunks: list[_Hunk]) -> str:
    files: dict[str, list[str]] = {}
    for hunk in sorted(hunks):
        files.setdefault(hunk.path, []).append(hunk.text)
    return "".join(f"--- {path}\n{''.join(texts)}" for path, texts in files.items())


def _hunks(
    subject: Subject, change: FileChange, code: set[tuple[Side, Line]], ran: set[tuple[Side, Line]]
) -> Iterator[_Hunk]:
    path = change.name
    is_aside = subject.is_aside(path)
    for start, text in hunks_of(change.patch):
        found = list(rows(text))
        old, new = ([row for row in found if row.sign == sign] for sign in "-+")
        lines = {("before", Line(change.old_path or "", row.old)) for row in old}
        lines |= {("after", Line(path, row.new)) for row in new}
        is_layout = len({"".join("".join(r.text for r in own).split()) for own in (old, new)}) == 1
        # A file that is new or gone breaks nothing by itself.
        is_dull = is_layout or not (change.old_path and change.new_path)
        density = len(lines) / len(text)
        rank = is_aside, ran.isdisjoint(lines), is_dull, code.isdisjoint(lines), -density
        yield _Hunk(is_aside, path, start, text, rank)
