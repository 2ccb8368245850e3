"""A line is credited when its text ran, whatever the compiler calls it, and never otherwise.

A marked line ends with the inputs on which it runs, as in `//: a b`. Each is one letter.
"""

import contextlib

import pytest
from judging import InputBench, preparer, settings_for
from msgspec.structs import replace
from projects import make_repo

from linehound.runtime.build.line_map import LineMap
from linehound.runtime.build.stand_ins import StandIns
from linehound.targets import Line, Target

LABELS = """\
int labels(int c) {
    int n = 0;
    switch (c) {
    case 'a':                   //: a
        n++;
        break;                  //: a
#ifdef NEVER
    case 'x':                   //:
#endif
    case 'b':                   //: b c
    case 'c':                   //: b c
        /* A remark. */         //:
#ifdef NEVER
        n--;
#endif
        n += 2;
        break;
    case 'd': {                 //: d
        int unset;
        unset = 1;
    }
    case 'e':                   //: d e
    {
        goto out;               //: d e
    }
    case 'y':
    again:                      //: f
        n++;
        break;                  //: f
    case 'z':                   //:
        return 9;               //:
    case 'w' ... 'v' + 1:
        return 8;               //:
    case 'f':;
    case 'g':
    default:                    //: f g
        if (c == 'f')
            goto again;
    }
    return n;
out:                            //: d e
    return -1;
}
"""
MACROS_H = """\
#define SUM(a, b) ((a) + (b))
#define CALL(...) use(SUM(__VA_ARGS__))
#define WHEN(test, n) do { /* only then */ \\
        if (test) use(n); \\
    } while (0)
#define LOCKED(block) do { use(0); block use(1); } while (0)
#define NAMED(a, b) use(a + sizeof #b)
/*
#define SUM(a, b) (a)
*/
"""
MACROS = """\
#include "macros.h"
static int use(int n) { return n; }
static int pair(int a, int b) { return a + b; }
int macros(int c) {
    if (c == 'a') {
        CALL(c *
             2                  //: a
             , c                //: a
             + 1);              //: a
        WHEN(c >
             'x',               //: a
             c + 1);            //:
        NAMED(c,
              c + 2);           //:
        LOCKED({
            c++;                //: a
            // A remark.        //:
            if (c == 0)         //: a
                c--;            //:
            c += 2;             //: a
            if (c) break;
            c += 3;             //:
        });
        LOCKED(c++;
               c--;);           //: a
        use(SUM(c == 0 &&
                c > 1,          //:
                c));            //: a
        pair(c,
#ifdef NEVER
             6 +                //:
#endif
             c);
        pair(c,
             7);                //: a
    }
    if (c == 'z') pair(c,
                       8);      //:
    return c;
}
"""
CXX = """\
#include <coroutine>
#include <cstdlib>
#include <string>
struct Task {
    struct promise_type {
        Task get_return_object() { return {decltype(handle)::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        std::suspend_always yield_value(int) { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<promise_type> handle;
};
static Task count(int n) {
    std::string first(40, 'x');         //: b c d e f g
    co_yield n;                         //: b c d e f g
    {
        std::string second = first;     //: c d e f g
        co_yield second.size();         //: c d e f g
        n++; }                          //: d e f g
    int kept[2] = {n, n};               //: d e f g
    co_yield std::string("y").size();   //: d e f g
    co_yield kept[1] + 2;               //: e f g
    n++; }                              //: f g
static void raise_on(int c) {
    if (c == 'a') throw 1;
    if (c == 'b') throw 'b';
    if (c == 'c') throw 1.0;
}
static void passes(int c) {
    std::string name(40, 'x');
    raise_on(c);
    name += "y"; }                      //: d e f g
static int catches(int c) {
    try {
        std::string name(40, 'x');
        passes(c);
        c++; }                          //: d e f g
    catch (int) { c++; }                //: a
    catch (char) {                      //: b
        c--;                            //: b
    }
    catch (...) {                       //: c
        std::exit(0);
    }
    return c; }                         //: a b d e f g
extern "C" int cxx(int c) {
    Task task = count(c);
    for (int i = 'a'; i < c && !task.handle.done(); i++)
        task.handle.resume();
    task.handle.destroy();
    return catches(c);
}
"""


def function(name, letter):
    return (
        f"static int {name}_(int c) {{\n    if (c == '{letter}')\n"
        f"        return 1; //: {letter.strip('z')}\n    return 0;\n}}\n"
        f"int {name}(int c) {{ return {name}_(c); }}\n"
    )


def generated(origin, name, letter):
    return f'/* Generated. */\n\n#line 1 "{origin}"\n{function(name, letter)}'


