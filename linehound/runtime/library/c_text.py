"""The lines of C and C++ that written harnesses and written programs have in common."""

import re
from collections.abc import Iterable

from linehound.runtime.library.signatures import USUAL_HEADERS

ESCAPES = {"\n": r"\n", "\t": r"\t", "\r": r"\r", '"': r"\"", "\\": r"\\"}


def string_literal(content: bytes) -> str:
    def written(character: str) -> str:
        if character.isprintable() or character in ESCAPES:
            return ESCAPES.get(character, character)
        return "".join(f"\\{byte:03o}" for byte in character.encode(errors="surrogateescape"))

    text = "".join(map(written, content.decode(errors="surrogateescape")))
    # Two question marks begin a trigraph.
    return '"' + re.sub(r"(?<=\?)\?", r"\\?", text) + '"'


def includes(system: Iterable[str], macros: Iterable[str], own: Iterable[str]) -> list[str]:
    """The `macros` are defined before the project's `own` headers are read."""
    return [
        *(f"#include <{header}>" for header in (*USUAL_HEADERS, *system)),
        *(f"#define {macro}" for macro in macros),
        *(f'#include "{header}"' for header in dict.fromkeys(own)),
    ]


def block(head: str, lines: Iterable[str]) -> list[str]:
    return [f"{head} {{".lstrip(), *(f"    {line}" for line in lines), "}"]


def catching(lines: Iterable[str]) -> list[str]:
    """An exception is a library's answer to a bad input, so it is printed and is no failure."""
    handler = block(
        "} catch (const std::exception &error)", ['printf("threw %s\\n", error.what());']
    )
    return block("try", lines)[:-1] + handler
