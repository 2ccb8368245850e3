"""The project's example programs as tests, also with a switch of a call turned the other way.

They set up the library's objects as its authors mean them to be, which no declaration tells.
"""

import itertools
import posixpath
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from linehound.runtime.discover.own_harnesses import leading_to_change
from linehound.runtime.library.signatures import Parameter, Signature
from linehound.runtime.source import syntax
from linehound.runtime.source.git import Tree
from linehound.targets import Subject
from linehound.tests import INPUT, Command, Test, has_main, is_harness

_MAX_BYTES, _MAX_SWITCHES = 16 << 10, 2
_OPPOSITES = {"0": "1", "1": "0", "false": "true", "true": "false"}
_OPERAND = re.compile(rb"\bargv\s*\[\s*(\d)\s*]")
# Another value for one of these would break the caller's side of the contract.
_NO_SWITCH = re.compile(
    r"len|size|count|num|stride|width|height|ind?e?x|offset|reserved|free|own|copy|static|^.?.?$",
    re.IGNORECASE,
)


def reading_a_file(tree: Tree, top: str, subject: Subject) -> Iterator[tuple[str, Test]]:
    """The examples that lead to the change and take an input, or an input and an output."""
    for path, test in leading_to_change(tree, top, subject, _is_example):
        operands = (INPUT, "out")[: _operands(test.files[test.command.program])]
        command = Command(test.command.program, operands)
        yield path, replace(test, command=command, is_generated=True)


def switched(test: Test, leading: Sequence[Signature]) -> Iterator[Test]:
    """Each has one switch turned, in a call of a function that leads to the change."""
    name = test.command.program
    root = syntax.parse(name, test.files[name])
    calls = syntax.calls_in(root)
    switches = (
        (parameter, argument)
        for signature in leading
        for call in calls
        if syntax.text_of(call.children[0]) == signature.name
        for parameter, argument in zip(
            signature.parameters, syntax.parts_of(call.children[-1]), strict=False
        )
        if _is_switch(parameter) and syntax.text_of(argument) in _OPPOSITES
    )
    code, (stem, suffix) = test.files[name], posixpath.splitext(name)
    others = {path: content for path, content in test.files.items() if path != name}
    for parameter, argument in itertools.islice(switches, _MAX_SWITCHES):
        opposite, own = _OPPOSITES[syntax.text_of(argument)], f"{stem}_{parameter.name}{suffix}"
        turned = code[: argument.start_byte] + opposite.encode() + code[argument.end_byte :]
        yield Test(replace(test.command, program=own), {own: turned, **others}, is_generated=True)


def _is_example(text: bytes) -> bool:
    is_program = len(text) <= _MAX_BYTES and has_main(text) and not is_harness(text)
    return is_program and _operands(text) in (1, 2)


def _operands(text: bytes) -> int:
    return max(map(int, _OPERAND.findall(text)), default=0)


def _is_switch(parameter: Parameter) -> bool:
    return parameter.type.is_integer and not _NO_SWITCH.search(parameter.name)