RULES = ["a { n++; } //: a", "b { n--; } //: b", "c ;", "d { n++; } //: d"]
# As flex does it: the `break` after an action counts as the next rule's line.
ACTIONS = "".join(
    f"case '{rule[0]}':\n#line {number} \"words.l\"\n{rule[2:].partition('//')[0]}\n\tbreak;\n"
    for number, rule in enumerate(RULES, 1)
)
HALF = "static int half(int c) { return c / 2; } //: a b c\n"
GENERATED = {
    "one/scan.rl": function("one", "a"),
    "one/scan.c": generated("scan.rl", "one", "a"),
    "two/scan.rl": function("two", "b"),
    "two/scan.c": generated("scan.rl", "two", "b"),
    "scan.rl": function("unused", "z"),
    "grammar/far.y": function("far", "c"),
    "made/far.c": generated("/home/someone/project/grammar/far.y", "far", "c"),
    "grammar/up.re": function("up", "d"),
    "made/up.c": generated("../grammar/up.re", "up", "d")
    + '#line 2 "up.c"\nint back(int c) {\n    return c; //: e\n}\n',
    "grammar/words.l": "\n".join(RULES),
    "made/words.c": f"int words(int c) {{\nint n = 0;\nswitch (c) {{\n{ACTIONS}}} return n; }}\n",
    "made/lost.c": generated("../../elsewhere/lost.peg", "lost", "f"),
}
COPIED = {
    "lib/half.h": HALF,
    "other/half.h": HALF.replace("c / 2", "c / 3").replace(" a b c", ""),
    "lib/linked.h": function("linked", "d"),
    "lib/config.h.in": "static int room(int c) {\n    switch (c) {\n    case 'e': //: e\n"
    "        return @ROOM@; //: e\n    }\n    return 0;\n}\n",
    "first.c": '#include "out/half.h"\n#include "out/linked.h"\n#include "out/config.h"\n'
    "int first(int c) { return room(c) + (c == 'a' ? half(c) : 0); }\n",
    "second.c": "#include \"out/again.h\"\nint second(int c) { return c == 'b' ? half(c) : 0; }\n",
    "third.c": "#include \"lib/half.h\"\nint third(int c) { return c == 'c' ? half(c) : 0; }\n",
}
KINDS = {
    "labels": {"labels.c": LABELS},
    "macro-arguments": {"macros.c": MACROS, "macros.h": MACROS_H},
    "coroutines-and-exceptions": {"cxx.cpp": CXX},
    "line-directives": GENERATED,
    "copied-headers": COPIED,
}
CALLED = "labels macros one two far up lost words linked first second third cxx".split()  # noqa: SIM905
MAIN = (
    "#include <stdio.h>\n"
    + "".join(f"int {name}(int);\n" for name in (*CALLED, "back"))
    + "int main(void) {\n    int c = getchar();\n    if (c == 'e') back(c);\n"
    + "".join(f"    {name}(c);\n" for name in CALLED)
    + "}\n"
)
MAKEFILE = """\
prog:
\tmkdir out && cp lib/half.h out && cp lib/half.h out/again.h && ln -s ../lib/linked.h out
\tsed s/@ROOM@/8/ lib/config.h.in > out/config.h
\t$(CXX) -std=c++20 -c cxx.cpp
\t$(CC) -o prog *.c */*.c cxx.o -lstdc++
"""
MARKED = {
    Line(path, number): text.partition("//:")[2].split()
    for files in KINDS.values()
    for path, source in files.items()
    for number, text in enumerate(source.split("\n"), 1)
    if "//:" in text
}


@pytest.fixture(scope="module")
def credited(tmp_path_factory):
    """For each marked line, the inputs that are said to reach it."""
    files = {path: source for files in KINDS.values() for path, source in files.items()}
    repo = make_repo(
        tmp_path_factory.mktemp("credit"), files | {"main.c": MAIN, "Makefile": MAKEFILE}
    )
    prepared = preparer(repo, run="prog").line("labels.c:2", "HEAD")
    build, version = prepared.builds["after"], prepared.subject.sides["after"]
    stand_ins = StandIns(build, LineMap.of(build, "prog"), prepared.trees["after"].files)
    targets = tuple(Target(line, stand_ins.probes(line)) for line in MARKED)
    subject = replace(prepared.subject, sides={"after": replace(version, targets=targets)})
    bench = InputBench(subject, prepared.builds, settings_for(repo, run="prog"))
    with contextlib.closing(bench):
        runs = {letter: bench.try_input(letter.encode()).sides["after"] for letter in "abcdefg"}
    return {line: [c for c, run in runs.items() if line in run.reached] for line in MARKED}


@pytest.mark.parametrize("kind", KINDS)
def test_a_line_is_credited_exactly_on_the_inputs_that_run_it(credited, kind):
    lines = [line for line in MARKED if line.path in KINDS[kind]]
    wrong = {str(line): credited[line] for line in lines if credited[line] != MARKED[line]}
    assert lines
    assert wrong == {}
