"""The shim keeps the flags that a build needs, and gives code an optimiser only if it must."""

import shutil
import subprocess

import pytest
from judging import OVERFLOW, SAFE, check, reached, trial_of
from projects import build_of, line_of, make_repo, program

from linehound.errors import BuildError
from linehound.runtime.build.build_systems import Recipe
from linehound.runtime.build.built import Method
from linehound.runtime.build.workshop import Workshop

LAST = "int last(int size) {{\n    char items[4] = {{0}};\n    return items[size + {}];\n}}\n"
CALLER = "int last(int);\nint main(int argc, char **argv) { return last(argc - 1); }\n"
OVERFLOWS = "after: stack-buffer-overflow in last < main"
ONLY_INLINE = "inline int twice(int n) { return 2 * n; }\nint use(int n) { return twice(n); }\n"


def make(*commands):
    return {"Makefile": "all:\n" + "".join(f"\t{command}\n" for command in commands)}


def regression(tmp_path, files, path="last.c"):
    before = {"main.c": CALLER, path: LAST.format(2)} | files
    return make_repo(tmp_path / "repo", before, {path: LAST.format(3)})


def single(tmp_path, files, **settings):
    return build_of(make_repo(tmp_path / "repo", files), **settings)


def test_a_makefile_that_was_written_for_gcc_builds(tmp_path):
    flags = "-O3 -Wall -Werror -Wlogical-op -fipa-pta -flto=4 -maccumulate-outgoing-args"
    flags += " --param max-inline-insns-single=9 -fdiagnostics-color=always -masm=intel"
    files = make(
        "echo private > /dev/shm/lock && test $$(cat /dev/shm/lock) = private",
        "echo 'static int unused; int made;' > made.c && $(CC) -Wall -Werror -c made.c",
        "$(CC) -march=nehalem -mpclmul -c wide.c",
        f"$(CC) {flags} -c conftest.c @options",
        "$(CXX) -c dialect.cpp",
        "$(CC) -r -o part.o made.o wide.o",
        "$(CC) -o prog @objects last.h",
    ) | {
        "options": "'-DGREETING=\"two words\"' -O2 @more\r\n",
        "last.h": "int last(int);\n",
        "more": "main.c\n",
        "objects": "-s -Wl,-O1,--as-needed main.o part.o dialect.o conftest.o\n",
        "main.c": f'_Static_assert(sizeof GREETING == 10, "");\nstatic int idle;\n{CALLER}',
        "wide.c": "#if !__PCLMUL__\n#error\n#endif\n"
        "int sum(int n) { return __builtin_ia32_crc32si(0, n); }\n",
        "dialect.cpp": "static_assert(__cplusplus >= 201703);\n"
        "int old(long n) { register int copy{n}; return copy; }\n",
    }
    trial = trial_of(regression(tmp_path, files, "conftest.c"))
    assert (trial.signature, reached(trial)) == (OVERFLOWS, ["conftest.c:3"])


def test_a_flag_of_gcc_that_changes_the_codes_meaning_is_not_dropped(tmp_path):
    with pytest.raises(BuildError, match="sso-struct"):
        single(tmp_path, make("$(CC) -fsso-struct=big-endian -o prog main.c") | {"main.c": SAFE})


def test_a_precompiled_header_is_read_with_each_units_own_flags(tmp_path):
    header = "#ifdef __cplusplus\nconst int speaks = 2;\n#else\nenum { speaks = ONE };\n#endif\n"
    files = make(
        "$(CC) -O2 -DONE=5 all.h",
        "mkdir out && $(CXX) -O2 -x c++-header all.h -o out/all.h.gch",
        "$(CXX) -include out/all.h -Winvalid-pch -c other.cpp",
        "$(CC) -DONE=1 -include all.h -o prog main.c other.o",
    ) | {
        "all.h": header,
        "other.cpp": "static_assert(speaks == 2);\n",
        "main.c": '_Static_assert(speaks == 1, "");\nint main() {}\n',
    }
    assert single(tmp_path, files).programs == ["prog"]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.slow
def test_each_linker_drops_dead_code_and_keeps_a_plug_ins_lines(tmp_path, linker):
    if not shutil.which(f"ld.{linker}"):
        pytest.skip(f"{linker} is not installed")
    compiler = f"$(CC) -fuse-ld={linker} -ffunction-sections -Wl,--gc-sections"
    host = """\
#include <dlfcn.h>
int absent(void);
int dead(void) { return absent(); }
int main(int argc, char **argv) {
    void *plug_in = dlopen("last.so", RTLD_NOW | RTLD_DEEPBIND);
    return ((int (*)(int))dlsym(plug_in, "last"))(argc - 1);
}
"""
    files = make(
        f"{compiler} -shared -fPIC -z defs -o last.so last.c", f"{compiler} -o prog main.c -ldl"
    )
    trial = trial_of(regression(tmp_path, files | {"main.c": host}))
    assert (trial.signature, reached(trial)) == (OVERFLOWS, ["last.c:3"])


