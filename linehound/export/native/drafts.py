"""Turns a test of the run into the body of a case, whose assertions are yet to be settled."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from tree_sitter import Node

from linehound.export.native import code
from linehound.export.native.aims import Shown
from linehound.export.native.assertions import Observed, observing
from linehound.export.native.code import field, text_of
from linehound.export.native.neighbours import COPIED_LINES, Neighbour, neighbours
from linehound.export.native.project import BYTES, Project
from linehound.export.programs import MAX_EMBEDDED_BYTES
from linehound.export.scripts import needs_sanitizer
from linehound.runtime.build.declared import reached_from
from linehound.runtime.library.cases import cases_in, is_case
from linehound.runtime.source import syntax
from linehound.runtime.source.names import bare_name, included_by
from linehound.runtime.source.syntax import parts_of
from linehound.tests import C_SUFFIXES, HARNESS_ENTRY

_FILES_TRIED, _COPIES = 2, 5
_STANDARD = {"printf", "puts", "exit", "free", "calloc", "memcpy", "string", "c_str", "what"}
_TWO_TURNS = re.compile(r"for \(int (\w+) = 0; \1 < 2; \1\+\+\) (\{.*\b\1\b.*\})", re.DOTALL)
_COPY_OF_INPUT = re.compile(
    r"char \*(\w+) = \(char \*\)calloc\(size(?: \+ 1)?, 1\);\s*memcpy\(\1, data, size\);"
)
_THREW = "bool threw = false;\n{0}try {1} catch (const std::exception &) {{ threw = true; }}\n{0}"


class Draft(NamedTuple):
    neighbour: Neighbour
    # With its braces, and no margin.
    body: str
    # It was a program by itself, which shows its values by printing them.
    is_program: bool = False
    # The definitions and the project's headers that the body needs.
    helpers: str = ""
    headers: tuple[str, ...] = ()
    # For a variant of the neighbour: how it differs, in a few words.
    change: str = ""


def drafts(project: Project, aim: Shown) -> Iterator[list[Draft]]:
    """Each list is for one file, and can be tried in one compilation."""
    test = aim.choice.test
    content = test.files[aim.input_name] if aim.input_name else None
    if content is not None and len(content) > MAX_EMBEDDED_BYTES:
        return
    if test.source and is_case(project.build, test):
        yield from _of_case(project, test.source, test.files[test.source])
    elif test.source:
        yield from _of_program(project, aim, test.source, content)
    if content is not None and (copies := _with_input(project, content)):
        yield copies


def _of_case(project: Project, name: str, text: bytes) -> Iterator[list[Draft]]:
    """It is in the project's style already, and goes beside the case of which it is a variation."""
    path = project.top + name
    whole = project.texts.get(path, "")
    theirs = cases_in(path, whole.encode(BYTES))
    for own in cases_in(name, text)[:1] if theirs else ():
        case = next((case for case in theirs if case.head == own.head), theirs[-1])
        neighbour = Neighbour(path, whole, theirs, case, True)
        body = text[own.body : own.end].decode(BYTES).replace("\r\n", "\n")
        helpers = text[: own.start].decode(BYTES).lstrip()
        yield [Draft(neighbour, bare(neighbour, body), helpers=helpers)]


def _with_input(project: Project, content: bytes) -> list[Draft]:
    """Copies of the cases that hold a text most like the input, with the input in its place."""

    def tokens(text: str) -> set[str]:
        return {*re.findall(r"[A-Za-z]{2,}|[^\w\s\"\\]", text)}

    own, found = tokens(content.decode(BYTES)), []
    for place, neighbour in enumerate(neighbours(project, ())):
        body, block = neighbour.body, code.block_of(neighbour.path, neighbour.body)
        checks = list(observing(block, False))
        if not checks or body.count("\n") > COPIED_LINES:
            continue
        inputs = [
            node
            for node in code.strings_in(block)
            if node.start_byte < checks[-1][0].end_byte and not is_expected(node, checks)
        ]
        likeness = {
            n: len(own & tokens(text_of(n))) / len(own | tokens(text_of(n)) | {""}) for n in inputs
        }
        if inputs and likeness[best := max(inputs, key=likeness.__getitem__)]:
            indent = code.indent_at(body, best.start_byte) + 2 * neighbour.step
            copy = code.rewritten(body, [(best, code.literal(content, indent))])
            rank = (not neighbour.is_near, -likeness[best], place)
            found.append((rank, Draft(neighbour, bare(neighbour, copy))))
    copies = [draft for _, draft in sorted(found, key=lambda pair: pair[0])]
    return [each for each in copies if each.neighbour.path == copies[0].neighbour.path][:_COPIES]


def is_expected(literal: Node, checks: list[tuple[Node, list[Observed]]]) -> bool:
    """Whether an assertion compares with it, or with a variable that it initialises."""
    declared = (literal.parent, literal.parent and literal.parent.parent)
    names = {text_of(field(node, "declarator")) for node in declared if node}
    if any(text_of(each.node) in names for _, seen in checks for each in seen):
        return True
    return any(
        code.is_inside(literal, statement)
        and not any(code.is_inside(literal, o.node) for o in seen)
        for statement, seen in checks
    )


