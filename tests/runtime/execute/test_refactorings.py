"""Edits that keep behaviour never make an old crash a regression. A new fault always is one."""

import random
import re
from dataclasses import dataclass, field

import pytest
from judging import bench_for
from projects import INCLUDES, MAKEFILE, make_repo

CHAINS = 6
HARMLESS = ("n += {k};", "p[0] = n;", "n = p[1] + {k};", "if (n > 999) n = {k};", "note(n);")
# `p` has four bytes, and `n` is never negative. Several functions get the very same line.
FAULTS = (
    "p[4] = n;",
    "n += p[5];",
    "memset(p, n, 6);",
    "assert(n < 0);",
    "ENSURE(n < 0);",
    "n = *(int *)none;",
    "n = peek(p, 6);",
)
COMMON = f"""\
{INCLUDES}#define ENSURE(c) do {{ if (!(c)) failed(#c); }} while (0)
extern char *none;
void failed(const char *what), note(int n);
int peek(const char *p, int at);
"""
SUPPORT = """\
#include "common.h"
char *none;
static void die(void) { abort(); }
static void fatal(void) { die(); }
void failed(const char *what) { fputs(what, stderr); fatal(); }
void note(int n) {}
int peek(const char *p, int at) { return p[at]; }
"""


@dataclass
class Function:
    """`void NAME(char *p, int n)`. A call stands in `body` as the function that it calls."""

    name: str
    file: str
    body: list
    names: dict = field(default_factory=lambda: {"p": "p", "n": "n"})
    layout: int = 0
    lines_above: int = 0

    def text(self):
        statements = [s if isinstance(s, str) else f"{s.name}(p, n);" for s in self.body]
        head = f"void {self.name}(char *p, int n)"
        text = [
            "\n    ".join([head + " {", *statements]) + "\n}",
            " ".join([head, "{", *statements, "}"]),
            "\n\n\t".join([head + "\n{", *(s.replace(" ", "\n  ", 1) for s in statements)]) + "\n}",
        ][self.layout]
        renamed = re.sub(r"\b[pn]\b", lambda name: self.names[name[0]], text)
        return "/* A remark. */\n" * self.lines_above + renamed + "\n"


class Program:
    """The input's first byte picks a chain of calls, and each chain ends in a crash."""

    def __init__(self, chance):
        self.chance, self.functions, self.entries, self.count = chance, [], [], 0
        for _ in range(CHAINS):
            last = chance.choice(FAULTS)
            for _ in range(chance.randint(1, 4)):
                last = self.add([*self.harmless(), last, *self.harmless()])
            self.entries.append(last)

    def harmless(self):
        chosen = self.chance.choices(HARMLESS, k=self.chance.randint(1, 3))
        return [statement.format(k=self.chance.randint(1, 3)) for statement in chosen]

    def add(self, body):
        self.count += 1
        function = Function(f"step{self.count}", self.chance.choice(["a.c", "b.c"]), body)
        self.functions.insert(self.chance.randint(0, len(self.functions)), function)
        return function

    def files(self):
        table = ", ".join(entry.name for entry in self.entries)
        main = (
            "int main(int argc, char **argv) {\n"
            f"    void (*chains[])(char *, int) = {{{table}}};\n"
            '    chains[fgetc(fopen(argv[1], "r"))](calloc(4, 1), 1);\n}\n'
        )
        declared = "".join(f"void {f.name}(char *, int);\n" for f in self.functions)
        texts = {"main.c": main} | {
            file: "".join(f.text() for f in self.functions if f.file == file)
            for file in ("a.c", "b.c", "c.c")
        }
        files = {file: f'#include "common.h"\n{text}' for file, text in texts.items()}
        return files | {"common.h": COMMON + declared, "support.c": SUPPORT, "Makefile": MAKEFILE}

    def rename(self, function):
        function.name += "_renamed"

    def rename_variables(self, function):
        function.names = {"p": "block", "n": "total"}

    def move(self, function):
        function.file = self.chance.choice(["a.c", "b.c", "c.c"])
        self.functions.sort(key=lambda other: other is function)

    def extract(self, function):
        start = self.chance.randrange(len(function.body))
        end = self.chance.randint(start + 1, len(function.body))
        function.body[start:end] = [self.add(function.body[start:end])]

    def inline(self, function):
        for at, callee in enumerate(function.body):
            if isinstance(callee, Function):
                function.body[at : at + 1] = callee.body
                if self.chance.random() < 0.5:
                    self.functions = [f for f in self.functions if f is not callee or self.uses(f)]
                return

    def uses(self, function):
        return any(s is function for other in self.functions for s in other.body)

    def reformat(self, function):
        function.layout = self.chance.randint(1, 2)

    def shift(self, function):
        function.lines_above += self.chance.randint(1, 9)

    def refactor(self, count):
        edits = (self.rename, self.rename_variables, self.move, self.extract, self.inline)
        for edit in self.chance.choices([*edits, self.reformat, self.shift], k=count):
            edit(self.chance.choice(self.functions))

    def add_fault(self, chain):
        """Somewhere on the way to the old one, and unlike it."""
        places, pending, old = [], [(self.entries[chain], 0)], None
        while not old:
            function, at = pending.pop()
            if at < len(function.body):
                statement = function.body[at]
                places.append((function, at))
                pending.append((function, at + 1))
                if isinstance(statement, Function):
                    pending.append((statement, 0))
                elif statement in FAULTS:
                    old = statement
        function, at = self.chance.choice(places)
        function.body.insert(at, self.chance.choice([fault for fault in FAULTS if fault != old]))


def findings(folder, seed, edits):
    """What each chain shows. The first has a new fault."""
    program = Program(random.Random(seed))
    before = program.files()
    program.refactor(edits)
    program.add_fault(0)
    with bench_for(make_repo(folder, before, program.files())) as bench:
        return [bench.try_input(bytes([chain])).finding for chain in range(CHAINS)]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow_beyond(1)
def test_only_the_new_fault_is_a_regression(tmp_path, seed):
    new, *old = findings(tmp_path, seed, edits=6 + 8 * seed)
    assert new == "regression"
    assert set(old) == {"pre-existing"}
