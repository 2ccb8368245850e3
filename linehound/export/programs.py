"""Makes a harness a program, and a program one that checks itself."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from linehound.export.patterns import ANY
from linehound.runtime.library.c_text import ESCAPES, string_literal
from linehound.runtime.source import syntax
from linehound.tests import C_SUFFIXES, HARNESS_ENTRY

# A larger input stays a file.
MAX_EMBEDDED_BYTES = 1024
_CONVERSION = re.compile(r"(%%|%[-+ #0]*\d*(?:hh|h|ll|l|z|j|t)?[diuxXs]|%)")
_TEXT = r"([^\n]*?)"
_PLAIN_LITERAL = re.compile(r'"(?:[^"\\]|\\[ntr"\\])*"')
_NEEDS_NO_BRACKETS = (
    *("identifier", "call_expression", "field_expression", "subscript_expression"),
    *("cast_expression", "parenthesized_expression", "pointer_expression"),
)
_ASSERTING = "#undef NDEBUG\n#include <assert.h>\n"
_MAIN_INCLUDES = ("#include <stdio.h>\n", "#include <stdlib.h>\n", "#include <string.h>\n")
_MAIN = """
int main(int argc, char **argv) {
%s
    /* A block of the exact size, so that a sanitizer sees a read past its end. */
    unsigned char *data = (unsigned char *)memcpy(malloc(size), input, size);
%s    %s(data, size);
    free(data);
    return 0;
}
"""
_EMBEDDING = "    static const char input[] =%s;\n    size_t size = sizeof input - 1;"
_READING = """    static char input[1 << 20];
    size_t size = fread(input, 1, sizeof input, fopen(argv[1], "rb"));"""
_COMPARING = """
/* The program fails unless it prints this. */
static const char expected_output[] =%s;

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void assert_output(void) {
    static char got[(1 << 20) + 1];
    fflush(stdout);
    if (pread(1, got, sizeof got - 1, 0) < 0 || fnmatch(expected_output, got, 0)) {
        fprintf(stderr, "Expected:\\n%%s\\nGot:\\n%%s\\n", expected_output, got);
        _exit(1);
    }
}

