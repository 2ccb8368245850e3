"""What the shape of the code tells about which of its lines run together."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice, pairwise, takewhile

from tree_sitter import Node

from linehound.runtime.source import syntax
from linehound.runtime.source.macros import Macro
from linehound.runtime.source.syntax import Token, first_line
from linehound.runtime.source.text import Source
from linehound.targets import Excerpt

HasCode = Callable[[int], bool]
MacrosNamed = Callable[[str], list[Macro]]

# How far a line may lie from the one that stands for it.
MAX_DISTANCE = 100
_MAX_TOKENS = 3000
_MAX_EXPANSIONS = 16

_HEAD_OF_MACRO = re.compile(r"\s*#\s*define\s+\w+(\([^)\n]*\))?")
JUMPS = frozenset(
    f"{word}_statement" for word in ("return", "break", "continue", "goto", "throw", "co_return")
)
_ALWAYS_CODE = JUMPS | {
    "for_range_loop",
    *(f"{word}_statement" for word in ("expression", "if", "for", "while", "switch")),
}
_LABELS = ("case_statement", "labeled_statement")
# Nodes that evaluate all their parts, and those that are sure to evaluate only some.
_EVALUATES_ALL = frozenset(
    """
    argument_list call_expression parenthesized_expression assignment_expression cast_expression
    unary_expression pointer_expression update_expression field_expression subscript_expression
    subscript_argument_list comma_expression compound_literal_expression new_expression
    concatenated_string initializer_list initializer_pair field_designator init_declarator
    pointer_declarator declaration qualified_identifier template_function type_descriptor
    condition_clause expression_statement return_statement throw_statement field_initializer
    co_await_expression co_yield_statement co_return_statement
    """.split()  # noqa: SIM905
)
_EVALUATES = {
    "if_statement": ("condition",),
    "while_statement": ("condition",),
    "switch_statement": ("condition",),
    "conditional_expression": ("condition",),
    "for_statement": ("initializer", "condition"),
    "do_statement": ("body",),
    "try_statement": ("body",),
    "binary_expression": ("left",),
}


def lines_on_the_way(source: Source, goal: int) -> set[int]:
    """Where the statements begin that every run to a line passes, jumps aside."""
    way = {goal}
    token = source.first_token(goal)
    for parent, child in pairwise(source.nodes_at(token.offset) if token else []):
        if parent.type not in ("compound_statement", "else_clause"):
            way.add(first_line(parent))
        if parent.type in _EVALUATES or parent.type == "for_range_loop":
            continue
        for earlier in takewhile(child.__ne__, parent.children):
            way.update(
                first_line(node)
                for node in syntax.walk(earlier, _is_see_through)
                if node.is_named and node.type not in ("comment", "case_statement")
            )
    return way


class Ways:
    """Finds the lines on the way to others in one function's text, which is parsed only once."""

    def __init__(self, excerpt: Excerpt) -> None:
        self._above = excerpt.function.first_line - 1
        self._source = Source(excerpt.function.path, excerpt.source.split("\n"))

    def to(self, goal: int) -> set[int]:
        way = lines_on_the_way(self._source, goal - self._above)
        return {self._above + number for number in way}


def way_through(excerpt: Excerpt) -> set[int]:
    """The lines on the way to the excerpt's first mark."""
    return Ways(excerpt).to(min(excerpt.marked, default=excerpt.function.first_line))


def _is_see_through(node: Node) -> bool:
    return node.type == "labeled_statement" or node.type.startswith("preproc_")


def line_after_label(source: Source, number: int, has_code: HasCode) -> int | None:
    """If the line holds a label or begins a handler, the first line with code that it leads to."""
    found = list(islice(source.tokens_on(number), 2))
    if not (token := next((token for token in found if token.text != "}"), None)):
        return None
    parents = source.nodes_at(token.offset)[-2:-1]
    is_case = token.text in ("case", "default")
    if not parents or not (is_case or parents[0].type in ("labeled_statement", "catch_clause")):
        return None
    opening = "{" if token.text == "catch" else ":"
    rest = (t for t in islice(source.tokens_from(number), _MAX_TOKENS) if t.offset > token.offset)
    if not any(t.text == opening for t in rest):
        return None
    depth = conditions = 0
    for following in rest:
        depth += (following.text == "{") - (following.text == "}")
        directive = "".join(following.text.split())
        # The label itself may have been left out by the preprocessor.
        if directive.startswith(("#el", "#endif")) and not conditions:
            return None
        conditions += directive.startswith("#if") - directive.startswith("#endif")
        # Beyond this, code is also reached by ways that do not pass the label.
        if depth < 0 or following.kind == "statement_identifier":
            return None
        if following.text in ("case", "default") and not is_case:
            return None
        if following.line > number and has_code(following.line):
            return following.line
        # Only labels with nothing between them are one place in the program.
        is_case &= following.text not in (";", "}")
    return None


