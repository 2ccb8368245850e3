"""How a project's own code sets its library up, and makes the objects that functions work on."""

import re
from collections.abc import Iterable, Iterator

from linehound.roles import Roles
from linehound.runtime.library.signatures import Signature
from linehound.runtime.source.git import Tree, is_source

MAKES = re.compile(r"create|new|alloc|init|make", re.IGNORECASE)
_SETS_UP = re.compile(
    r"(?:^|_|(?=[A-Z]))(?i:init(?:iali[sz]e)?|set_?up|start_?up|prepare)(?![a-z])"
)
_CONSTANT = rb'\s*(?:[A-Z][A-Z_0-9]*|nullptr|true|false|-?\d+|"[\w .+-]*")\s*'
_MAX_FILES = 400


def project_code(tree: Tree, roles: Roles) -> bytes:
    """The project's sources as one text, in which tests and examples come first."""
    paths = sorted(filter(is_source, tree.files), key=roles.is_aside)
    return b"\n".join(content for _, content in tree.read(paths[::-1][:_MAX_FILES]))


def constant_calls(
    known: Iterable[Signature], code: bytes
) -> Iterator[tuple[Signature, list[str]]]:
    """The makers that need no argument, or that the project calls with constants alone.

    Arguments are never guessed: a wrong one could make a sound library crash.
    """
    for maker in known:
        is_object = maker.result.pointers == 1 and not maker.result.is_buffer
        if maker.needs_object or not is_object or not MAKES.search(maker.name):
            continue
        if (arguments := _arguments(maker, code) if maker.parameters else []) is not None:
            yield maker, arguments


def set_up_calls(known: Iterable[Signature], code: bytes) -> Iterator[tuple[Signature, list[str]]]:
    """The calls by which the project prepares the library as a whole."""
    for each in known:
        is_plain = not (each.needs_object or each.result.pointers or each.result.kind == "Record")
        sets_up = _SETS_UP.search(each.name) and all(p.type.is_scalar for p in each.parameters)
        if is_plain and sets_up and (arguments := _arguments(each, code)) is not None:
            yield each, arguments


def _arguments(function: Signature, code: bytes) -> list[str] | None:
    listed = b",".join([b"(%b)" % _CONSTANT] * len(function.parameters))
    # A pattern that begins with plain text is found many times faster than one with \b.
    name = re.escape(function.name.encode())
    call = re.search(rb"%b(?<!\w%b)\s*\(%b\)" % (name, name, listed), code)
    return [argument.strip().decode() for argument in call.groups()] if call else None
