"""Turns diffs and tests into text for a prompt, and cuts such texts to the room that there is."""

import re
from collections.abc import Sequence

from linehound.phrases import shorten
from linehound.targets import FileChange
from linehound.tests import INPUT, Test
from linehound.verdicts import Execution

_PARTINGS = 6
REASON_CHARACTERS = 400
# For all the texts of a call outside a search.
QUOTED_CHARACTERS = 60_000


def diff_text(changes: Sequence[FileChange]) -> str:
    return "".join(f"--- {change.name}\n{change.patch}" for change in changes)


def is_legible(text: str) -> bool:
    """Whether a model would see all that decoded bytes hold."""
    return "\ufffd" not in text and re.sub(r"[\t\n]", "", text).isprintable()


def input_text(content: bytes) -> str:
    text = content.decode(errors="replace")
    return text if is_legible(text) else f"{len(content)} bytes: {content!r}"


def test_text(test: Test) -> str:
    if test.is_input:
        return input_text(test.files[INPUT])
    files = (f"--- {name}\n{input_text(content)}" for name, content in test.files.items())
    return "\n".join([*(f"$ {step}" for step in test.steps), *files])


def partings_text(after: Execution) -> str:
    shown = after.partings[:_PARTINGS]
    return "\n".join(
        row for each in shown for row in (f"{each.where}, {each.at}", *each.diff_lines)
    )


def sentence(reason: str, characters: int = REASON_CHARACTERS) -> str:
    """A model's reason, as one line for a report."""
    line = "".join(filter(str.isprintable, " ".join(reason.split())))
    return line[:characters] or "No reason was given."


def fit(texts: Sequence[str], characters: int) -> list[str]:
    """Cut the longest texts, and only those, until all of them fit together."""
    share = characters
    for done, length in enumerate(sorted(map(len, texts))):
        share = characters // (len(texts) - done)
        if length > share:
            break
        characters -= length
    return [shorten(text, share) for text in texts]


def fit_lists(lists: Sequence[Sequence[str]], characters: int) -> list[str]:
    """Fits texts that are made of pieces. A piece that has no room is left out whole."""
    fitted = []
    wholes = fit(["\n\n".join(pieces) for pieces in lists], characters)
    for pieces, share in zip(lists, map(len, wholes), strict=True):
        text = shorten("".join(pieces[:1]), share)
        for piece in pieces[1:]:
            text = longer if len(longer := f"{text}\n\n{piece}") <= share else text
        fitted.append(text)
    return fitted
