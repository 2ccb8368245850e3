"""While a commit is prepared, the user is told the phase and how far it has come."""

import io

from projects import make_repo, program
from rich.console import Console

from linehound.phrases import Doing
from linehound.report import live
from linehound.runtime.build.progress import progress_of
from linehound.settings import Settings
from linehound.workflows.prepare import Preparer

CMAKE = "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nadd_executable(prog main.c b.c)\n"


def test_each_phase_is_told_with_its_units(tmp_path):
    files = {"CMakeLists.txt": CMAKE, "main.c": program(), "b.c": f"int b; // {tmp_path}\n"}
    told = []
    settings = Settings(repo=str(make_repo(tmp_path, files)), run="prog")
    Preparer(settings, told.append, guided=True).line("main.c:13", "HEAD")
    assert [
        text for text in dict.fromkeys(told) if isinstance(text, Doing) and "1 of" not in text
    ] == [
        "Configuring HEAD",
        "",
        "Compiling HEAD: 0 of 2 units",
        "Compiling HEAD: 2 of 2 units",
        "Reading the call graph: 0 of 2 units",
        "Reading the call graph: 2 of 2 units",
    ]


def test_a_unit_that_is_compiled_as_libtool_does_counts_once(tmp_path):
    twice = "cc -fPIC -c main.c -o .libs/m.o; cc -c main.c -o m.o"
    rules = f"prog:\n\tmkdir .libs; {twice}; cc m.o -o $@\n"
    files, told = {"Makefile": rules, "main.c": f"{program()}// {tmp_path}\n"}, []
    settings = Settings(repo=str(make_repo(tmp_path, files)), run="prog")
    Preparer(settings, told.append, guided=False).line("main.c:13", "HEAD")
    assert [text for text in told if text.startswith("Compiling")][-1].endswith(" 1 unit")


def test_the_time_left_follows_from_the_pace_so_far():
    assert progress_of(10, 40, 1) == "10 of 40 units"
    assert progress_of(10, 40, 11) == "10 of 40 units, about 35 s left"
    assert progress_of(100, 900, 120) == "100 of 900 units, about 16 min left"
    assert progress_of(41, 40, 11) == "41 units"


def test_a_log_gets_a_line_for_a_phase_that_lasts_and_then_few(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(live, "time", type("Time", (), {"monotonic": lambda: clock[0]}))
    with live.progress(Console(file=(output := io.StringIO()))) as display:
        for name, seconds in (("Configuring", 2), ("Compiling", 21), ("Reading", 4)):
            for second in range(seconds):
                display.tell(Doing(f"{name}: {second}"))
                clock[0] += 1
            display.tell(Doing())
    assert output.getvalue() == "  Compiling: 3\n  Compiling: 19\n  Reading: 3\n"


def test_a_terminal_shows_the_phase_at_once(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    with live.progress(Console(file=(output := io.StringIO()), force_terminal=True)) as display:
        display.tell(Doing("Compiling [b]it: 1 of 2 units"))
        assert "Compiling [b]it: 1 of 2 units" in output.getvalue()
