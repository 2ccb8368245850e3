"""Makes text from commits, programs and models safe and short enough to show."""

import re
import shlex
from collections.abc import Iterable

from linehound.phrases import count, shorten

# Controls, invisible and direction-changing characters, and what XML cannot hold.
_UNSHOWABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b-\u200f\u2028-\u202e\u2060-\u2069"
    r"\ud800-\udfff\ufeff\ufffe\uffff]"
)
_BINARY = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f]")
_HEX_ROW = 16


def visible(text: str) -> str:
    """Spell out the characters that could steer a terminal or hide their neighbours."""
    return _UNSHOWABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return visible(text).replace("\n", "\\n").replace("\t", "\\t")


def as_text(content: bytes) -> str | None:
    """Returns None if the bytes are not text."""
    try:
        text = content.decode()
    except UnicodeDecodeError:
        return None
    return None if _BINARY.search(text) else text


def preview(content: bytes, limit: int) -> str:
    """About `limit` characters of an input: as it is, or as a hex dump."""
    if (text := as_text(content)) is not None:
        return shorten(text, limit)
    shown = content[: max(1, limit // 80) * _HEX_ROW]
    rows = []
    for offset in range(0, len(shown), _HEX_ROW):
        row = shown[offset : offset + _HEX_ROW]
        letters = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row)
        rows.append(f"{offset:06x}  {row.hex(' '):<47}  {letters}")
    if len(content) > len(shown):
        rows.append(f"[… {count(len(content) - len(shown), 'more byte')}]")
    return "\n".join(rows)


def shell_line(words: Iterable[str]) -> str:
    """A command on one line, whatever its words hold."""
    return " ".join(map(_shell_word, words))


def _shell_word(word: str) -> str:
    if one_line(word) == word:
        return shlex.quote(word)
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b"'\\" else f"\\{byte:03o}"
        for byte in word.encode(errors="surrogateescape")
    )
    return f"$'{''.join(escaped)}'"


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def price(cost: float | None) -> str:
    return "cost unknown" if cost is None else dollars(cost)
