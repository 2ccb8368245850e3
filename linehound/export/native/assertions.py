"""Reads what a statement asserts or prints, and writes assertions as a file's other tests do."""

import itertools
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from tree_sitter import Node

from linehound.export.native import code
from linehound.export.native.code import STRINGS, callee, field, is_constant, text_of
from linehound.roles import words_in
from linehound.runtime.library.cases import ASSERTING
from linehound.runtime.source import syntax
from linehound.runtime.source.names import included_by
from linehound.runtime.source.syntax import parts_of

# "text" is a pointer to characters, and "string" an object.
Form = Literal["truth", "falsity", "number", "text", "string", "unless"]
Kind = Literal["truth", "signed", "unsigned", "real", "text", "string"]

_VERB = re.compile(rf"\w*assert|{ASSERTING}")
_EQUAL = {"eq", "equal", "equals", "streq"}
_COMPARING = {*_EQUAL, "ne", "neq", "strne", "gt", "ge", "lt", "le"}
_OF_NUMBERS = {"int", "long", "integer", "msg", "message"}
_OF_STRINGS = {"str", "string", "streq", "s"}
_FAILS = re.compile(
    r"\w*(fail|fatal|abort)\w*\s*\(.*|(exit\s*\(|return)\s*(-?[1-9]|EXIT_F).*|\W*\w*fail\w*\+*;",
    re.IGNORECASE | re.DOTALL,
)
_LEAVES = re.compile(r"exit\b|return\b")
_LENDERS = 20
_PRINTS = ("printf", "puts")
_ONLY_FOR_PRINTING = re.compile(r"\((long long|double|int)\)")
_OPERANDS = ("identifier", "call_expression", "field_expression", "subscript_expression")
# In a template they stand for what is checked, for the value that it must have, and for a message.
_SUBJECT, _VALUE, _MESSAGE = "\0", "\1", "\2"


class Observed(NamedTuple):
    """An expression whose value a test looks at."""

    node: Node
    is_truth: bool = False
    # The named constant with which it was compared.
    constant: str = ""


class Value(NamedTuple):
    kind: Kind
    # As C spells it.
    text: str


def observing(block: Node, is_program: bool) -> Iterator[tuple[Node, list[Observed]]]:
    """The statements that assert, and those of a program that print or give up."""

    def enters(node: Node) -> bool:
        return node.type != "lambda_expression" and _observed(node, is_program) is None

    for node in syntax.walk(block, enters):
        if (found := _observed(node, is_program)) is not None:
            yield node, found


def _observed(statement: Node, is_program: bool) -> list[Observed] | None:
    if last := _last_of_if(statement):
        gives_up = _FAILS.fullmatch(text_of(last)) or (is_program and _LEAVES.match(text_of(last)))
        return _in_condition(parts_of(field(statement, "condition"))[-1]) if gives_up else None
    if not (call := _call_of(statement)):
        return None
    arguments = parts_of(field(call, "arguments"))
    variable = [argument for argument in arguments if not is_constant(argument)]
    if is_program and callee(call) in _PRINTS:
        return list(map(_printed, variable))
    words = _words_after_verb(call)
    if words is None or not variable:
        return None
    if words & _COMPARING:
        return _compared(arguments[:2])
    if words <= {"true", "false", "msg", "message", "not", "null", "nonnull"}:
        return _in_condition(variable[0])
    return [Observed(variable[0])] if words == {"ok"} else None


def _last_of_if(statement: Node) -> Node | None:
    if statement.type != "if_statement" or field(statement, "alternative"):
        return None
    then = field(statement, "consequence")
    return (parts_of(then) or [then])[-1] if then and then.type == "compound_statement" else then


def _call_of(statement: Node) -> Node | None:
    node = next(iter(parts_of(statement)), None)
    while node and text_of(field(node, "operator")) == "<<":
        node = field(node, "left")
    return node if node and statement.type == "expression_statement" and callee(node) else None


def _words_after_verb(call: Node) -> set[str] | None:
    """The words after "assert" in its name, or None if the call is no assertion."""
    words, arguments = words_in(callee(call)), parts_of(field(call, "arguments"))
    for at, word in enumerate(words):
        if _VERB.fullmatch(word):
            return set(words[at + 1 :])
    # Any macro around a comparison is taken for an assertion.
    is_comparison = [text_of(field(each, "operator")) in ("==", "!=") for each in arguments]
    return set() if callee(call).isupper() and is_comparison == [True] else None


def _in_condition(node: Node) -> list[Observed]:
    operator, parts = text_of(field(node, "operator")), parts_of(node)
    if parts and (node.type == "parenthesized_expression" or operator == "!"):
        return _in_condition(parts[0])
    if operator in ("==", "!=", "<", ">", "<=", ">="):
        return _compared(parts)
    return _compared([node]) if callee(node) == "strcmp" else [Observed(node, True)]