def line_that_evaluates(
    source: Source, number: int, has_code: HasCode, macros: MacrosNamed
) -> int | None:
    """For a later line of a statement, an earlier one with code that never runs without it."""
    above = range(number - 1, max(0, number - MAX_DISTANCE), -1)
    start = next(filter(has_code, above), None)
    token = next((token for token in source.tokens_on(number) if token.text != ","), None)
    if not start or not token:
        return None
    # All code of a macro's arguments is put on the line of its name.
    following = list(islice(_to_end_of_call(source.tokens_from(start), token), _MAX_TOKENS))
    if any(t.text.startswith("#") for t in following if t.line <= number):
        return None
    if call := _macro_call_around(following, token, macros):
        name = following[call.start]
        if name.line != start or not _is_evaluated(following[call], token, macros):
            return None
        if call.start == 0:
            return start
        token = name
    found = None
    for node, parent in pairwise(reversed(source.nodes_at(token.offset))):
        if found and (first_line(parent) < found or parent.type in _LABELS):
            break
        if parent.type == "compound_statement" or not _evaluates(parent, node):
            return None
        if not found and first_line(parent) < number and has_code(first_line(parent)):
            found = first_line(parent)
    return found


def lines_that_may_not_run(source: Source, macro: Macro) -> set[int]:
    """Those of a macro's definition that need not run when a use of the macro does."""
    lines = (source.line(n).removesuffix("\\") for n in macro.lines)
    body = _HEAD_OF_MACRO.sub("", "\n".join(lines), count=1)
    tokens = syntax.code_tokens(re.sub(r"[ \t]*##[ \t]*|#", "", body))
    by_line = defaultdict(list)
    for token in tokens:
        if token.line > 1 and token.text not in "{}();":
            by_line[macro.lines.start + token.line - 1].append(token)
    return {
        number
        for number, own in by_line.items()
        if [token.text for token in own] != ["while", "0"]
        and not (len(tokens) <= _MAX_TOKENS and _always_runs(tokens, own[0]))
    }


def _to_end_of_call(tokens: Iterator[Token], inside: Token) -> Iterator[Token]:
    depth = 0
    for token in tokens:
        yield token
        depth = max(0, depth + (token.text == "(") - (token.text == ")"))
        if not depth and token.offset >= inside.offset:
            return


def _macro_call_around(tokens: list[Token], inside: Token, macros: MacrosNamed) -> slice | None:
    """The outermost one, from its name to its closing parenthesis."""
    opened, around = [], []
    latest = -1
    for at, token in enumerate(tokens):
        latest = at if token == inside else latest
        if token.text == "(":
            opened.append(at)
        elif token.text == ")" and opened and 0 < (start := opened.pop()) < latest:
            around.append(slice(start - 1, at + 1))
    return next((call for call in reversed(around) if macros(tokens[call.start].text)), None)


def _is_evaluated(call: list[Token], inside: Token, macros: MacrosNamed) -> bool:
    """Whether a token of a macro's arguments runs whenever the macro does, by each definition."""
    pending, is_used = [call], False
    for _ in range(_MAX_EXPANSIONS):
        tokens = pending.pop()
        if len(tokens) > _MAX_TOKENS:
            return False
        if inner := _macro_call_around(tokens, inside, macros):
            arguments = tokens[inner.start + 2 : inner.stop - 1]
            pending += [
                [*tokens[: inner.start], *macro.expand(arguments), *tokens[inner.stop :]]
                for macro in macros(tokens[inner.start].text)
            ]
        # A definition that leaves no code leaves no flag to go by either.
        elif any(token.text not in ("(", ")", "void", "0") for token in tokens):
            if not _always_runs(tokens, inside):
                return False
            is_used = True
        if not pending:
            return is_used or inside.text == ")"
    return False


def _always_runs(tokens: list[Token], inside: Token) -> bool:
    text, offsets = bytearray(b"void f() {"), []
    for token in tokens:
        offsets += [len(text)] if token == inside else []
        text += f"{token.text} ".encode()
    root = syntax.parse_fragment(f"{text.decode()};}}")
    # The first two nodes are the file and the function around the tokens.
    paths = (syntax.nodes_at(root, offset)[2:] for offset in offsets)
    return any(path and all(_evaluates(*pair) for pair in pairwise(path)) for path in paths)


def _evaluates(parent: Node, child: Node) -> bool:
    if parent.type in _EVALUATES_ALL:
        return True
    if parent.type == "compound_statement":
        earlier = takewhile(child.__ne__, parent.children)
        return not any(node.type in JUMPS for each in earlier for node in syntax.walk(each))
    if parent.type == "binary_expression":
        operator = syntax.text_of(parent.child_by_field_name("operator"))
        if operator not in ("&&", "||", "and", "or"):
            return True
    fields = _EVALUATES.get(parent.type, ())
    is_keyword = bool(fields) and child == parent.child(0)
    return is_keyword or any(parent.child_by_field_name(field) == child for field in fields)


def begins_statement_of_template(source: Source, number: int) -> bool:
    """Such a line has code in whatever instantiates the template, and in nothing else."""
    token = source.first_token(number)
    nodes = source.nodes_at(token.offset) if token else []
    bodies = [at for at, node in enumerate(nodes) if node.type == "compound_statement"]
    if not bodies or not any(node.type == "template_declaration" for node in nodes[: bodies[0]]):
        return False
    return any(
        first_line(node) == number
        and (node.type in _ALWAYS_CODE or any(c.type == "init_declarator" for c in node.children))
        and "constexpr" not in source.line(number)
        for node in nodes[bodies[0] + 1 :]
    )
