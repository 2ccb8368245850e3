"""A changed macro that only callers use is called like a function."""

import contextlib

import pytest
from judging import PATIENT
from projects import commit, make_repo

from linehound.runtime.build.built import Build
from linehound.runtime.discover.starts import StartFinder
from linehound.runtime.execute.testbench import Testbench
from linehound.runtime.sequences.search import SequenceSearch
from linehound.settings import Settings
from linehound.tasks import FindTests
from linehound.workflows.prepare import Preparer

# The body of each on the parent, and on the commit.
MACROS = {
    "tag_is_known(text, n)": ("!tag_compare((text), (n))", "(tag_compare((text), (n)) != 0)"),
    "tag_is_other(text, n)": ("tag_compare(text, n)", "(tag_compare(text, n) != 0)"),
    "ROUNDED_(n)": ("(((n) + 7) / 8)", "((n) / 8 + 1)"),
    "TAG_BYTES(bits)": ("ROUNDED_(bits)", "ROUNDED_(bits)"),
    "tag_size(tag)": ("(tag)->size", "((tag)->size)"),
    "tag_is(word)": ("!tag_compare(word, strlen(word))", "!tag_compare(word, sizeof(word) - 1)"),
    "tag_first(tag)": ("*(char *)(tag)", "(*(char *)(tag))"),
    "TAG_SPARE": ("8", "16"),
}
FILES = {
    "Makefile": "libtag.a: tag.o\n\tar rcs $@ $^\n",
    "tag.c": '#include "tag.h"\nint tag_compare(const char *text, size_t size) { return size; }\n',
}


def header(side):
    lines = (f"#define {head} {bodies[side]}\n" for head, bodies in MACROS.items())
    return "#include <stddef.h>\nint tag_compare(const char *text, size_t size);\n" + "".join(lines)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    repo = make_repo(tmp_path_factory.mktemp("macros"), FILES | {"tag.h": header(0)})
    commit(repo, {"tag.h": header(1)})
    settings = Settings(repo=str(repo), timeout=PATIENT)
    subject = Preparer(settings, print, guided=True).commit("HEAD").subject
    return subject, {side: Build.load(v.build) for side, v in subject.sides.items()}, settings


def test_only_macros_whose_types_are_plain_are_called(prepared):
    names = [f.name for f in prepared[0].api.functions if "#define" in f.text]
    assert names == ["tag_is_known", "tag_is_other", "TAG_BYTES"]


def test_an_inverted_macro_differs_and_another_number_for_true_does_not(prepared):
    starts = StartFinder(*prepared).find(FindTests(source="harnesses", fed="plain")).starts
    with contextlib.closing(Testbench(*prepared)) as bench:
        findings = {each.label: bench.try_once(each.test).finding for each in starts}
    assert (findings["tag_is_known"], findings["tag_is_other"]) == ("difference", None)


@pytest.mark.slow
def test_a_macro_of_numbers_is_called_in_sequences(prepared):
    with contextlib.closing(SequenceSearch(*prepared)) as search:
        texts = [test.files[test.source] for test in search.run(PATIENT, 1, ())]
    assert any(b"(TAG_BYTES(0))" in text for text in texts)