def bare(neighbour: Neighbour, body: str) -> str:
    """The body loses its margin, its ending and its comments, which spoke of other values."""
    block = code.block_of(neighbour.path, body)
    gone = [node for node in syntax.walk(block) if node.type == "comment"]
    gone += [last for last in parts_of(block)[-1:] if text_of(last) == neighbour.ending]
    return code.rewritten(body, ((n, "") for n in gone)).replace(f"\n{neighbour.margin}", "\n")


def _of_program(
    project: Project, aim: Shown, name: str, content: bytes | None
) -> Iterator[list[Draft]]:
    text = aim.choice.test.files[name].decode(BYTES).replace("\r\n", "\n")
    root, entry, helpers = code.parsed(name, text), None, ""
    for node in parts_of(root):
        head = text_of(node).partition("{")[0]
        if re.search(rf"\b{'main' if content is None else HARNESS_ENTRY}\s*\(", head):
            entry = next((n for n in syntax.walk(node) if n.type == "function_definition"), None)
        elif not node.type.startswith("preproc"):
            helpers += f"{text_of(node)}\n\n"
    if not (entry and (block := field(entry, "body"))):
        return
    body = _plain(name, text_of(block), "threw " in aim.expected.stdout.text)
    if content is not None:
        body = _fed(entry, body, content, needs_sanitizer(aim.choice))
    if (body + helpers).count("\n") > COPIED_LINES:
        return
    calls = set(map(bare_name, aim.choice.trial.calls))
    calls = calls or set(map(code.callee, syntax.calls_in(block))) - _STANDARD
    own = {posixpath.basename(path): path for path in project.paths}
    headers = {posixpath.basename(header): header for header in included_by(text)}
    found = neighbours(project, calls, is_cxx=not name.endswith(C_SUFFIXES))
    closest = {each.path: each for each in reversed(found)}
    for neighbour in sorted(closest.values(), key=found.index)[:_FILES_TRIED]:
        step = code.first_indent(body) or neighbour.step
        indented = re.sub(rf"(?m)(?<=\n)(?:{step})+", _in_steps_of(step, neighbour.step), body)
        lacking = (headers.keys() & own) - _headers_seen(project, own, neighbour.text)
        needed = tuple(header for name, header in headers.items() if name in lacking)
        yield [Draft(neighbour, indented, True, helpers, needed)]


def _headers_seen(project: Project, paths: Mapping[str, str], text: str) -> set[str]:
    """The headers that a source includes, also through others, without their folders."""

    def included(text: str) -> set[str]:
        return {*map(posixpath.basename, included_by(text))} & paths.keys()

    def read(name: str) -> str:
        return (project.read(paths[name]) or b"").decode(BYTES)

    return reached_from(included(text), lambda name: included(read(name)))


def _in_steps_of(old: str, new: str) -> Callable[[re.Match[str]], str]:
    return lambda indent: indent[0].replace(old, new)


def _plain(name: str, body: str, does_throw: bool) -> str:
    """Drops what only a program by itself needs. Each turn of a short loop becomes a block."""
    changes = []
    for node in parts_of(code.block_of(name, body)):
        text, indent = text_of(node), code.indent_at(body, node.start_byte)
        if node.type == "return_statement" or text.startswith("exit("):
            changes.append((node, ""))
        elif loop := _TWO_TURNS.fullmatch(text):
            turns = (re.sub(rf"(\(int\))?\b{loop[1]}\b", str(n), loop[2]) for n in (0, 1))
            changes.append((node, f"\n{indent}".join(turns)))
        elif node.type == "try_statement":
            inside = _plain(name, text_of(field(node, "body")), False)
            catching = _THREW.format(indent, inside) + "assert(threw);"
            changes.append((node, catching if does_throw else inside))
    return code.rewritten(body, changes)


def _fed(harness: Node, body: str, content: bytes, needs_exact_block: bool) -> str:
    """The harness's parameters become variables. Those that nothing uses go later."""
    listed = next(node for node in syntax.walk(harness) if node.type == "parameter_list")
    data, size = map(text_of, parts_of(listed))
    step = code.first_indent(body)
    text = code.literal(content, 3 * step)
    for copy in [] if needs_exact_block else list(_COPY_OF_INPUT.finditer(body)):
        body = body.replace(copy[0], f"char {copy[1]}[] = {text};")
        body = re.sub(rf"\n *free\({copy[1]}\);", "", body)
    if b"\0" not in content:
        body = body.replace("std::string((const char *)data, size)", f"std::string({text})")
    cast = re.sub(r"\w+$", "", data).strip()
    return f"{{\n{step}{data} = ({cast}){text};\n{step}{size} = {len(content)};{body[1:]}"
