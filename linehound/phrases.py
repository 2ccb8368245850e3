"""Small forms of text that messages, prompts and reports share."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile

# This stands between the messages of several commits.
MESSAGE_BREAK = "\n\n---\n\n"
# No text is shortened to less, since the mark takes half of this.
_SHORTEST = 72


# A function that shows the user a line of progress.
Tell = Callable[[str], None]


class Doing(str):
    """A message that holds only until the next: "PHASE" or "PHASE: DETAIL". Empty at its end."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clipped(text: str, most: int) -> str:
    return text[:most] + "…" * (len(text) > most)


def shorten(whole: str | bytes, limit: int) -> str:
    """Keeps the beginning, and the end, where programs say why they stopped."""
    unit = "bytes" if isinstance(whole, bytes) else "characters"
    mark, limit = f"\n[… {{:,}} {unit} left out …]\n".format, max(limit, _SHORTEST)
    parts = [whole]
    if len(whole) > limit:
        kept = limit - len(mark(len(whole)).encode())
        tail = kept // 3
        parts = [whole[: kept - tail], mark(len(whole) - kept), whole[-tail:]]
    return "".join(p.decode(errors="replace") if isinstance(p, bytes) else p for p in parts)


def first_few(items: Sequence[str], most: int, mark: str = "…") -> list[str]:
    """The mark stands for those that are left out."""
    return [*items[:most], *[mark] * (len(items) > most)]


def shared_start(one: Iterable[object], other: Iterable[object]) -> int:
    """How many characters or words they have in common at their start."""
    pairs = zip(one, other, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def tallied(names: Iterable[str], separator: str = ", ") -> str:
    """As in "3 reached, 1 bug", with the commonest first."""
    return separator.join(f"{number} {name}" for name, number in Counter(names).most_common())


def failure_title(kind: str, functions: Sequence[str]) -> str:
    return f"{kind} in `{functions[0]}`" if functions else kind


def some_of(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def ticks_around(text: str, least: int) -> str:
    """More backticks in a row than the text has."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def fenced(text: str, language: str = "") -> str:
    """Quote untrusted text in a fence that it cannot close."""
    fence = ticks_around(text, 3)
    return f"{fence}{language}\n{text.removesuffix(chr(10))}\n{fence}"
