"""The project's example programs as tests, also with other numbers in their calls.

They set up the library's objects as its authors mean them to be, which no declaration tells.
"""

import codecs
import itertools
import re
from collections.abc import Iterator, Mapping
from posixpath import splitext
from typing import NamedTuple

from msgspec.structs import replace
from tree_sitter import Node

from linehound.roles import words_in
from linehound.runtime.discover.own_harnesses import leading_to_change
from linehound.runtime.library.arguments import is_length
from linehound.runtime.library.conditions import OWN_DOUBT, sentences_in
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
# A number or a constant's name, but not the 2 of "2-byte".
_CONSTANT = re.compile(r"(?<![\w.])(?:-?\d{1,9}(?!\.\d|-[a-z])|[A-Z][A-Z\d]*_[A-Z\d_]+)\b")
# Such a sentence may name values that are not allowed, or that are results.
_EXCLUDES = re.compile(
    r"\b(not|never|than|below|above|under|over)\b|\b(non|invalid|error|fail|return)|n't", re.I
)
# These are large enough for a step or an offset, and the example's blocks grow to allow for them.
_SIGNED = {"negative": "-4096", "positive": "4096"}
_MORE_ROOM = "#include <stdlib.h>\n#define malloc(size) calloc(1, (size) + 4096 * 4096)\n"
_ALLOCATES = re.compile(rb"\bmalloc\s*\(")

# The functions that lead to the change, the closest first, each with its declaration's text.
Leading = Mapping[Signature, str]


def reading_a_file(tree: Tree, top: str, subject: Subject) -> Iterator[tuple[str, Test]]:
    """The examples that lead to the change and take an input, or an input and an output."""
    for path, test in leading_to_change(tree, top, subject, _is_example):
        operands = (INPUT, "out")[: _operands(test.files[test.command.program])]
        command = Command(test.command.program, operands)
        yield path, replace(test, command=command, is_generated=True)


def switched(test: Test, leading: Leading) -> Iterator[Test]:
    """Each has one switch turned, in a call of a function that leads to the change."""
    turned = (
        passed.replaced(test, _OPPOSITES[passed.text], passed.parameter.name)
        for passed in _numbers_passed(test, leading)
        if not _NO_SWITCH.search(passed.parameter.name) and passed.text in _OPPOSITES
    )
    return itertools.islice(turned, _MAX_SWITCHES)


def with_other_numbers(test: Test, leading: Leading) -> Iterator[Test]:
    """Each passes one other value, which the parameter's type or the function's comment names.

    No caller of the project vouches for that value, so a failure is only suspicious.
    """
    has_blocks = _ALLOCATES.search(test.files[test.command.program])
    for passed in _numbers_passed(test, leading):
        function, name = passed.function, passed.parameter.name
        has_buffer = any(parameter.type.is_buffer for parameter in function.parameters)
        if not _CONSTANT.fullmatch(passed.text) or (has_buffer and is_length(passed.parameter)):
            continue
        for number, value in enumerate(_values_named(passed.parameter, leading[function]), 1):
            needs_room = has_buffer and value in _SIGNED.values()
            if value != passed.text and (has_blocks or not needs_room):
                doubt = f"the test passes {value} to {function.name}, where your example does not"
                above = f"{OWN_DOUBT.format(doubt)}\n{_MORE_ROOM * needs_room}"
                yield passed.replaced(test, value, f"{name}_{number}", above)


class _Passed(NamedTuple):
    function: Signature
    parameter: Parameter
    argument: Node

    @property
    def text(self) -> str:
        return syntax.text_of(self.argument)

    def replaced(self, test: Test, value: str, mark: str, above: str = "") -> Test:
        """The example with `value` in this place, under a name that has the `mark`."""
        files, (start, end) = dict(test.files), self.argument.byte_range
        code, (stem, suffix) = files.pop(test.command.program), splitext(test.command.program)
        name, code = f"{stem}_{mark}{suffix}", code[:start] + value.encode() + code[end:]
        files = {name: above.encode() + code.removeprefix(codecs.BOM_UTF8), **files}
        return Test(replace(test.command, program=name), files, is_generated=True)


def _numbers_passed(test: Test, leading: Leading) -> Iterator[_Passed]:
    calls = syntax.calls_in(syntax.parse(test.command.program, test.files[test.command.program]))
    for function, call in itertools.product(leading, calls):
        if syntax.text_of(call.children[0]) == function.name:
            pairs = zip(function.parameters, syntax.parts_of(call.children[-1]), strict=False)
            yield from (_Passed(function, *pair) for pair in pairs if pair[0].type.is_integer)


def _values_named(parameter: Parameter, declaration: str) -> list[str]:
    """A sentence may call a parameter by the last word of its name."""
    names = {parameter.name.lower(), *words_in(parameter.name)[-1:]}
    said = " ".join(
        sentence
        for sentence in sentences_in(declaration)
        if names.intersection(re.findall(r"\w+", sentence.lower()))
        and not _EXCLUDES.search(sentence)
    )
    signed = (value for word, value in _SIGNED.items() if word in said.lower())
    return list(dict.fromkeys((*signed, *_CONSTANT.findall(said), *parameter.enumerators)))


def _is_example(text: bytes) -> bool:
    is_program = len(text) <= _MAX_BYTES and has_main(text) and not is_harness(text)
    return is_program and _operands(text) in (1, 2)


def _operands(text: bytes) -> int:
    return max(map(int, _OPERAND.findall(text)), default=0)
