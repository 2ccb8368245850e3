"""A case in place: one that is compiled inside a source of the project's tests, with its fixtures.

Such a test has the path of that source, and holds only the case. It includes nothing itself.
"""

import os
import re
from typing import NamedTuple

from tree_sitter import Node

from linehound.runtime.build.built import Build
from linehound.runtime.library.flags import flags_of
from linehound.runtime.source import syntax
from linehound.runtime.source.heads import heads_in
from linehound.runtime.source.names import included_by
from linehound.tests import Test

_FUNCTION = re.compile(rb"(?:static\s+)?(?:void\s+\w+\s*\((?:void)?|int\s+main\s*\([^)]*)\)\s*")
# The name of a test framework's assertion holds one of these.
ASSERTING = "assert|check|expect|require|verify"
_ASSERTS = re.compile(ASSERTING.encode(), re.IGNORECASE)
# An old assertion proves nothing of new values, so it only prints. Frameworks print line numbers
# too, and those must not depend on the side.
_BEFORE_A_CASE = rb"""
#undef assert
#define assert(...) ((void)__builtin_printf("line %d: %d\n", __LINE__, !!(__VA_ARGS__)))
#line 1
"""


class Case(NamedTuple):
    # Offsets of its head, of its body's opening brace, and behind the closing one.
    start: int
    body: int
    end: int
    # The text of its head, without spaces.
    head: bytes
    # Whether a macro declares it. Any other is a function that the source names elsewhere.
    is_macro: bool


def is_case(build: Build, test: Test) -> bool:
    return bool(test.source and _source_around(build, test.source, test.files[test.source]))


def cases_in(name: str, text: bytes) -> list[Case]:
    """Its `main` is a source's case only if that has no other."""
    root, found, mains = syntax.parse(name, text), list[Case](), list[Case]()
    for start, brace, function, is_macro, indent in heads_in(text):
        head, blocks = text[start:brace], syntax.nodes_at(root, brace)[-2:-1]
        if indent or not (is_macro or _FUNCTION.fullmatch(head)):
            continue
        is_inside_another = any(start < case.end for case in found[-1:])
        if is_inside_another or not (blocks and blocks[0].type == "compound_statement"):
            continue
        case = Case(start, brace, blocks[0].end_byte, b"".join(head.split()), is_macro)
        if not is_macro and function == b"main":
            mains.append(case)
        elif is_macro or not _is_helper(function, text, text[brace : case.end]):
            found.append(case)
    return found or mains


def _is_helper(function: bytes, text: bytes, body: bytes) -> bool:
    """A runner knows setUp by its name. A case is listed, or called once, and asserts something."""
    calls = len(re.findall(rb"\b%b\(\)\s*;" % function, text))
    return calls > 1 or not _ASSERTS.search(body) or function.lower() in (b"setup", b"teardown")


def passes_numbers(name: str, text: bytes) -> bool:
    """Whether the case has a number that it does not merely expect, compare or return."""
    parents = (
        n.parent for n in syntax.walk(syntax.parse(name, text)) if n.type == "number_literal"
    )
    return any(
        not _ASSERTS.search(_callee(parent))
        if parent.type == "argument_list"
        else not (parent.type == "return_statement" or b"==" in (parent.text or b""))
        for parent in filter(None, parents)
    )


def _callee(arguments: Node) -> bytes:
    return (arguments.prev_sibling and arguments.prev_sibling.text) or b""


def whole_source(build: Build, name: str, text: bytes) -> bytes:
    """A case is put into this side's source, whose other cases go. Any other text is unchanged."""
    if not (source := _source_around(build, name, text)):
        return text
    cases, own = cases_in(name, source), cases_in(name, text)
    namesakes = [case for case in cases if case.head in (each.head for each in own)]
    # Only a macro can tell the runner of a case that this side does not have.
    if not (places := namesakes or [c for c in cases if c.is_macro and own and own[0].is_macro]):
        return b'#error "Give the case the head of one in %b."\n' % name.encode()
    for case in reversed(cases):
        instead = _BEFORE_A_CASE + text + b"\n" if case == places[-1] else b""
        instead = instead or (b"" if case.is_macro else source[case.start : case.body] + b"{}")
        source = source[: case.start] + instead + source[case.end :]
    return source


def own_flags(build: Build, name: str, text: bytes) -> list[str]:
    """The folders and macros with which the project compiles the source around a case."""
    path = build.manifest.method.prefix + name
    commands = (c for c in build.manifest.commands if build.source_of(c) == path)
    command = next(commands, None) if _source_around(build, name, text) else None
    return flags_of(command) if command else []


def runner_of(build: Build, name: str, text: bytes) -> list[str]:
    """For the linker: the rest of the test program, of which it takes only what a case needs."""
    manifest, path = build.manifest, build.manifest.method.prefix + name
    own = {made for made, command in manifest.objects.items() if build.source_of(command) == path}
    links = (link for link in manifest.links if own.intersection(link.inputs))
    if not (_source_around(build, name, text) and (link := next(links, None))):
        return []
    inputs = (n for n in link.inputs if n not in own and n.endswith((".o", ".a")))
    kept = (n for n in inputs if os.path.exists(build.tree / (build.relative(n) or n)))
    return ["-Wl,--start-lib", *kept, "-Wl,--end-lib", *link.options]


def _source_around(build: Build, name: str, text: bytes) -> bytes:
    path = build.manifest.method.prefix + name
    is_bare = not included_by(text)
    return build.source_bytes(path) if is_bare and build.roles.is_test(path) else b""
