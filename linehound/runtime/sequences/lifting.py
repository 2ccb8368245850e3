"""Lifts the public calls out of the project's tests and examples, a function's body at a time.

A loop counts once, the tests' own helpers are followed, and what cannot be followed is left open,
to be chosen later. On the way, each function learns what its callers pass.
"""

import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from tree_sitter import Node

from linehound.runtime.build.built import Build
from linehound.runtime.fuzz.words import string_literals
from linehound.runtime.sandbox import deadline
from linehound.runtime.sequences.functions import MAX_TEXT, NULL, Call, Calls, Function, Slot, Value
from linehound.runtime.sequences.vocabulary import opens
from linehound.runtime.source import syntax
from linehound.runtime.source.names import bare_name

_MAX_FILES, _MAX_BYTES, _MAX_VALUES = 400, 1 << 20, 200
# How deep and how often one case enters helpers, and how many steps a helper may have.
_MAX_DEPTH, _MAX_ENTRIES, _MAX_HELPER_STEPS = 2, 200, 80
_WRAPPERS = ("parenthesized_expression", "cast_expression", "pointer_expression")
_BINDINGS = {"init_declarator": ("declarator", "value"), "assignment_expression": ("left", "right")}
_STEPS = ("call_expression", "subscript_expression", "declaration", "return_statement", *_BINDINGS)
_TYPES = {"number": (int, str), "real": (int, float), "text": (bytes,)}


class _Made(NamedTuple):
    label: int


_Known = Value | _Made | None


class _Body:
    """That of a function, or of a case that a macro declares."""

    def __init__(self, path: str, node: Node) -> None:
        self.path, self._node, self.words = path, node, _words(node.text or b"")
        declarator = node.parent and node.parent.child_by_field_name("declarator")
        inside = syntax.walk(declarator) if declarator else ()
        head = next((each for each in inside if each.type == "function_declarator"), None)
        self.name = bare_name(syntax.text_of(head and head.child_by_field_name("declarator")))
        declared = syntax.parts_of(head and head.child_by_field_name("parameters"))
        self.parameters = list(map(_variable, declared))

    @functools.cached_property
    def steps(self) -> list[Node]:
        """An argument is evaluated before the call that it is in."""
        steps = (node for node in syntax.walk(self._node) if node.type in _STEPS)
        return sorted(steps, key=lambda node: (node.end_byte, -node.start_byte))


def lifted_cases(before: Build, build: Build, functions: Sequence[Function]) -> list[Calls]:
    """The cases are those of `build`. A constant counts only if the headers of both have it."""
    named: dict[str, list[Function]] = defaultdict(list)
    for each in functions:
        named[each.name].append(each)
    words_of = functools.cache(
        lambda path: _words(build.source_bytes(path)) & _words(before.source_bytes(path))
    )
    bodies = list(_bodies(build, named, {each.name for each in functions if each.leads_to_change}))
    # Several files may each have a helper of one name.
    helpers: dict[str, dict[str, _Body]] = {}
    for _ in range(_MAX_DEPTH):
        calling = {*named, *helpers}
        for body in (each for each in bodies if any(each.parameters) and each.words & calling):
            if body.name not in named and len(body.steps) <= _MAX_HELPER_STEPS:
                helpers.setdefault(body.name, {})[body.path] = body
    cases, calling = [], {*named, *helpers}
    for body in (each for each in bodies if each.words & calling):
        deadline.check()
        cases.append(_Case(named, helpers, words_of).lift(body))
    for namesakes in named.values():
        _share_texts(namesakes)
    return list(filter(None, cases))


def _bodies(build: Build, named: Collection[str], leading: set[str]) -> Iterator[_Body]:
    tree, room = build.sources(), _MAX_BYTES
    paths = build.roles.sources_aside(tree.files)
    files = [(path, text, _words(text)) for path, text in tree.read(paths[:_MAX_FILES])]
    for path, text, words in sorted(files, key=lambda file: -len(file[2] & leading)):
        if words.isdisjoint(named) or len(text) > room:
            continue
        room -= len(text)
        outermost = syntax.walk(syntax.parse(path, text), lambda n: n.type != "compound_statement")
        yield from (_Body(path, node) for node in outermost if node.type == "compound_statement")


def _share_texts(namesakes: Sequence[Function]) -> None:
    """Without the types of variables, a call is often credited to the wrong overload or class."""
    slots = [next((s for s in each.slots if s.role == "text"), None) for each in namesakes]
    texts = dict.fromkeys(v for slot in slots if slot for v in slot.values if v != NULL)
    for slot in filter(None, slots):
        slot.values = [*texts, *slot.constants]


def _words(text: bytes) -> set[str]:
    return set(re.findall(r"\w+", text.decode(errors="replace")))


