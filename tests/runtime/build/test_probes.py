"""A probe hears what gcc would say, so that a project is configured as it is for its makers."""

import shutil

import pytest
from projects import build_of, make_repo

from linehound.runtime.native import clang

# It compiles with a warning, and so must pass unless the probe gives -Werror.
WARNED = "int n __attribute__((not_an_attribute)); int main(void) { return 0; }"
# Since version 16 clang rejects each statement, and gcc 12 none.
OLD = "main() { char *p = 1; int (*f)(char) = main; exit(0); }"
ANSWERS = {"WARNED": 1, "STRICT": 0, "CLEAN": 1, "OLD": 1}
CLEAN = "int main(void) { return 0; }"
GCC_ONLY = "-fipa-pta -Wlogical-op -maccumulate-outgoing-args -finline-limit=9"


def main_that_expects(**more):
    """It has a warning too, which the project's -Werror must not make an error."""
    checks = "".join(
        f"#if {'!' * wanted}({name} + 0)\n#error wrong answer for {name}\n#endif\n"
        for name, wanted in (ANSWERS | more).items()
    )
    return f'#include "answers.h"\n{checks}{WARNED}\n'


def assert_builds(tmp_path, files):
    build = build_of(make_repo(tmp_path / "repo", files))
    assert build.manifest.failure is None
    assert build.find_program("prog")
    assert not build.manifest.method.optimised


@pytest.mark.slow
def test_autoconf(tmp_path):
    def probe(name, flags, source):
        return (
            f'CFLAGS="{GCC_ONLY} {flags}"\n'
            f"AC_LINK_IFELSE([AC_LANG_SOURCE([[{source}]])],"
            f" [echo '#define {name} 1' >>answers.h])\n"
        )

    script = f'AC_INIT([p], [1])\nCFLAGS="{GCC_ONLY}"\nAC_PROG_CC\n'
    script += probe("WARNED", "", WARNED) + probe("STRICT", "-Werror", WARNED)
    script += probe("CLEAN", "-Werror", CLEAN) + probe("OLD", "", OLD)
    script += probe("FOREIGN", "-Werror -mfpu=neon", CLEAN)
    files = {
        "configure.ac": f"{script}AC_OUTPUT\n",
        "Makefile": f"prog:\n\t$(CC) {GCC_ONLY} -Werror -o prog main.c\n",
        "main.c": main_that_expects(FOREIGN=0),
    }
    assert_builds(tmp_path, files)


def test_cmake_with_a_precompiled_header(tmp_path):
    script = f"""\
cmake_minimum_required(VERSION 3.16)
project(p C)
include(CheckCCompilerFlag)
set(CMAKE_C_FLAGS "{GCC_ONLY}")
check_c_source_compiles([[{WARNED}]] WARNED)
check_c_source_compiles([[{OLD}]] OLD)
check_c_compiler_flag(-msse4.2 CLEAN)
check_c_compiler_flag(-fof-no-compiler UNKNOWN)
string(APPEND CMAKE_C_FLAGS " -Werror")
check_c_source_compiles([[{WARNED}]] STRICT)
foreach(name WARNED OLD CLEAN UNKNOWN STRICT)
  file(APPEND ${{CMAKE_SOURCE_DIR}}/answers.h "#define ${{name}} ${{${{name}}}}\\n")
endforeach()
add_executable(prog main.c)
target_precompile_headers(prog PRIVATE once.h)
"""
    # With no gcc to ask, any -f flag is taken for one of its own.
    source = main_that_expects(UNKNOWN=int(not shutil.which("gcc"))) + "struct once once;\n"
    files = {"CMakeLists.txt": script, "once.h": "struct once { int n; };\n", "main.c": source}
    assert_builds(tmp_path, files)


def test_meson(tmp_path):
    script = f"""\
project('p', 'c', default_options: ['werror=true'])
cc = meson.get_compiler('c')
add_project_arguments('{GCC_ONLY}'.split(), language: 'c')
answers = configuration_data()
answers.set10('WARNED', cc.compiles('{WARNED}'))
answers.set10('STRICT', cc.compiles('{WARNED}', args: '-Werror'))
answers.set10('CLEAN', cc.has_argument('-Wshadow'))
answers.set10('OLD', cc.compiles('main() {{ char *p = 1; }}'))
answers.set10('FOREIGN', cc.has_argument('-mfpu=neon'))
configure_file(output: 'answers.h', configuration: answers)
executable('prog', 'main.c')
"""
    assert_builds(tmp_path, {"meson.build": script, "main.c": main_that_expects(FOREIGN=0)})


@pytest.fixture(params=["chosen", "newest"])
def each_clang(request, monkeypatch):
    if request.param == "newest":
        newest = max(clang.installed())
        if newest in ("clang", f"clang-{clang.chosen().version}"):
            pytest.skip("there is no newer clang")
        monkeypatch.setenv(clang.VARIABLE, newest)


@pytest.mark.slow_beyond(1)
def test_a_script_and_a_makefile_with_probes_of_their_own(tmp_path, each_clang):
    script = f"""\
#!/bin/sh
probe() {{
    echo "$3" > conftest.c
    cc {GCC_ONLY} $2 -c conftest.c >>log 2>&1 && cc -o try conftest.o && echo "#define $1 1"
}}
{{
    probe WARNED '' '{WARNED}'
    probe STRICT -Werror '{WARNED}'
    probe CLEAN -Werror '{CLEAN}'
    probe OLD '' '{OLD}'
    cc -Werror -o try warned.c 2>/dev/null && echo '#define TRACKED 1'
}} > answers.h
rm conftest.c try
"""
    makefile = f"""\
try = $(shell echo '$(2)' | $(CC) -Werror -Wlogical-op -xc -c - -o t.o 2>/dev/null && echo -D$(1))
accepts = $(shell $(CC) -Werror $(2) -c -x c /dev/null -o /dev/null 2>/dev/null && echo -D$(1))
FOUND := $(call try,PIPED_CLEAN,{CLEAN}) $(call try,PIPED_STRICT,{WARNED})
FOUND += $(call accepts,NATIVE,-msse4.2) $(call accepts,FOREIGN,-mfpu=neon)
prog:
\t$(CC) $(FOUND) -Werror -o prog main.c old.c
"""
    source = main_that_expects(TRACKED=0, PIPED_CLEAN=1, PIPED_STRICT=0, NATIVE=1, FOREIGN=0)
    files = {"configure": script, "Makefile": makefile, "warned.c": WARNED, "main.c": source}
    assert_builds(tmp_path, files | {"old.c": OLD.replace("main", "old")})


@pytest.mark.slow
def test_a_committed_configure_that_lags_behind_its_source_is_made_anew(tmp_path):
    files = {
        "configure.ac": "AC_INIT([p], [1])\necho 'UNITS = main.c added.c' > units\n",
        "configure": "echo 'UNITS = main.c' > units\n",
        "Makefile": "include units\nprog:\n\t$(CC) -o prog $(UNITS)\n",
        "main.c": "int added(void);\nint main() { return added(); }\n",
        "added.c": "int added(void) { return 0; }\n",
    }
    assert_builds(tmp_path, files)
