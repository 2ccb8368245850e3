"""What the names of functions and the paths of files say."""

import pytest

from linehound.roles import Roles
from linehound.runtime.source.names import RELEASE, bare_name, files_called, included_by


@pytest.mark.parametrize(
    ("function", "bare"),
    [
        ("parse", "parse"),
        ("xml::Node<char>::find<std::pair<int, int>>", "find"),
        ("char const* (anonymous namespace)::die<int>", "die"),
        ("text::name[abi:cxx11]", "name"),
        ("Key::operator<=>", "operator<=>"),
        ("Key::operator bool", "operator bool"),
    ],
)
def test_a_bare_name_is_what_a_call_has(function, bare):
    assert bare_name(function) == bare


def test_a_whole_path_wins_over_those_that_end_in_it():
    assert files_called("a.c", ["lib/a.c", "a.c"]) == ["a.c"]
    assert files_called("a.c", ["lib/a.c", "src/a.c", "data.c"]) == ["lib/a.c", "src/a.c"]


@pytest.mark.parametrize("path", ["t/a.c", "check_list.c", "regress/a.c", "fuzz/a.c", "check.sh"])
def test_a_test_is_known_by_its_path(path):
    assert Roles().is_test(path)


@pytest.mark.parametrize("path", ["checksum.c", "src/typecheck.c", "src/spec.c", "latest.c"])
def test_code_that_is_named_a_little_like_a_test_is_none(path):
    assert not Roles().is_aside(path)


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_includes_are_found_however_a_file_is_saved(end):
    lines = (b'\xef\xbb\xbf#include "a.h"', b"  # include <sys/b.h>", b'// #include "c.h"')
    source = end.join([*lines, b'/* Last. */ #include"d.h"'])
    assert included_by(source) == ["a.h", "sys/b.h", "d.h"]
    assert included_by(source, brackets=False) == ["a.h", "d.h"]


def test_a_vague_word_frees_only_in_a_call_with_one_argument():
    freeing = ("fclose", "cJSON_Delete(item);", "object_put(root);", "g_unref(o);")
    others = ("db_put", "db_put(db, key);", "puts(text);", "is_finite(x);")
    assert list(filter(RELEASE.search, (*freeing, *others))) == list(freeing)
