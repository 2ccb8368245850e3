"""What clang says of the functions that a library's headers declare, and that a test uses."""

import functools
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from linehound import cache
from linehound.errors import ToolError
from linehound.runtime.build.built import ADDED, SOURCE
from linehound.runtime.library.compiling import SOURCES, units_of, write_code
from linehound.runtime.library.library import Library
from linehound.runtime.native import clang, tools
from linehound.runtime.source.names import included_by, plain_name
from linehound.tests import C_SUFFIXES, source_name

# A harness includes these first, and some headers count on that.
USUAL_HEADERS = ("stdint.h", "stdio.h", "stdlib.h", "string.h")
_SCRIPT, _ANSWER = "ask_libclang.py", "answer.json"
_LENIENT = ("-w", "-ferror-limit=0")
_BYTES = ("Char_S", "Char_U", "SChar", "UChar")
_INTEGERS = ("Bool", "Enum", "Short", "Int", "Long", "LongLong")
_STRING = re.compile(r"std::(\w+::)?basic_string(_view)?<char\b[^&]*")


class Type(NamedTuple):
    """A type with all typedefs resolved but size_t. `kind` is libclang's word for the `base`."""

    base: str
    pointers: int
    is_const: bool
    kind: str

    @property
    def pointed(self) -> "Type":
        """The type that it points to."""
        return self._replace(pointers=self.pointers - 1)

    @property
    def is_buffer(self) -> bool:
        return self.pointers == 1 and self.kind in (*_BYTES, "Void")

    @property
    def is_integer(self) -> bool:
        return not self.pointers and (self.kind in _BYTES or self.kind.lstrip("U") in _INTEGERS)

    @property
    def is_scalar(self) -> bool:
        return self.is_integer or (not self.pointers and self.kind in ("Float", "Double"))

    @property
    def is_string(self) -> bool:
        return not self.pointers and bool(_STRING.fullmatch(self.base))


class Parameter(NamedTuple):
    type: Type
    # Its type as a cast would spell it.
    written: str
    name: str
    has_default: bool
    # The constants of its type, if that is an enum, without their scope.
    enumerators: tuple[str, ...]


class Signature(Struct, frozen=True):
    name: str
    # The namespaces and classes around it, the outermost first.
    scope: tuple[str, ...]
    symbol: str
    # From the top of the tree. That of a test's own file begins with ./
    path: str
    # The first and the last, without a body.
    lines: tuple[int, int]
    traits: frozenset[str]
    result: Type
    parameters: tuple[Parameter, ...]
    is_cxx: bool = False
    # As a program includes it. Empty unless the function is public.
    header: str = ""

    @property
    def full_name(self) -> str:
        """As the call graph has it."""
        return "::".join((*filter(None, self.scope), plain_name(self.name)))

    @property
    def needs_object(self) -> bool:
        return "member" in self.traits and "static" not in self.traits

    @property
    def is_ordinary(self) -> bool:
        """Whether a written test may call it."""
        return not self.traits & {"deprecated", "invalid", "template", "variadic"}

    @property
    def is_method(self) -> bool:
        """Whether it is called on an object that exists already."""
        return self.needs_object and not self.is_constructor

    @property
    def is_constructor(self) -> bool:
        return self.needs_object and self.name == self.scope[-1]

    def enclosed(self, call: str) -> str:
        """The call as an operand. A macro may lack its parentheses, and may only tell a truth."""
        return f"{'!!' * ('truth' in self.traits)}({call})" if "macro" in self.traits else call


