"""A file's role comes from what the build does with it, and an option from the build system."""

import json

import pytest
from projects import build_of, make_repo

from linehound.roles import Roles

USER = '#include "pcm.h"\nint main(void) { return peak(); }\n'
TOOL = '#include "pcm.h"\nint main(int argc, char **argv) { return peak() + !argv[1]; }\n'
PEAK = '#include "pcm.h"\nint peak(void) { return 0; }\n'
# Every name here misleads, or says nothing.
SOURCES = {
    "test/pcm.c": PEAK,
    "test/pcm.h": "int peak(void);\n",
    "examples/sample.c": TOOL,
    "qa/verify.c": USER,
    "qa/helper.c": "int helper;\n",
    "demo.c": USER,
    "vendor/zip.c": "int zip;\n",
}
EXPECTED = {
    **dict.fromkeys(("test/pcm.c", "test/pcm.h", "examples/sample.c"), "product"),
    **dict.fromkeys(("qa/verify.c", "qa/helper.c"), "test"),
    "demo.c": "example",
    "vendor/zip.c": "foreign",
}
CMAKE = "cmake_minimum_required(VERSION 3.16)\nproject(p C)\n"
SYSTEMS = {
    "make": {
        "Makefile": "CFLAGS = -Itest\nall: sample demo\n"
        "libpcm.a: test/pcm.o vendor/zip.o\n\tar rcs $@ $^\n"
        "sample: examples/sample.o libpcm.a\n\t$(CC) -o $@ $< -L. -lpcm\n"
        "demo: demo.o libpcm.a\n"
        "verify: qa/verify.o qa/helper.o libpcm.a\n\t$(CC) -o $@ $^\n"
        "check: verify sample\n\tfor t in verify; do ./$$t; done\n\t./sample demo.c\n"
        "install:\n\tinstall -m755 sample /usr/bin\n\tcd test && cp *.h /usr/include\n"
        "\tcp demo /usr/share/pcm\n"
    },
    "CMake": {
        "CMakeLists.txt": CMAKE + "enable_testing()\ninclude_directories(test)\n"
        "add_library(pcm test/pcm.c vendor/zip.c)\nlink_libraries(pcm)\n"
        "add_executable(sample examples/sample.c)\nadd_executable(demo demo.c)\n"
        "add_executable(verify EXCLUDE_FROM_ALL qa/verify.c qa/helper.c)\n"
        "add_test(NAME verify COMMAND verify)\nadd_test(NAME runs COMMAND sample x)\n"
        "install(TARGETS sample)\ninstall(FILES test/pcm.h DESTINATION include)\n"
    },
    "Meson": {
        "meson.build": "project('p', 'c')\ni = include_directories('test')\n"
        "l = shared_library('pcm', 'test/pcm.c', 'vendor/zip.c')\n"
        "uses = {'link_with': l, 'include_directories': i}\n"
        "test('runs', executable('sample', 'examples/sample.c', install: true, kwargs: uses))\n"
        "test('v', executable('verify', 'qa/verify.c', 'qa/helper.c', kwargs: uses), args: 'x')\n"
        "executable('demo', 'demo.c', kwargs: uses)\ninstall_headers('test/pcm.h')\n"
    },
    "automake": {
        "configure.ac": "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign subdir-objects])\n"
        "AC_PROG_CC\nAC_PROG_RANLIB\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        "Makefile.am": "AM_CPPFLAGS = -Itest\nLDADD = libpcm.a\nnoinst_LIBRARIES = libpcm.a\n"
        "libpcm_a_SOURCES = test/pcm.c vendor/zip.c\ninclude_HEADERS = test/pcm.h\n"
        "bin_PROGRAMS = sample\nsample_SOURCES = examples/sample.c\nnoinst_PROGRAMS = demo\n"
        "check_PROGRAMS = verify\nverify_SOURCES = qa/verify.c qa/helper.c\nTESTS = verify\n",
    },
}


def linking(program, *sources):
    return f"{program}: {' '.join(sources)}\n\t$(CC) -I. -o $@ $^\n"


@pytest.mark.parametrize(
    "system", ["make", "CMake", "Meson", pytest.param("automake", marks=pytest.mark.slow)]
)
@pytest.mark.slow_beyond(1)
def test_the_build_overrules_the_names(tmp_path, system):
    build = build_of(make_repo(tmp_path, SOURCES | SYSTEMS[system]))
    assert {path: build.roles.of(path) for path in EXPECTED} == EXPECTED
    assert build.roles.of(build.find_program("sample")) == "product"
    assert "test/pcm.h" in build.manifest.installed