def _compared(operands: list[Node]) -> list[Observed]:
    variable = [node for node in operands if not is_constant(node)]
    constant = "".join(text_of(node) for node in operands if is_constant(node))
    if len(variable) == 1 and callee(variable[0]) == "strcmp":
        return _compared(parts_of(field(variable[0], "arguments")))
    if constant in ("NULL", "nullptr", "true", "false"):
        return [Observed(node, True) for node in variable]
    return [
        Observed(node, False, constant * constant.replace(":", "").isidentifier())
        for node in variable
    ]


def _printed(node: Node) -> Observed:
    """Without what only serves to print it."""
    parts, text = parts_of(node), text_of(node)
    if node.type == "cast_expression" and _ONLY_FOR_PRINTING.match(text):
        return _printed(parts[-1])
    if node.type == "conditional_expression" and parts[-1].type in STRINGS:
        return Observed(parts[0], parts[1].type in STRINGS)
    if text.startswith("std::string(") and callee(node) == "c_str":
        return Observed(parts_of(field(syntax.calls_in(node)[1], "arguments"))[0])
    return Observed(node)


class Style:
    """The commonest way in which a file of tests writes each form of assertion."""

    def __init__(self, path: str, texts: Mapping[str, str]) -> None:
        """A file with no way to assert a truth borrows from those beside it."""
        self._is_cxx, self._templates = not path.endswith(".c"), _commonest(path, texts[path])
        kind = (posixpath.dirname(path), posixpath.splitext(path)[1])
        beside = (p for p in texts if (posixpath.dirname(p), posixpath.splitext(p)[1]) == kind)
        includes = {*included_by(texts[path])}
        sharing = (other for other in beside if includes >= {*included_by(texts[other])[:1]})
        for other in itertools.islice(sharing, _LENDERS):
            if not self._templates.keys() & {"truth", "unless"}:
                self._templates = _commonest(other, texts[other]) | self._templates

    def assertion(self, subject: Node, value: Value, message: str, is_equal: bool = True) -> str:
        """With `is_equal` false, it says that the subject does not have the value."""
        text = text_of(subject)
        operand = text if subject.type in _OPERANDS else f"({text})"
        has_suffix = value.kind == "unsigned" and self._is_cxx and value.text.isdigit()
        wanted = value.text + "u" * has_suffix
        forms: dict[Kind, Form] = {"signed": "number", "unsigned": "number"}
        forms |= {"text": "text", "string": "string"}
        if is_equal and (form := forms.get(value.kind)) and form in self._templates:
            return self._filled(form, text, wanted, message)
        if value.kind == "text":
            operand, wanted = f"strcmp({text}, {wanted})", "0"
        holds, fails = (text, f"!{operand}")
        if value.kind != "truth":
            holds, fails = f"{operand} == {wanted}", f"{operand} != {wanted}"
        elif wanted == "0" and "falsity" in self._templates:
            return self._filled("falsity", text, "", message)
        if not is_equal or (value.kind == "truth" and wanted == "0"):
            holds, fails = fails, holds
        if "truth" in self._templates:
            return self._filled("truth", holds, "", message)
        if "unless" in self._templates:
            return self._filled("unless", fails, "", message)
        if "number" in self._templates:
            return self._filled("number", fails, "false" if self._is_cxx else "0", message)
        return f"assert({holds});"

    def _filled(self, form: Form, subject: str, value: str, message: str) -> str:
        slots = {_SUBJECT: subject, _VALUE: value, _MESSAGE: f'"{message}"'}
        return self._templates[form].translate(str.maketrans(slots))


def _commonest(path: str, text: str) -> dict[Form, str]:
    seen = defaultdict[Form, Counter[str]](Counter)
    for statement, _ in observing(code.parsed(path, text), False):
        for form, template in _templates(statement):
            seen[form][template] += 1
    return {form: found.most_common(1)[0][0] for form, found in seen.items()}


def _templates(statement: Node) -> Iterator[tuple[Form, str]]:
    if last := _last_of_if(statement):
        failing = re.sub(r'(?:"(?:\\.|[^"\\])*"\s*)+', _MESSAGE, text_of(last))
        if not re.search(r"\(.*[a-z]", failing, re.DOTALL):
            yield "unless", f"if ({_SUBJECT}) {failing}"
        return
    if not (call := _call_of(statement)):
        return
    words, arguments = _words_after_verb(call) or set(), parts_of(field(call, "arguments"))
    slots = [_MESSAGE if node.type in STRINGS else _SUBJECT for node in arguments]
    forms: list[Form] = []
    if words & _EQUAL and sorted(map(is_constant, arguments[:2])) == [False, True]:
        at = int(is_constant(arguments[1]))
        slots[at], rest = _VALUE, words - _EQUAL
        if arguments[at].type not in STRINGS:
            is_number = arguments[at].type == "number_literal"
            forms += ["number"] if is_number and rest <= _OF_NUMBERS else []
        elif rest <= _OF_STRINGS:
            forms += ["text"] if words & _OF_STRINGS else []
            forms += [] if "streq" in words else ["string"]
    elif (sense := words - {"msg", "message"}) in (set(), {"true"}, {"false"}):
        forms.append("falsity" if "false" in sense else "truth")
    if slots.count(_SUBJECT) == 1:
        yield from ((form, f"{callee(call)}({', '.join(slots)});") for form in forms)