__attribute__((constructor(101))) static void capture_output(void) {
    dup2(fileno(tmpfile()), 1);
    atexit(assert_output);
}
"""


class _Printing(NamedTuple):
    statement: Node
    # Text and conversions, in turn.
    parts: list[str]
    arguments: list[Node]


def main_for(harness: bytes, content: bytes | None) -> bytes:
    """A `main` that runs the harness on `content`, or else on the file that is its argument."""
    reading = _READING if content is None else _EMBEDDING % literal_lines(content, " " * 8)
    start = "    LLVMFuzzerInitialize(&argc, &argv);\n" * (b"LLVMFuzzerInitialize" in harness)
    lacking = "".join(line for line in _MAIN_INCLUDES if line.encode() not in harness)
    text = lacking + _MAIN % (reading, start, HARNESS_ENTRY)
    is_used = start or content is None
    return (text if is_used else text.replace("int argc, char **argv", "void")).encode()


def self_checking(name: str, source: bytes, pattern: str) -> Iterator[bytes]:
    """Sources that fail unless they print what `pattern` says. The first may be wrong."""
    if ANY not in pattern and (rewritten := _with_assertions(name, source, pattern)):
        yield rewritten
    glob = "*".join(re.sub(r"[][*?\\]", r"\\\g<0>", piece) for piece in pattern.split(ANY))
    yield source + (_COMPARING % literal_lines(_bytes(glob), " " * 4)).encode()


def _with_assertions(name: str, source: bytes, printed: str) -> bytes | None:
    """Each value that is printed once, and whatever happens, becomes an assertion."""
    root = syntax.parse("a.c" if name.endswith(C_SUFFIXES) else "a.cpp", source)
    bodies = (
        n.child_by_field_name("body") for n in root.children if n.type == "function_definition"
    )
    statements = (node for body in bodies if body for node in body.named_children)
    printings = list(filter(None, map(_printing, statements)))
    parts = [part for printing in printings for part in enumerate(printing.parts)]
    expression = "".join(_value_pattern(p) if at % 2 else re.escape(p) for at, p in parts)
    # Texts side by side could be split in very many ways.
    found = f"{_TEXT}{_TEXT}" not in expression and re.fullmatch(expression, printed)
    if not found or not found.groups():
        return None
    values = list(found.groups())
    for statement, own, arguments in reversed(printings):
        pairs = reversed(list(zip(own[1::2], arguments, strict=True)))
        checks = [_assertion(how, argument, values.pop()) for how, argument in pairs][::-1]
        above = source[: statement.start_byte].rstrip(b" \t")
        indent = source[len(above) : statement.start_byte]
        text = (b"\n" + indent).join(_bytes(check) for check in checks)
        below = source[statement.end_byte :]
        if not checks and above.endswith(b"\n"):
            indent, below = b"", below.removeprefix(b"\n")
        source = above + indent + text + below
    needs_strings = b"strcmp(" in source and b"<string.h>" not in source
    header = _ASSERTING + "#include <string.h>\n" * needs_strings
    # After any macro that chooses what the system's headers declare.
    at = max(source.find(b"#include"), 0)
    return source[:at] + header.encode() + source[at:]


def _printing(statement: Node) -> _Printing | None:
    call = statement.named_children[0] if statement.named_children else statement
    if statement.type != "expression_statement" or call.type != "call_expression":
        return None
    function = _text(call.child_by_field_name("function")).removeprefix("std::")
    arguments = syntax.parts_of(call.child_by_field_name("arguments"))
    if function not in ("printf", "puts") or not arguments:
        return None
    first = _text(arguments[0])
    if not _PLAIN_LITERAL.fullmatch(first):
        return _Printing(statement, ["", "%s", "\n"], arguments) if function == "puts" else None
    meanings = {written: character for character, written in ESCAPES.items()}
    text = re.sub(r"\\.", lambda escape: meanings[escape[0]], first[1:-1])
    parts = [f"{text}\n"] if function == "puts" else _CONVERSION.split(text)
    is_known = not {"%", "%%"} & set(parts[1::2]) and len(parts) // 2 == len(arguments) - 1
    return _Printing(statement, parts, arguments[1:]) if is_known else None


def _value_pattern(conversion: str) -> str:
    if conversion[-1] == "s":
        return _TEXT
    return r" *([0-9a-fA-F]++)" if conversion[-1] in "xX" else r" *\+?(-?\d++)"


def _assertion(conversion: str, argument: Node, value: str) -> str:
    text = _text(argument)
    condition, *branches = argument.named_children or [argument]
    words = [_text(branch) for branch in branches]
    if (
        argument.type == "conditional_expression"
        and words.count(string_literal(_bytes(value))) == 1
        and all(w[0] == '"' for w in words)
    ):
        holds = words[0] == string_literal(_bytes(value))
        return f"assert({_text(condition) if holds else '!' + _operand(condition)});"
    if conversion[-1] == "s":
        return f"assert(!strcmp({text}, {string_literal(_bytes(value))}));"
    number = f"0x{value}" if conversion[-1] in "xX" else int(value)
    return f"assert({_operand(argument)} == {number});"


def _operand(node: Node) -> str:
    text = _text(node)
    return text if node.type in _NEEDS_NO_BRACKETS else f"({text})"


def literal_lines(content: bytes, indent: str) -> str:
    lines = re.findall(rb"[^\n]{1,64}\n?|\n", content) or [b""]
    if len(lines) == 1:
        return f" {string_literal(lines[0])}"
    return "".join(f"\n{indent}{string_literal(line)}" for line in lines)


def _text(node: Node | None) -> str:
    """Whatever the source's encoding, `_bytes` gives back what it had."""
    return (node.text or b"").decode(errors="surrogateescape") if node else ""


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
