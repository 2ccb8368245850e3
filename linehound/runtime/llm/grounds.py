"""Finds in the repository what a claim quotes, so that the judge need not take it on trust."""

import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from linehound.runtime.build.built import Build
from linehound.runtime.source.git import printable
from linehound.targets import Side
from linehound.verdicts import Claim, Quote

_MAX_FILE_BYTES = 1 << 20
_AROUND = 500


def text_files(build: Build) -> Iterator[tuple[str, str]]:
    """The path and text of each tracked file that is not binary, the product's first."""
    tree = build.sources()
    paths = sorted(tree.files, key=lambda path: (build.roles.of(path) != "product", path))
    for path, content in tree.read(paths, _MAX_FILE_BYTES):
        if b"\0" not in content:
            yield printable(path), content.decode(errors="replace")


def checked(claim: Claim, message: str, builds: Mapping[Side, Build]) -> Claim:
    """Adds the place of each quotation that the message or a file of either side holds."""
    quotes: list[Quote] = []
    for quote in claim.quotes:
        # A passage may be quoted line by line, and its last few words stand in many places.
        joined = quotes and _located(Quote(f"{quotes[-1].text} {quote.text}"), message, builds)
        if joined and joined.place:
            quotes[-1] = joined
        else:
            quotes.append(_located(quote, message, builds))
    return replace(claim, quotes=tuple(quotes))


def _located(quote: Quote, message: str, builds: Mapping[Side, Build]) -> Quote:
    if not (words := re.findall(r"\w+", quote.text)):
        return quote
    # A comment's marks and line ends may stand between the words.
    pattern = re.compile(r"\W++".join(words), re.IGNORECASE)
    if pattern.search(message):
        return Quote(quote.text, "the commit's message")
    for side, build in sorted(builds.items()):
        for path, text in text_files(build):
            if found := pattern.search(text):
                number = text.count("\n", 0, found.start()) + 1
                place = f"{path}:{number}" + ", in the parent only" * (side == "before")
                context = text[max(0, found.start() - _AROUND) : found.end() + _AROUND]
                return Quote(quote.text, place, context)
    return quote
