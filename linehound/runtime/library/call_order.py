"""In which order a test makes its calls, as far as its text tells. Its input may choose."""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tree_sitter import Node

from linehound.runtime.source import syntax
from linehound.runtime.source.names import bare_name

_LOOPS = ("for_statement", "for_range_loop", "while_statement", "do_statement")
_BLOCKS = ("compound_statement", "else_clause", "case_statement")
_CALLEE = re.compile(r"(?:(.*)(?:\.|->))?(?:template )?(.*)", re.DOTALL)
_VARIABLE = re.compile(r"[\s(&*]*(\w+)[\s)]*")
_SETS = {"declaration": "declarator", "assignment_expression": "left"}
_TARGET = re.compile(r"[\s&*]*(\w+)\s*(?:$|[=({])")
_LEAVES = re.compile(r"(return|goto|throw|_?exit|abort)\b")
_UNSET = re.compile(r"\(\s*(?:!\s*(\w+)|(\w+)\s*==\s*\w+)\s*\)")
_HAS_EFFECTS = re.compile(r"\w\s*\(|\+\+|--")
# The steps of a test double with each helper that calls the next one twice.
_MAX_STEPS = 1000


class _Branch(NamedTuple):
    # Branches with equal keys are taken together.
    key: object
    # The function that does not go on after it, if any.
    leaves: str | None


class _Place(NamedTuple):
    # The test's own functions through which it is reached.
    functions: tuple[str, ...] = ("",)
    branches: frozenset[_Branch] = frozenset()
    loops: frozenset[int] = frozenset()


class Step(NamedTuple):
    """A call or, with no `function`, the making of a variable."""

    number: int
    function: str
    # The type of the object that it works on, and that object's variable. Either may be empty.
    kind: str
    variable: str
    place: _Place

    def surely_precedes(self, other: "Step") -> bool:
        return self.number < other.number and self.place.branches <= other.place.branches

    def may_precede(self, other: "Step") -> bool:
        own = self.place.branches - other.place.branches
        if any(branch.leaves in other.place.functions for branch in own):
            return False
        return self.number < other.number or bool(self.place.loops & other.place.loops)

    def is_apart_from(self, other: "Step") -> bool:
        """Whether they plainly work on two objects. A helper may have its own name for one."""
        is_alike = self.kind == other.kind and self.place.functions == other.place.functions
        return is_alike and len({self.variable, other.variable} - {""}) == 2


def steps_in(name: str, text: bytes, kinds: Mapping[str, str]) -> list[Step]:
    """`kinds` has the library's functions, each with the type of its object if it takes one."""
    found = itertools.islice(_unfolded(syntax.parse(name, text), kinds), _MAX_STEPS)
    return [
        Step(number, function, kinds.get(function, ""), variable, place)
        for number, (function, variable, place) in enumerate(found)
    ]


def _unfolded(root: Node, kinds: Mapping[str, str]) -> Iterator[tuple[str, str, _Place]]:
    """What the test's own functions do stands where they are called."""
    nodes = list(syntax.walk(root))
    called = {_callee(node)[1] for node in nodes if node.type == "call_expression"}
    defined = {_name_of(node): node for node in nodes if node.type == "function_definition"}
    helpers = {name: node for name, node in defined.items() if name in called - kinds.keys()}
    # A harness's initialiser runs first, wherever it stands.
    tops = sorted(root.children, key=lambda node: _name_of(node) != "LLVMFuzzerInitialize")
    stack = [(node, _Place(), False) for node in reversed(tops)]
    entries = 0
    while stack:
        node, place, is_done = stack.pop()
        if not is_done:
            if node.type != "function_definition" or _name_of(node) not in helpers:
                stack.append((node, place, True))
                stack += ((n, _inside(node, n, place), False) for n in reversed(node.children))
        elif node.type == "call_expression":
            owner, function = _callee(node)
            if function in kinds:
                yield function, _variable(node, owner) * bool(kinds[function]), place
            elif function in helpers and function not in place.functions and entries < _MAX_STEPS:
                entries += 1
                inner = place._replace(functions=(*place.functions, function))
                stack += ((n, inner, False) for n in reversed(helpers[function].children))
        elif field := _SETS.get(node.type):
            targets = map(syntax.text_of, node.children_by_field_name(field))
            yield from (("", made[1], place) for made in map(_TARGET.match, targets) if made)


def _inside(parent: Node, child: Node, place: _Place) -> _Place:
    if parent.type in _LOOPS:
        return place._replace(loops=place.loops | {parent.start_byte})
    key: object = child.start_byte
    if child.type != "case_statement":
        arms = [parent.child_by_field_name(name) for name in ("consequence", "alternative")]
        if child not in arms:
            return place
        condition = syntax.text_of(parent.child_by_field_name("condition"))
        unset = _UNSET.fullmatch(condition)
        # What sets its own flag is done on the first pass, and never again.
        if unset and re.search(rf"\b{unset[1] or unset[2]}\s*=[^=]", syntax.text_of(child)):
            return place._replace(loops=frozenset())
        key = key if _HAS_EFFECTS.search(condition) else (condition, arms.index(child))
    last = child
    while last.type in _BLOCKS and (parts := syntax.parts_of(last)):
        last = parts[-1]
    leaves = place.functions[-1] if _LEAVES.match(syntax.text_of(last)) else None
    return place._replace(branches=place.branches | {_Branch(key, leaves)})


def _callee(call: Node) -> tuple[str, str]:
    """The object whose method it is, if any, and its name."""
    found = _CALLEE.match(syntax.text_of(call.child_by_field_name("function")))
    assert found
    return found[1] or "", bare_name(found[2])


def _variable(call: Node, owner: str) -> str:
    arguments = call.child_by_field_name("arguments")
    first = next(iter(syntax.parts_of(arguments)), None) if arguments else None
    found = _VARIABLE.fullmatch(owner or syntax.text_of(first))
    return found[1] if found else ""


def _name_of(definition: Node) -> str:
    head = syntax.text_of(definition).partition("{")[0]
    return next(iter(re.findall(r"(\w+)\s*\(", head)), "")