def test_cmake_is_asked_though_the_user_starts_it(tmp_path):
    repo = make_repo(tmp_path, SOURCES | SYSTEMS["CMake"])
    roles = build_of(repo, build="cmake . && make sample").roles
    assert {path: roles.of(path) for path in EXPECTED} == EXPECTED


LIBRARY = {"pcm.c": PEAK, "pcm.h": "int peak(void);\n"}
UNINSTALLED = {
    "the only program": (
        {"Makefile": linking("sample", "sample.c", "pcm.c"), "sample.c": TOOL} | LIBRARY,
        {"sample": "product", "sample.c": "product"},
    ),
    "all code in one folder": (
        {"Makefile": linking("prog", "test/main.c"), "test/main.c": "int main(void) {}\n"},
        {"prog": "product", "test/main.c": "product"},
    ),
    "a library that only its test compiles": (
        {"Makefile": linking("test", "test.c", "pcm.c"), "test.c": USER} | LIBRARY,
        {"test.c": "test", "pcm.c": "product", "pcm.h": "product"},
    ),
    "a library that tests itself": (
        {"Makefile": linking("self", "pcm.c") + "check:\n\t./self\n"}
        | LIBRARY
        | {"pcm.c": PEAK + "int main(void) {}\n"},
        {"self": "test", "pcm.c": "product"},
    ),
    "a program with a harness in it": (
        {"Makefile": linking("prog", "main.c", "pcm.c")}
        | LIBRARY
        | {"main.c": TOOL + "#ifdef FUZZ\nint LLVMFuzzerTestOneInput() {}\n#endif\n"},
        {"prog": "product", "main.c": "product"},
    ),
    "a program that its test merely starts": (
        {"Makefile": linking("prog", "main.c", "pcm.c") + "check:\n\t./prog\n", "main.c": TOOL}
        | LIBRARY,
        {"prog": "product", "main.c": "product"},
    ),
}


@pytest.mark.parametrize("case", UNINSTALLED)
@pytest.mark.slow_beyond(2)
def test_a_project_that_installs_nothing_still_has_a_product(tmp_path, case):
    files, expected = UNINSTALLED[case]
    roles = build_of(make_repo(tmp_path, files)).roles
    assert {path: roles.of(path) for path in expected} == expected


def test_the_projects_own_folder_says_nothing():
    assert Roles("examples/pcm/").of("examples/pcm/main.c") == "product"
    assert Roles("examples/pcm/").of("examples/pcm/tests/main.c") == "test"


def test_answers_that_a_project_has_spoilt_are_passed_over(tmp_path):
    names = ["loop/x", "a\0b", "/etc/passwd", "../../x", "n" * 5000]
    files = {
        "Makefile": linking("prog", "main.c") + "\tln -s loop loop\n",
        "main.c": "int main(void) {}\n",
        "b/meson-info/meson-info.json": "",
        "b/meson-info/intro-installed.json": json.dumps(dict.fromkeys(names, "bin")),
        "b/meson-info/intro-targets.json": json.dumps([{"type": "executable", "filename": names}]),
        "b/meson-info/intro-tests.json": "[" * 5000,
        "b/meson-info/intro-buildoptions.json": '{"name": 1}',
    }
    build = build_of(make_repo(tmp_path, files))
    assert build.roles.of("main.c") == "product"
    assert all(path.startswith("b/") for path in build.manifest.installed)


OPTIONS = {
    "CMakeLists.txt": CMAKE + 'set(LIMIT 4 CACHE STRING "")\n'
    "if(LIMIT EQUAL 4)\nmessage(FATAL_ERROR small)\nendif()\n"
    "add_executable(prog main.c)\ntarget_compile_definitions(prog PRIVATE SIZE=${LIMIT})\n",
    "meson.build": "project('p', 'c')\nassert(get_option('LIMIT') != 4)\n"
    "executable('prog', 'main.c', c_args: '-DSIZE=@0@'.format(get_option('LIMIT')))\n",
}


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.slow_beyond(1)
def test_a_define_sets_what_the_build_system_declares_and_is_otherwise_a_macro(tmp_path, name):
    files = {
        name: OPTIONS[name],
        "meson_options.txt": "option('LIMIT', value: 4, type: 'integer')\n",
        "main.c": "#if defined LIMIT || SIZE != 9 || OTHER != 2\n#error\n#endif\nint main() {}\n",
    }
    build = build_of(make_repo(tmp_path, files), define=("LIMIT=9", "OTHER=2"))
    assert build.programs == ["linehound-build/prog"]
    assert build.manifest.method.macros == ("OTHER=2",)
