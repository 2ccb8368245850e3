"""The reader of LLVM IR, on what each version of clang wrote.

ir_samples/ holds sources, each beside its expected answer: a function's line and callees. Run
this file with LINEHOUND_CLANG set, and tests/support in PYTHONPATH, to record another version.
"""

import gzip
import tempfile
from pathlib import Path

import pytest
from projects import build_of, make_repo

from linehound.runtime.callgraph import linking
from linehound.runtime.callgraph.facts import PRIVATE
from linehound.runtime.callgraph.ir import read_unit
from linehound.runtime.callgraph.syntax import Types, operands
from linehound.runtime.native import clang

SAMPLES = Path(__file__).with_name("ir_samples")


@pytest.mark.parametrize(
    "path", sorted(SAMPLES.glob("*/*.ll")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_each_clang_gives_the_same_functions_and_calls(path):
    unit = read_unit(path.read_text(), lambda name: name, ())
    linker, rows = linking._Linker([unit]), []
    names = [each.symbol.removeprefix(PRIVATE) for each in unit.definitions]
    for node, each in enumerate(unit.definitions):
        callees = {names[n] for _, _, nodes in linker.calls_into_project(node) for n in nodes}
        rows.append([names[node], f"{each.start.number}:", *sorted(callees)])
    expected = (SAMPLES / f"{path.stem}.expected").read_text().splitlines()
    assert sorted(rows) == sorted(map(str.split, expected))


def test_the_operands_of_a_constant_end_where_the_cast_around_it_goes_on():
    rest = "%s, %s* @table, i32 0, i32 1) to void (i8*, i32)**"
    assert operands(rest) == ["%s", "%s* @table", "i32 0", "i32 1"]


@pytest.mark.parametrize(
    ("struct", "size", "offsets"),
    [
        ("{ i8, ptr, i16 }", 24, (0, 8, 16)),
        ("{ i8, [7 x i8], i32 (i8*, ...)*, i16, [6 x i8] }", 24, (0, 1, 8, 16, 18)),
        ("<{ i8, ptr }>", 9, (0, 1)),
        ("{ i1, i24, x86_fp80, <4 x float>, double }", 64, (0, 4, 16, 32, 48)),
        ('{ {}, i8, [2 x %"class.a<b, c>"], %"class.a<b, c>"* }', 32, (0, 0, 4, 24)),
    ],
)
def test_a_struct_is_laid_out_as_llvm_does_it(struct, size, offsets):
    layout = Types('%"class.a<b, c>" = type { i32, i8 }\n').layout(struct)
    assert (layout.size, layout.offsets) == (size, offsets)


def record(compiler):
    folder = SAMPLES / f"clang-{compiler.version}"
    folder.mkdir(exist_ok=True)
    for source in (SAMPLES / answer.stem for answer in SAMPLES.glob("*.expected")):
        with tempfile.TemporaryDirectory() as repo:
            make_repo(Path(repo), {source.name: source.read_text()})
            (packed,) = build_of(Path(repo), build=f"cc -c {source.name}").ir_files()
        module = gzip.decompress(packed.read_bytes()).rpartition(b"\0")[2]
        (folder / f"{source.name}.ll").write_bytes(b"\n" + module)


if __name__ == "__main__":
    record(clang.chosen())
