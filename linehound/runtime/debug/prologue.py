"""Finds where a function's parameters can first be read.

Clang ends an instrumented function's prologue at the fuzzer's coverage call, which comes before
the parameters are stored. At gdb's own breakpoint there, they show whatever the stack held.
"""

import re

from linehound.runtime.debug.mi import Conversation

_COVERAGE_CALL = "__sanitizer_cov_trace_pc_guard"
_END = re.compile(r"ends at (0x[0-9a-f]+)")


def readable_from(gdb: Conversation, address: int) -> int:
    """The address of the first statement if `address` ends such a prologue, or else itself."""
    end = _end_of_row(gdb, address)
    if end <= address:
        return address
    listing = gdb.ask(f"-data-disassemble -s {address} -e {end} -- 0")["asm_insns"]
    if not any(_COVERAGE_CALL in instruction["inst"] for instruction in listing):
        return address
    function_start = address - int(listing[0].get("offset", 0))
    return end if _end_of_row(gdb, function_start) == address else address


def _end_of_row(gdb: Conversation, address: int) -> int:
    """Where the line table's next row starts, which may be on the same line."""
    found = _END.search(gdb.console(f"info line *{address}"))
    return int(found[1], 16) if found else address
