"""Run by gdb in the sandbox: prints the plans by which native/preload/values.c watches functions.

$WANTED holds the modules, the changed functions, the project's root and its public headers.
"""

import contextlib
import json
import os
import re
import zlib
from collections.abc import Iterator
from typing import Any

import gdb  # type: ignore[import-not-found, import-untyped, unused-ignore]

WANTED = json.loads(os.environ["WANTED"])
ARGUMENTS, RAX, XMM0 = 6, 6, 7
MAX_FUNCTIONS, MAX_ELEMENTS, MAX_TEST_FUNCTIONS = 20, 4, 12
FIELDS_OF_A_STRUCT, FIELDS_OF_A_FUNCTION, FIELDS_OF_A_MODULE = 80, 160, 700
POINTERS = (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_BOOL)
AGGREGATES = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)
# A kind as values.c has it, an offset, a size, a name, and the type that a pointer leads to.
Field = tuple[str, int, int, str, Any]


class Layouts:
    """The fields of one module's plan. An outer function shows only what is public."""

    def __init__(self) -> None:
        self.rows: list[list[Any]] = []
        self._known: dict[tuple[str, bool], int] = {}

    def of_function(self, block: Any, is_outer: bool) -> int:
        self._block, self._is_outer = block, is_outer
        first = len(self.rows)
        waiting = self._add(list(self._registers()))
        limit = min(first + FIELDS_OF_A_FUNCTION, FIELDS_OF_A_MODULE)
        for row, kind in waiting:
            key = str(kind), is_outer
            if key not in self._known and len(self.rows) < limit:
                self._known[key] = len(self.rows)
                is_struct = kind.strip_typedefs().code == gdb.TYPE_CODE_STRUCT
                waiting += self._add(list(self._fields(kind, 0, "->" if is_struct else "[0]")))
            row[4] = self._known.get(key, -1)
        return first

    def _add(self, fields: list[Field]) -> list[tuple[list[Any], Any]]:
        fields = fields[:FIELDS_OF_A_STRUCT]
        rows = [["V", kind, offset, size, -1, name] for kind, offset, size, name, _ in fields]
        self.rows += [*rows, ["V", ".", 0, 0, -1, "."]]
        return [(row, f[4]) for row, f in zip(rows, fields, strict=True) if f[4] is not None]

    def _registers(self) -> Iterator[Field]:
        """The result and arguments by the System V ABI, up to a struct that is passed by value."""
        result = self._block.function.type.target()
        code, register = result.strip_typedefs().code, 0
        if code in AGGREGATES:
            yield "p", 8 * RAX, 8, "result", result
            register = 1
        else:
            yield from self._fields(
                result, 8 * (XMM0 if code == gdb.TYPE_CODE_FLT else RAX), "result"
            )
        parameters = [symbol for symbol in self._block if symbol.is_argument]
        # A parameter with no name takes a register but has no symbol, so then none is watched.
        for parameter in parameters * (len(parameters) == len(self._block.function.type.fields())):
            kind = parameter.type.strip_typedefs()
            if kind.code == gdb.TYPE_CODE_FLT:
                continue
            if kind.code not in (*POINTERS, *INTEGERS) or kind.sizeof > 8 or register == ARGUMENTS:
                return
            target = kind.target() if kind.code in POINTERS else None
            if target is None or not str(target.strip_typedefs()).startswith("const "):
                yield from self._fields(parameter.type, 8 * register, parameter.name)
            register += 1

    def _fields(self, named: Any, offset: int, name: str) -> Iterator[Field]:
        kind = named.strip_typedefs()
        if kind.code in POINTERS:
            target = kind.target().strip_typedefs()
            if is_byte(target):
                yield "s", offset, 8, name, None
            else:
                yield "p", offset, 8, name, kind.target()
        elif kind.code in (*INTEGERS, gdb.TYPE_CODE_FLT) and kind.sizeof <= 8:
            letter = {gdb.TYPE_CODE_FLT: "f", gdb.TYPE_CODE_BOOL: "b"}.get(kind.code)
            letter = letter or ("u" if "unsigned" in str(kind) else "i")
            # Once an enum is numbered anew, its values are not to be compared.
            mark = (
                f"#{checksum([(f.name, f.enumval) for f in kind.fields()])}"
                if kind.code == gdb.TYPE_CODE_ENUM
                else ""
            )
            yield letter, offset, kind.sizeof, name + mark, None
        elif kind.code == gdb.TYPE_CODE_ARRAY and is_byte(kind.target().strip_typedefs()):
            yield "a", offset, kind.sizeof, name, None
        elif kind.code == gdb.TYPE_CODE_ARRAY and (size := kind.target().sizeof):
            for at in range(min(MAX_ELEMENTS, kind.sizeof // size)):
                yield from self._fields(kind.target(), offset + at * size, f"{name}[{at}]")
        elif (kind.tag or "").startswith("std::__cxx11::basic_string<char,"):
            yield "s", offset, 8, f"{member_of(name)}c_str()", None
        elif kind.code == gdb.TYPE_CODE_STRUCT and self._is_shown(named):
            for field in kind.fields():
                if hasattr(field, "bitpos") and not (field.bitsize or field.artificial):
                    own = "" if field.is_base_class else field.name or ""
                    at = offset + field.bitpos // 8
                    yield from self._fields(field.type, at, member_of(name) + own)

    def _is_shown(self, named: Any) -> bool:
        kind = named.strip_typedefs().unqualified()
        domain = gdb.SYMBOL_STRUCT_DOMAIN if kind.tag else gdb.SYMBOL_VAR_DOMAIN
        name = kind.tag or named.unqualified().name
        symbol = name and gdb.lookup_symbol(name, self._block, domain)[0]
        if not (symbol and is_of_project(symbol)):
            return False
        if not self._is_outer:
            return True
        if os.path.basename(symbol.symtab.filename) not in WANTED["headers"]:
            return False
        # Only gdb's own listing says who may use a member.
        gdb.set_convenience_variable("object", gdb.Value(0).cast(kind.pointer()))
        listing = gdb.execute("ptype/mt *$object", to_string=True)
        return not re.search(r"\b(private|protected):", listing)


def member_of(name: str) -> str:
    return name if name.endswith(("->", ".")) else f"{name}."


def is_byte(kind: Any) -> bool:
    return bool(kind.code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR) and kind.sizeof == 1)


def is_of_project(symbol: Any) -> bool:
    return bool(symbol.symtab.fullname().startswith(WANTED["root"]))


def checksum(value: object) -> int:
    return zlib.crc32(repr(value).encode())


def function_at(address: int) -> Any:
    """The block of the function that has the address, and of none that is inlined there."""
    block = gdb.block_for_pc(address)
    while block and block.superblock and not block.superblock.is_static:
        block = block.superblock
    return block if block and block.function else None


def instructions(start: int, end: int) -> list[dict[str, Any]]:
    return list(gdb.selected_inferior().architecture().disassemble(start, end))


def breakpoints(block: Any) -> list[int]:
    """The `push %rbp` at its start, and each `ret` that follows a `pop %rbp`."""
    code = bytes(gdb.selected_inferior().read_memory(block.start, block.end - block.start))
    first = (each for each in instructions(block.start, block.start + 12) if each["length"] == 1)
    entries = [each["addr"] for each in first if code[each["addr"] - block.start] == 0x55][:1]
    # Those two bytes may lie inside another instruction. A line begins with a whole one.
    candidates = (block.start + found.start() + 1 for found in re.finditer(b"\x5d\xc3", code))
    returns = [a for a in candidates if instructions(gdb.find_pc_line(a).pc, a)[-1]["addr"] == a]
    return entries + returns if entries and returns else []


def changed() -> Iterator[tuple[str, Any]]:
    for name, place in WANTED["changed"].items():
        with contextlib.suppress(gdb.error):
            yield from ((name, function_at(each.pc)) for each in gdb.decode_line(place)[1])


def called_by_test() -> Iterator[tuple[str, Any]]:
    entry = gdb.lookup_global_symbol("LLVMFuzzerTestOneInput") or gdb.lookup_global_symbol("main")
    own = [function_at(int(entry.value().address))]
    seen = {own[0].start}
    for block in own:
        calls = (
            re.match(r"callq? +(0x\w+)", i["asm"]) for i in instructions(block.start, block.end - 1)
        )
        for address in dict.fromkeys(int(call[1], 16) for call in calls if call):
            if address not in seen and (callee := function_at(address)):
                seen.add(address)
                if is_of_project(callee.function):
                    yield callee.function.print_name.partition("(")[0], callee
                elif callee.function.symtab.filename == block.function.symtab.filename:
                    own += [callee] * (len(own) < MAX_TEST_FUNCTIONS)


def plan(build_id: str, is_test: bool) -> str:
    layouts, words, seen = Layouts(), list[object](), set[int]()
    outer = [(name, block, True) for name, block in (called_by_test() if is_test else ())]
    inner = [(name, block, False) for name, block in changed() if block]
    for name, block, is_outer in outer[: MAX_FUNCTIONS - len(inner[:8])] + inner:
        result = block.function.type.target().strip_typedefs()
        # Whether a small struct comes back in registers is more than its type tells.
        is_unclear = result.code in AGGREGATES and result.sizeof <= 16
        if block.start in seen or is_unclear or len(seen) == MAX_FUNCTIONS:
            continue
        seen.add(block.start)
        if stops := breakpoints(block):
            label = f"{name.replace(' ', '')}#{checksum(str(block.function.type))}#{is_outer:d}"
            words += ["F", layouts.of_function(block, is_outer), label]
            words += (f"B {address}" for address in stops)
    rows = (word for row in layouts.rows for word in row)
    return " ".join(map(str, ["M", build_id, *rows, *words])) if words else ""


for path, build_id, is_test in WANTED["modules"]:
    with contextlib.suppress(gdb.error, RuntimeError):
        gdb.execute(f"file {json.dumps(path, ensure_ascii=False)}", to_string=True)
        print(plan(build_id, is_test))
