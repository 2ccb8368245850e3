"""Each file in line_rows/ has the expected answer, then what one version of gdb said of a function
on one line: its disassembly, and `info line` for each instruction."""

import re
from pathlib import Path

import pytest

from linehound.runtime.debug.prologue import readable_from

RECORDINGS = sorted(Path(__file__).with_name("line_rows").glob("*.txt"))


class RecordedGdb:
    def __init__(self, text):
        self.listing = [
            {"address": address, "func-name": "one_line", "offset": offset, "inst": instruction}
            for address, offset, instruction in re.findall(r"(0x\w+) <\+(\d+)>:\t(.*)", text)
        ]
        self.rows = re.findall(r"^Line .*", text, re.MULTILINE)

    def ask(self, command):
        inside = range(*map(int, re.search(r"-s (\d+) -e (\d+)", command).groups()))
        return {"asm_insns": [each for each in self.listing if int(each["address"], 16) in inside]}

    def console(self, command):
        address = int(command.removeprefix("info line *"))
        return self.rows[sum(int(each["address"], 16) <= address for each in self.listing) - 1]


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_each_gdb_leads_to_the_first_statement_and_no_further(path):
    expected, _, text = path.read_text().partition("\n")
    stop, statement = (int(address, 16) for address in re.findall(r"0x\w+", expected))
    assert readable_from(RecordedGdb(text), stop) == statement
    assert readable_from(RecordedGdb(text), statement) == statement
