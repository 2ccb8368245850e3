"""Finds where a function's parameters can first be read.

Clang ends an instrumented function's prologue at the fuzzer's coverage call, which comes before
the parameters are stored. At gdb's own breakpoint there, they show whatever the stack held.
"""

import bisect
import re

from linehound.runtime.debug.mi import Conversation

_COVERAGE_CALL = "__sanitizer_cov_trace_pc_guard"
_ROW = re.compile(r"starts at (?:address|pc) (0x[0-9a-f]+).*ends at (0x[0-9a-f]+)", re.DOTALL)


def readable_from(gdb: Conversation, address: int) -> int:
    """The address of the first statement if `address` ends such a prologue, or else itself."""
    _, limit = _row(gdb, address)
    listing = gdb.ask(f"-data-disassemble -s {address} -e {limit + 1} -- 0")["asm_insns"]
    calls = [at for at, each in enumerate(listing) if _COVERAGE_CALL in each["inst"]]
    function_start = address - int(listing[0].get("offset", 0))
    if not calls or _row(gdb, address - 1)[0] != function_start:
        return address
    function = listing[0].get("func-name")
    addresses = [int(each["address"], 16) for each in listing if each.get("func-name") == function]
    next_row = bisect.bisect(addresses, address, key=lambda each: _row(gdb, each)[0])
    return addresses[next_row] if calls[0] < next_row < len(addresses) else address


def _row(gdb: Conversation, address: int) -> tuple[int, int]:
    """Where the line table's row starts, and a limit for its end.

    Only the start is exact: gdb 16 runs on through further rows of the same line.
    """
    found = _ROW.search(gdb.console(f"info line *{address}"))
    return (int(found[1], 16), int(found[2], 16)) if found else (address, address)
