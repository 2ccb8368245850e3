"""What clang says of a library's headers, and the harnesses that follow from it."""

import pytest
from projects import build_of, make_repo

from linehound.runtime.library import api, writing
from linehound.runtime.library.compiling import code_of, compile_test
from linehound.runtime.library.interface import Interface
from linehound.runtime.library.library import Library
from linehound.runtime.source.git import Repository
from linehound.settings import Settings
from linehound.targets import Function
from linehound.tests import Test

PACK = """#ifndef PACK_H
#define PACK_H
#include <stddef.h>
#define OF(parameters) parameters
#define API
#define WIDE(name) name##_8
#define pack_twice(text) (pack_inner(text) * 2)
#ifdef __cplusplus
extern "C" {
#endif
typedef unsigned char byte;
typedef size_t pack_size;
#include "bits.h"
#include "../src/inner.h"

API int pack OF((const byte source[],
                 pack_size n));
  /* Needs at least one byte. */

/* Any text will do. */
API
int WIDE(pack_text)(const char *__restrict text) __attribute__((nonnull));
int pack_fixed(const char key[16]); // Exactly sixteen.
int pack_format(const char *format, ...);
__attribute__((OUTDATED)) int pack_old(const char *text);
int pack_plain(const char *text);
int pack_wide(wchar_t *out, const char *text);
static int pack_helper(const char *text) { return 0; }
#ifdef _WIN32
int pack_windows(const char *text);
#endif
#ifdef __cplusplus
}
#endif
#endif
""".replace("\n", "\r\n")
READER = """#include <string>
namespace pk {
inline namespace v1 {
class Reader {
    int hidden(const char *text);
public:
    enum class Mode { loose, strict };
    using Text = std::string;
    /// The text must not be empty.
    static int read(const Text &text, Mode mode, int depth = 3) { return 0; }
    /// The code must be positive.
    static int read(int code) { return code; }
    static int gone(const char *text) = delete;
    template <class T> static int convert(const char *text) { return 0; }
protected:
    struct Part { int size(const char *text); };
};
}
namespace detail { int scan(const char *text); }
namespace { int local(const char *text); }
}
"""
SOURCE = """#include "pack.h"
int pack(const byte *source, size_t n) { return 0; }
int pack_text_8(const char *text) { return 0; }
int pack_inner(const char *text) { return 0; }
/* The text must be ASCII. */
int
pack_plain(const char *text) { return 0; }
int pack_count;
"""
FILES = {
    "Makefile": "libpack.a: src/pack.o\n\t$(AR) rcs $@ $^\n"
    "CFLAGS = -Iinclude -DOUTDATED=deprecated\n",
    "include/pack.h": PACK,
    "include/bits.h": "#ifndef BITS_H\n#define BITS_H\nint pack_bits(byte b);\n#endif\n",
    "include/a_win.h": "#include <windows.h>\n#error only for Windows\nHANDLE pack_open(void);\n",
    "include/same_guard.h": "#ifndef PACK_H\n#define PACK_H\nint pack_other(int n);\n#endif\n",
    "include/crash.h": "#pragma clang __debug crash\n",
    "include/reader.hpp": READER,
    "src/inner.h": "int pack_inner(const char *text);\n",
    "src/pack.c": SOURCE,
}


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return make_repo(tmp_path_factory.mktemp("declarations") / "repo", FILES, {"README": "Packs."})


@pytest.fixture(scope="module")
def interface(repo):
    return Interface(Library(build_of(repo), Settings()))


def declaration(interface, name, line=1):
    return interface.declaration(Function("src/pack.c", line, line, name))


def program(code, name="test.c"):
    return Test.of_source(name, code.encode(), is_generated=True)


def test_only_what_a_caller_can_use_is_public_whatever_other_headers_do(interface):
    in_c = ("", "_text_8", "_fixed", "_format", "_old", "_plain", "_bits", "_open", "_other")
    in_c += ("_wide",)
    in_cxx = {"pk::v1::Reader::read", "pk::v1::Reader::convert"}
    assert set(interface.signatures) == {f"pack{ending}" for ending in in_c} | in_cxx
    assert interface.signatures["pack_bits"][0].parameters[0].type.kind == "UChar"


@pytest.mark.parametrize(
    ("name", "comment", "ending"),
    [
        ("pack", "/* Needs at least one byte. */", "pack_size n));"),
        ("pack_text_8", "/* Any text will do. */", "((nonnull));"),
        ("pack_fixed", "// Exactly sixteen.", "key[16]);"),
        ("pack_plain", "/* The text must be ASCII. */", "pack_plain(const char *text);"),
    ],
)
def test_a_declaration_has_its_own_comment(interface, name, comment, ending):
    found = declaration(interface, name, line=6)
    assert (found.header, found.comment) == ("pack.h", comment)
    assert comment in found.text and ending in found.text


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("pack", "pack((const unsigned char *)source, size)"),
        ("pack_text_8", "pack_text_8(text)"),
        ("pk::v1::Reader::read", "Reader::read(std::string((const char *)data, size), (pk::"),
        *((name, None) for name in ("pack_fixed", "pack_format", "pack_old", "pack_wide")),
        ("pk::v1::Reader::convert", None),
    ],
)
def test_a_harness_follows_the_real_types(repo, interface, name, call):
    repository = Repository(repo)
    tree = repository.tree(repository.resolve("HEAD"))
    described = api.describe(interface, [declaration(interface, name)], tree)
    written = [test for _, test in writing.WrittenTests(interface, described, tree).harnesses()]
    assert described.is_cxx == ("::" in name) and len(written) == bool(call)
    for test in written:
        assert call in test.files[test.command.program].decode()
        compile_test(interface.library, test.command.program, code_of(test))


def test_a_call_is_known_by_its_overload_and_not_by_its_name(interface):
    code = """#include "reader.hpp"
int pack(int n) { return n; }
int main() { return pack(1) + pk::Reader::read(1) + pk::Reader::convert<int>(""); }
"""
    read, convert = interface.calls(program(code, "test.cpp"))
    assert (read.name, read.comment) == ("Reader::read", "/// The code must be positive.")
    assert convert.name == "Reader::convert"


@pytest.mark.parametrize(
    ("above", "value", "private"),
    [
        ('#include "pack.h"', 'pack_twice("")', None),
        ("int pack_plain(const char *);", 'pack_plain("")', None),
        ('#include "pack.h"', 'pack_inner("")', "pack_inner"),
        ("extern int pack_count;", "pack_count", "pack_count"),
    ],
)
def test_a_test_that_names_what_is_private_trespasses(interface, above, value, private):
    test = program(f"{above}\nint main(void) {{ return {value}; }}\n")
    said = interface.trespass(test, compile_test(interface.library, "test.c", code_of(test)))
    assert said == (private and f"the test uses {private}, which no public header declares")