class _Case:
    def __init__(
        self,
        named: Mapping[str, list[Function]],
        helpers: Mapping[str, Mapping[str, _Body]],
        words_of: Callable[[str], set[str]],
    ) -> None:
        self._named, self._helpers, self._words_of = named, helpers, words_of
        self._entries = 0
        self._calls: list[Call] = []
        self._variables: dict[str, _Known] = {}
        # What each call has given, by the id of its node.
        self._results: dict[int, _Known] = {}
        self._opened: set[int] = set()

    def lift(self, body: _Body) -> Calls:
        self._follow(body, 0)
        return tuple(self._calls)

    def _follow(self, body: _Body, depth: int) -> _Known:
        """Notes its calls, and gives what it returns."""
        returned = None
        for node in body.steps:
            if node.type == "declaration":
                self._construct(node)
            elif node.type == "return_statement":
                returned = self._value(next(iter(syntax.parts_of(node)), None)) or returned
            elif node.type in _BINDINGS:
                target, value = map(node.child_by_field_name, _BINDINGS[node.type])
                # A pointer that moves on through a text, as by +=, still stands for that text.
                is_set = any(child.type == "=" for child in node.children)
                if is_set and target and not target.type.startswith(("subscript", "field")):
                    self._variables[_variable(target)] = self._value(value)
            elif node.type == "subscript_expression":
                operands = [node.children[0], *syntax.parts_of(node.children[-1])]
                self._results[node.id] = self._call("operator[]", operands, True)
            else:
                called, operands = node.children[0], syntax.parts_of(node.children[-1])
                owner = called.child_by_field_name("argument")
                name = bare_name(syntax.text_of(called.child_by_field_name("field") or called))
                if (own := self._helpers.get(name)) and not owner:
                    helper = own.get(body.path) or next(iter(own.values()))
                    self._results[node.id] = self._enter(helper, operands, depth + 1)
                else:
                    operands[:0] = filter(None, [owner])
                    self._results[node.id] = self._call(name, operands, bool(owner))
        return returned

    def _enter(self, helper: _Body, operands: list[Node], depth: int) -> _Known:
        if depth > _MAX_DEPTH or self._entries >= _MAX_ENTRIES:
            return None
        self._entries += 1
        outer = self._variables
        self._variables = dict(zip(helper.parameters, map(self._value, operands), strict=False))
        returned = self._follow(helper, depth)
        self._variables = outer
        return returned

    def _construct(self, declaration: Node) -> None:
        name = bare_name(syntax.text_of(declaration.child_by_field_name("type")))
        for node in declaration.children_by_field_name("declarator"):
            value = node.child_by_field_name("value")
            is_local = (node.child_by_field_name("declarator") or node).type == "identifier"
            if name in self._named and is_local and not isinstance(self._value(value), _Made):
                operands = [value] if value else []
                if value and value.type.endswith("_list"):
                    operands = syntax.parts_of(value)
                self._variables[_variable(node)] = self._call(name, operands, False)

    def _call(self, name: str, operands: list[Node], has_owner: bool) -> _Made | None:
        if name not in self._named:
            return None
        # A variable that starts as null has mostly been set since, so only the word counts.
        values = [NULL if each.type == "null" else self._value(each) for each in operands]

        def misfits(function: Function) -> tuple[int, int]:
            pairs = zip(function.slots, values, strict=False)
            wrong = sum(value is not None and not self._fits(slot, value) for slot, value in pairs)
            return wrong, abs(len(function.slots) - len(values))

        fitting = (each for each in self._named[name] if has_owner == each.signature.is_method)
        if not (function := min(fitting, key=misfits, default=None)):
            return None
        made = _Made(len(self._calls))
        values += [None] * len(function.slots)
        arguments = (self._shown(function, *p) for p in zip(function.slots, values, strict=False))
        self._calls.append(call := Call(function, tuple(arguments), made.label))
        for slot, operand in zip(function.slots, operands, strict=False):
            if slot.role == "made":
                self._variables[_variable(operand)] = made
        if function.objects and isinstance(first := call.arguments[function.objects[0]], int):
            if opens(function):
                self._opened.add(first)
            elif first not in self._opened:
                function.openers = []
        return made if function.making not in ("", "out", "initialised", "text") else None

    def _fits(self, slot: Slot, value: _Known) -> bool:
        if isinstance(value, _Made):
            return slot.role == "object" and self._calls[value.label].function.made == slot.type
        if value == NULL:
            return slot.role == "text" and slot.is_pointer
        return isinstance(value, _TYPES.get(slot.role, ()))

    def _shown(self, function: Function, slot: Slot, value: _Known) -> Value | None:
        """The value as an argument, if it fits. The slot remembers that a caller passes it."""
        if value is None or not self._fits(slot, value):
            return None
        if isinstance(value, _Made):
            slot.makers.add(self._calls[value.label].function)
            return value.label
        if isinstance(value, str) and value != NULL:
            if own := [each for each in slot.constants if bare_name(each) == value]:
                return own[0]
            if not (value.isupper() and value in self._words_of(function.signature.path)):
                return None
            slot.is_closed |= not value.endswith(("_MIN", "_MAX"))
        if value not in slot.values:
            if len(slot.values) >= _MAX_VALUES:
                return value if isinstance(value, bytes) else None
            slot.values.append(value)
        return value

    def _value(self, node: Node | None) -> _Known:
        while node and node.type in _WRAPPERS and node.named_children:
            node = node.named_children[-1]
        if not node:
            return None
        text = syntax.text_of(node)
        if node.type.endswith("identifier"):
            return self._variables.get(text, bare_name(text))
        if node.type in ("true", "false"):
            return int(node.type == "true")
        if node.type.endswith(("string_literal", "concatenated_string")):
            return next((s for s in string_literals(text) if len(s) <= MAX_TEXT), None)
        if node.type == "number_literal":
            with contextlib.suppress(ValueError):
                return whole if abs(whole := int(text.rstrip("uUlL"), 0)) < 1 << 63 else None
            with contextlib.suppress(ValueError):
                return real if abs(real := float(text.rstrip("fFlL"))) < float("inf") else None
        return self._results.get(node.id)


def _variable(node: Node) -> str:
    return syntax.text_of(syntax.first_name(node))
