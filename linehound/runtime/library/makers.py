"""How a project's own code makes the objects that its functions work on."""

import re
from collections.abc import Iterable, Iterator

from linehound.runtime.library.signatures import Signature

_MAKES = re.compile(r"create|new|alloc|init|make", re.IGNORECASE)
_CONSTANT = rb'\s*(?:[A-Z][A-Z_0-9]*|nullptr|true|false|-?\d+|"[\w .+-]*")\s*'


def constant_calls(
    known: Iterable[Signature], code: bytes
) -> Iterator[tuple[Signature, list[str]]]:
    """Those that need no argument, or that the project calls with constants alone.

    Arguments are never guessed: a wrong one could make a sound library crash.
    """
    for maker in known:
        is_object = maker.result.pointers == 1 and not maker.result.is_buffer
        if maker.needs_object or not is_object or not _MAKES.search(maker.name):
            continue
        listed = b",".join([b"(%b)" % _CONSTANT] * len(maker.parameters))
        if not maker.parameters:
            yield maker, []
        elif call := re.search(rb"%b\s*\(%b\)" % (maker.name.encode(), listed), code):
            yield maker, [argument.strip().decode() for argument in call.groups()]