def declared(library: Library, *macros: str) -> list[Signature]:
    """The functions that C can see come first, and then those that only C++ can."""
    root = library.build.sandbox().path(SOURCE)

    def read(headers: list[str], unit: str) -> list[Signature]:
        paths = (*USUAL_HEADERS, *(f"{root}/{header}" for header in headers))
        text = [f"#define {name}\n" for name in macros] + [f"#include <{p}>\n" for p in paths]
        code = {unit: os.fsencode("".join(text))}
        found = _ask(library, "declared", code, unit) if headers else []
        if found is None:  # A header that crashes clang costs only itself.
            return read(headers[::2], unit) + read(headers[1::2], unit) if headers[1:] else []
        # One header can spoil another, as by having the same guard.
        heard = {each.path for each in found if "invalid" not in each.traits}
        rest = [header for header in headers if header not in heard]
        return found + read(rest, unit) if rest != headers else found

    # A header that others include may need what they declare first.
    whole = b"\n".join(map(library.build.source_bytes, library.headers))
    included = Counter(map(os.path.basename, included_by(whole)))
    headers = sorted(library.headers, key=lambda h: included[os.path.basename(h)])
    in_c = [] if library.is_cxx else read([h for h in headers if h.endswith(".h")], "headers.c")
    sound = [each for each in in_c if "invalid" not in each.traits]
    names = {each.name for each in sound}
    return sound + [s for s in read(headers, "headers.cpp") if s.scope or s.name not in names]


def used(library: Library, name: str, code: dict[str, bytes]) -> list[Signature]:
    """The first declaration of each function and variable that the test refers to."""
    answers = (_ask(library, "used", code, unit) for unit in units_of(name, code))
    return list(dict.fromkeys(each for answer in answers for each in answer or ()))


def types_of(library: Library, header: str, expressions: Sequence[str]) -> list[Type | None]:
    """The type of each expression after that header, or None for one that does not compile."""
    lines = [*(f"#include <{each}>" for each in USUAL_HEADERS), f'#include "{header}"']
    lines += (f"__typeof__({each}) typed_{at}(void);" for at, each in enumerate(expressions))
    unit = source_name(library.is_cxx)
    found = _ask(library, "own", {unit: os.fsencode("\n".join(lines))}, unit) if expressions else []
    sound = (s for s in found or () if "invalid" not in s.traits and s.result.kind != "Dependent")
    types = {each.name: each.result for each in sound}
    return [types.get(f"typed_{at}") for at in range(len(expressions))]


def _ask(library: Library, what: str, code: dict[str, bytes], unit: str) -> list[Signature] | None:
    """There is no answer if clang crashes. Errors in the code only make declarations invalid."""
    build, is_cxx, compiler = library.build, not unit.endswith(C_SUFFIXES), clang.chosen()
    root, script = build.sandbox().path(SOURCE), Path(__file__).with_name(_SCRIPT).read_text()

    def make(folder: Path) -> None:
        argv = [tools.require_tool("python3"), "-IS", "-c", script, compiler.libclang()]
        # The functions that the code itself declares are those under its own folder.
        argv += ["declared" if what == "own" else what]
        argv += [root if what == "declared" else "./", compiler.cxx if is_cxx else compiler.c]
        argv += [*write_code(build, unit, code, folder), *library.compile_flags, *_LENIENT]
        argv += (f"-isystem{prefix}/include" for prefix in build.manifest.method.mounts)
        # A test may need a later standard than the library's own.
        argv += [*library.standards(is_cxx)[-1 if what == "used" else 0], f"./{unit}"]
        done = library.run(argv, folder, f"{ADDED}/{SOURCES}")
        if done.returncode == 1:
            said = done.stderr[-500:].decode(errors="replace")
            raise ToolError(f"Could not ask clang for the library's declarations: {said}")
        (folder / _ANSWER).write_bytes(b"null" if done.returncode else done.stdout)

    key = cache.key_of(library.key, script, what, sorted(code.items()), unit)
    answer = (cache.obtain("programs", key, make) / _ANSWER).read_bytes()
    found = msgspec.json.decode(answer, type=list[Signature] | None)
    inside = functools.cache(lambda p: build.relative(p.replace(root, build.manifest.root, 1)) or p)
    return found and [replace(each, is_cxx=is_cxx, path=inside(each.path)) for each in found]
