"""Writes calls as C or C++: all functions for the interpreter, or one sequence as a program."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from linehound.roles import words_in
from linehound.runtime.library.c_text import block, catching, includes, string_literal
from linehound.runtime.library.conditions import OWN_DOUBT, OWNERS_TRIED
from linehound.runtime.sequences.functions import NULL, Call, Calls, Function, Slot, Value
from linehound.runtime.sequences.ownership import Ownerships, given_away, releases
from linehound.runtime.sequences.statements import Variable, statements
from linehound.tests import Test, source_name

_DRIVER = "interpreter.h"
_NUMERIC = ("number", "real", "length")


class Dialect(NamedTuple):
    is_cxx: bool
    macros: tuple[str, ...]
    # The calls that prepare the library, each with its header.
    set_up: tuple[tuple[str, str], ...]

    def head(self, functions: Iterable[Function]) -> list[str]:
        own = [header for _, header in self.set_up] + [f.signature.header for f in functions]
        return includes(("exception", "string") * self.is_cxx, self.macros, own)


def interpreter(functions: Sequence[Function], dialect: Dialect) -> tuple[Test, int]:
    """Each function has one line, from the returned number on, so an error's line names it."""
    lines = [*dialect.head(functions), f'#include "{_DRIVER}"']
    first = len(lines) + 1
    for number, function in enumerate(functions):
        made = Variable(function, "made", is_on_heap=True)
        given = [_interpreted(slot, f"a[{at}]") for at, slot in enumerate(function.slots)]
        calling = " ".join(statements(made, given))
        result = f"(void *){made.pointer}" if function.making else "0"
        releasing = " ".join(made.released(f"({function.pointer})made"))
        lines.append(
            f"static void *OURS(call_{number})(struct OURS(value) *a) "
            f"{{ {calling} return {result}; }} "
            f"static void OURS(release_{number})(void *made) {{ {releasing} }}"
        )
    table = ", ".join(f"{{OURS(call_{n}), OURS(release_{n})}}" for n in range(len(functions)))
    set_up = " ".join(call for call, _ in dialect.set_up)
    lines += [
        f"static const struct OURS(function) OURS(all)[] = {{{table}}};",
        f"int main(int n, char **words) {{ {set_up} return OURS(serve)(OURS(all), words[1]); }}",
    ]
    name = f"interpreted_{source_name(dialect.is_cxx)}"
    test = Test.of_source(name, "\n".join(lines).encode(), is_generated=True)
    return test.with_files({_DRIVER: Path(__file__).with_name(_DRIVER).read_bytes()}), first


def _interpreted(slot: Slot, value: str) -> str:
    if slot.role == "object":
        return f"(({slot.written if slot.is_pointer else f'{slot.type} *'}){value}.object)"
    if slot.role in ("text", "buffer"):
        return f"({'const ' * (slot.role == 'text')}char *){value}.text"
    if slot.role == "real":
        return f"({slot.written}){value}.real"
    constants = enumerate(slot.constants, 1)
    named = "".join(f"{value}.constant == {n} ? (long long){name} : " for n, name in constants)
    cast = slot.written if slot.role in ("number", "length") else "long"
    return f"({cast})({named}{value}.number)"


def program(
    calls: Calls, ownerships: Ownerships, dialect: Dialect, doubt: str = "", is_whole: bool = True
) -> Test:
    """Unless it `is_whole` it ends at once after the last call, and releases nothing."""
    gone, needed = given_away(calls, ownerships), {n for call in calls for n in call.objects}
    variables = [Variable(c.function, _name(c), c.label in gone) for c in calls]
    body = [call for call, _ in dialect.set_up]
    for _, (call, *repeats) in itertools.groupby(calls, _unless_it_makes_one):
        made = variables[call.label]
        declarations, given = _written_out(call, variables)
        own = statements(made, given)
        if made.may_be_null and call.label in needed:
            own[-1] = f"if (!{made.name}) exit(0);"
        if repeats:
            own = block(f"for (int i = 0; i < {len(repeats) + 1}; i++)", own)
        body += declarations + own
    for label in releases(calls, ownerships) if is_whole else ():
        made = variables[label]
        guard = f"if ({made.name}) " * (made.may_be_null and label not in needed)
        body += (guard + statement for statement in made.released(made.pointer))
    body += ["exit(0);"] * (not is_whole)
    if dialect.is_cxx:
        body = catching(body)
    lines = [OWN_DOUBT.format(doubt) if doubt else OWNERS_TRIED]
    lines += dialect.head(call.function for call in calls)
    lines += ["", *block("int main(void)", [*body, "return 0;"]), ""]
    return Test.of_source(source_name(dialect.is_cxx), "\n".join(lines).encode(), is_generated=True)


def _unless_it_makes_one(call: Call) -> object:
    """This key is equal for calls that one loop can stand for."""
    return call if call.function.making else (call.function, call.arguments)


def _written_out(call: Call, variables: Sequence[Variable]) -> tuple[list[str], list[str]]:
    """The variables that its arguments need, and an expression for each of them."""
    function, declarations, given = call.function, [], []
    for at, (slot, value) in enumerate(zip(function.slots, call.arguments, strict=True)):
        text, name = _literal(value), f"{slot.role}_{call.label + 1}_{at}"
        if slot.role == "object" and isinstance(value, int):
            text = variables[value].pointer
        elif slot.role == "buffer" and isinstance(value, bytes):
            declarations.append(f"static char {name}[{len(value)}];")
            text = name
        elif any(following.role == "end" for following in function.slots[at + 1 : at + 2]):
            declarations.append(f"const char *{name} = {text};")
            text = name
        elif value == NULL or (slot.role in _NUMERIC and not isinstance(value, str)):
            # A cast picks among overloads, and makes a number an enumerator.
            is_cast = function.is_overloaded or bool(slot.constants and value != NULL)
            text = f"({slot.written})" * is_cast + text
        given.append(text)
    return declarations, given


def _name(call: Call) -> str:
    words = [word for word in words_in(call.function.made) if word not in ("t", "s")]
    noun = call.function.kind or (words[-1] if words else "result")
    return f"{'text' if call.function.making == 'text' else noun}_{call.label + 1}"


def _literal(value: Value | None) -> str:
    return string_literal(value) if isinstance(value, bytes) else str(value)
