"""Only what leads to the change is built, as the graph of the project's targets tells."""

import contextlib
import functools
import math

import pytest
from projects import commit, make_repo

from linehound.runtime.build.builder import Builder
from linehound.runtime.build.goals import Needs
from linehound.runtime.source.git import Repository
from linehound.runtime.suite.detection import find_suite
from linehound.runtime.suite.view import BuiltSuite
from linehound.settings import Settings

CALLER = "int core(void);\nint main(void) { return core(); }\n"
SOURCES = {
    "core.c": "int core(void) { return 0; }\n",
    "other.c": "int other;\n",
    "prog.c": f'const char *started = "libexec/helper";\n{CALLER}',
    **dict.fromkeys(("second.c", "test_core.c", "bench_core.c"), CALLER),
    **dict.fromkeys(("tool.c", "helper.c"), "int main(void) {}\n"),
}
RULES = {
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.16)
project(p C)
add_library(core core.c)
add_library(other other.c)
foreach(name prog second test_core bench_core)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} core)
endforeach()
add_executable(tool tool.c)
add_executable(helper helper.c)
add_executable(excluded EXCLUDE_FROM_ALL core.c)
add_custom_target(docs ALL false)
add_custom_target(data ALL touch data)
enable_testing()
add_test(core test_core)
""",
    "meson.build": """\
project('p', 'c')
core = static_library('core', 'core.c')
static_library('other', 'other.c')
foreach name : ['prog', 'second', 'bench_core']
  executable(name, name + '.c', link_with: core)
endforeach
test('core', executable('test_core', 'test_core.c', link_with: core))
executable('tool', 'tool.c')
executable('helper', 'helper.c')
executable('excluded', 'core.c', build_by_default: false)
custom_target('docs', output: 'docs', command: ['false'], build_by_default: true)
custom_target('data', output: 'data', command: ['touch', 'data'], build_by_default: true)
""",
}
CORE = frozenset({"core.c", "README"})


@pytest.fixture(scope="module", params=RULES)
def build_for(request, tmp_path_factory):
    files = SOURCES | {request.param: RULES[request.param]}
    repo = make_repo(tmp_path_factory.mktemp("goals"), files)
    return functools.cache(functools.partial(built, repo))


def built(repo, needs, revision="HEAD"):
    repository = Repository(repo)
    builder = Builder(repository, Settings(), lambda text: None, revision)
    return builder.build(repository.tree(repository.resolve(revision)), revision, needs=needs)


def compiled(build):
    assert build.manifest.failure is None and (build.tree / "linehound-build/data").exists()
    return {build.source_of(command).removesuffix(".c") for command in build.manifest.commands}


def test_a_named_program_is_built_alone_with_those_that_it_starts(build_for):
    build = build_for(Needs(CORE, ("prog",), starts_no_others=True))
    assert compiled(build) == {"core", "prog", "helper"}
    assert build.manifest.goals.units == 3


def test_any_program_may_write_the_samples_that_the_project_lacks(build_for):
    build = build_for(Needs(CORE, ("prog",), starts_no_others=True, starts_any=True))
    assert "tool" in compiled(build)


def test_a_named_program_does_not_wait_for_the_test_that_the_commit_changes(build_for):
    build = build_for(Needs(CORE | {"test_core.c"}, ("prog",), starts_no_others=True))
    assert compiled(build) == {"core", "prog", "helper"}


def test_what_links_the_change_is_built_and_other_tools_wait_for_the_tests(build_for):
    build = build_for(Needs(CORE))
    assert compiled(build) == {"core", "prog", "helper", "second", "test_core"}
    later = find_suite(build, None).build
    assert "tool" in later and "bench" not in later and "docs" not in later


def test_a_changed_header_may_reach_all_but_the_manual_and_the_benchmarks(build_for):
    build = build_for(Needs(CORE | {"core.h"}))
    assert compiled(build) == {name.removesuffix(".c") for name in SOURCES} - {"bench_core"}


AUTOMAKE = {
    "configure.ac": "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAC_PROG_RANLIB\n"
    "AC_CONFIG_FILES([Makefile tools/Makefile doc/Makefile])\nAC_OUTPUT\n",
    "Makefile.am": """\
SUBDIRS = tools . doc
noinst_LIBRARIES = libcore.a
libcore_a_SOURCES = core.c
bin_PROGRAMS = prog second unity
noinst_PROGRAMS = debug selftest bench
LDADD = libcore.a
debug_SOURCES = prog.c
man_MANS = prog.1
prog.1:
\tfalse
BUILT_SOURCES = made.h
made.h:
\techo '#define MADE' >$@
all-local:
\tsh ./hook
""",
    "hook": "",
    "doc/Makefile.am": "all-local:\n\tfalse\n",
    "tools/Makefile.am": "noinst_PROGRAMS = gen\n",
    "tools/gen.c": '#include <stdio.h>\nint main(void) { puts("table"); }\n',
    "core.c": SOURCES["core.c"],
    "prog.c": f'#include "made.h"\n{CALLER}',
    "unity.c": '#include "second.c"\n',
    **dict.fromkeys(("second.c", "selftest.c", "bench.c"), CALLER),
}


@pytest.fixture(scope="module")
def automake(tmp_path_factory):
    """In its last commit, a script runs a program on which no rule depends, and hides errors."""
    repo = make_repo(tmp_path_factory.mktemp("automake"), AUTOMAKE)
    commit(repo, {"hook": "[ -e table ] || tools/gen >table 2>/dev/null || true\n"})
    return repo


def test_automake_builds_a_named_program_without_its_twin_or_the_manual(automake):
    needs = Needs(frozenset({"prog.c"}), ("prog",), starts_no_others=True)
    build = built(automake, needs, "HEAD^")
    assert build.manifest.failure is None and build.programs == ["prog"]
    assert not any((build.tree / name).exists() for name in ("debug", "prog.1", "tools/gen"))


def test_automake_builds_what_holds_the_change_and_leaves_the_rest_to_the_tests(automake):
    build = built(automake, Needs(frozenset({"second.c"})), "HEAD^")
    assert build.manifest.failure is None and build.programs == ["second", "unity"]
    with contextlib.ExitStack() as cleanup:
        suite = BuiltSuite(find_suite(build, None), build, Settings(), math.inf, cleanup)
        assert list(suite.cases) == ["selftest"] and not suite.errors


@pytest.mark.slow
def test_a_changed_library_or_generator_may_reach_all_of_automakes_programs(automake):
    for changed in ("core.c", "tools/gen.c"):
        programs = built(automake, Needs(frozenset({changed})), "HEAD^").programs
        assert {*programs} == {"prog", "second", "unity", "debug", "selftest", "tools/gen"}


def test_all_is_built_anew_if_a_rule_misses_a_program_in_silence(automake):
    build = built(automake, Needs(frozenset({"prog.c"}), ("prog",), starts_no_others=True))
    assert build.source_bytes("table") == b"table\n"
    assert "bench" in build.programs and not build.manifest.goals.later