def test_a_dead_table_may_name_what_is_missing(tmp_path):
    files = make("$(CC) -ffunction-sections -fdata-sections -Wl,--gc-sections -o prog main.c")
    source = "int absent(void);\nint (*table[])(void) = {absent};\nint main() {}\n"
    build = single(tmp_path, files | {"main.c": source})
    assert build.manifest.concessions == (("main.c", "with no check of global variables"),)


@pytest.mark.slow
def test_only_the_units_that_need_an_optimiser_get_it(tmp_path):
    files = make(
        "$(CC) -O2 -MM fast.c > fast.d && $(CC) -O2 -c fast.c",
        "$(CC) -O2 -o prog main.c last.c port.c fast.o",
    ) | {
        "fast.c": "#ifndef __OPTIMIZE__\n#error Optimise\n#endif\nint fast;\n",
        "port.c": 'static inline void put(int n) { __asm__("# %0" : : "i"(n)); }\n'
        "void start(void) { put(3); }\n",
    }
    run = check(regression(tmp_path, files))
    assert run.summary.outcome == "bug"
    assert list(run.state.notices) == ["Compiled only when optimised: fast.c, port.c"]


@pytest.mark.slow
def test_a_project_that_links_only_when_optimised_is_so_built_on_both_sides(tmp_path):
    dead_call = "int absent(void);\nstatic int on(void) { return 0; }\n"
    dead_call += "int maybe(void) { return on() ? absent() : 0; }\n"
    files = make("$(CC) -O2 -o prog *.c") | {"main.c": OVERFLOW}
    mended = {"main.c": SAFE, "inline.c": ONLY_INLINE, "dead.c": dead_call}
    run = check(make_repo(tmp_path / "repo", files, mended), goal="reproduce")
    assert run.summary.outcome == "bug"
    assert "builds only when optimised" in "".join(run.state.notices)


@pytest.mark.slow
def test_meson_is_optimised_though_a_debug_build_was_asked_for(tmp_path):
    files = {
        "meson.build": "project('p', 'c')\n"
        "executable('prog', 'main.c', 'inline.c', c_pch: 'pch/all.h')\n",
        "pch/all.h": "enum { status };\n",
        "main.c": "int main() { return status; }\n",
        "inline.c": ONLY_INLINE,
    }
    build = single(tmp_path, files)
    assert build.manifest.method.optimised
    assert build.find_program("prog")


def test_a_plain_build_has_no_sanitizer_and_the_projects_own_level(tmp_path):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/main.c").write_text(
        "#if __has_feature(address_sanitizer) || !__OPTIMIZE_SIZE__ || !defined NDEBUG\n"
        "#error\n#endif\nint main() { return 7; }\n"
    )
    method = Method(Recipe("make", "", ""), sanitizers="", optimised=True)
    assert Workshop(method, True, tmp_path / "log").run("cc -Os -DNDEBUG main.c", tmp_path)
    assert subprocess.run([tmp_path / "tree/a.out"]).returncode == 7


@pytest.mark.skipif(not shutil.which("ccache"), reason="ccache is not installed")
def test_the_projects_own_ccache_gives_no_object_of_another_sanitizer(tmp_path):
    source = program("volatile int n = 1 << 30;", "n *= 4;")
    files = make("ccache $(CC) -c main.c", "$(CC) -o prog main.o") | {"main.c": source}
    repo = make_repo(tmp_path / "repo", files)
    build_of(repo)
    build = build_of(repo, sanitizers=("address", "undefined"))
    assert b"__ubsan_handle_mul_overflow" in (build.tree / "main.o").read_bytes()


def test_a_fuzzing_harness_may_call_libfuzzers_mutator(tmp_path):
    harness = """\
unsigned long LLVMFuzzerMutate(char *data, unsigned long size, unsigned long room);
int LLVMFuzzerTestOneInput(char *data, long size) {{
    char copy[1] = {{0}};
    LLVMFuzzerMutate(copy, 1, 1);
    return copy[0] ? data[size - {}] : 0;
}}
"""
    files = make("clang -fsanitize=fuzzer -o prog fuzz.c") | {"fuzz.c": harness.format(1)}
    trial = trial_of(make_repo(tmp_path / "repo", files, {"fuzz.c": harness.format(0)}))
    assert (trial.outcome, reached(trial)) == ("bug", [f"fuzz.c:{line_of(harness, 'return')}"])
