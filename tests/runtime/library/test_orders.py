"""Which sentences state an order of calls, and which tests break it."""

import re

import pytest

from linehound.runtime.library.call_order import steps_in
from linehound.runtime.library.orders import orders_in

KINDS = dict.fromkeys(["f", "lib_x", "lib_y", "lib_init"], "") | {"lib_new": ""}
KINDS |= dict.fromkeys(["s_set", "s_start", "s_free", "s_reset"], "s")


def is_broken(sentence, code, own="f"):
    named = [name for name in KINDS if re.search(rf"\b{name}\b", sentence)]
    if "main" not in code:
        code = f"int main(void) {{ {code} }}"
    steps = steps_in("test.cpp", code.encode(), KINDS)
    orders = orders_in(sentence, named, frozenset([own] if own else []))
    return any(order.may_be_broken_by(steps) for order in orders)


X_FIRST, F_FIRST = "lib_x(); f();", "f(); lib_x();"
# The comment of f, and the one way that breaks it.
SENTENCES = {
    F_FIRST: [
        "Only after lib_x()",
        "Must be called after a successful call to `lib_x`",
        "Reads a row, and may only be used once lib_x() has returned",
        "Do not call this before lib_x()",
        "It is illegal to call it until lib_x has been called",
        "Calling this function before lib_x() is undefined",
        "The behaviour is undefined unless it is called after lib_x()",
        "Call this after lib_x(), otherwise the behaviour is undefined",
        "Call lib_x() before this function",
        "Call lib_x() once, before f()",
        "Before calling f(), you must call lib_x()",
        "lib_x() must be called prior to f()",
        "The table must be filled with lib_x() before use",
        "Call lib_x() first",
        "Call lib_x(), then f()",
        "Requires a previous call to lib_x()",
        "@pre lib_x() has been called",
        "The result is valid only after lib_x()",
        "Must be called after lib_x() or lib_y()",
        "Not thread-safe, and must be called between lib_x() and lib_y()",
    ],
    X_FIRST: [
        "Call it before lib_x()",
        "It must be used before any call of [lib_x] after lib_y()",
        "Call once before lib_x()",
        "Must not be called after lib_y() or lib_x()",
        "Only valid before lib_x()",
        "Call it after lib_y(), but not after lib_x()",
        "After lib_x(), this function must not be used",
        "lib_x() must not have been called",
        "Must be called before any other function",
        "This must be called first",
    ],
    None: [
        "May be called before lib_x()",
        "Must be called before or after lib_x()",
        "It does not need to be called after lib_x()",
        "A call after lib_x() has no effect",
        "Counts the rows after lib_x()",
        "Does not flush before lib_x()",
        "The text must not be changed until lib_x()",
        "The result must not be used after lib_x()",
        "Call it until lib_x() gives 0",
        "You must call lib_x() after this function",
        "The first result must be freed with lib_x()",
        "No header is read here: that is left until lib_x() is called",
        "It fails if lib_x() has already been called, or if the size is not even",
        "It may only be called before lib_x() or after lib_y()",
        "After lib_y(), it is illegal to make any calls until lib_x() has been called",
        "It must be called before any call that writes",
    ],
}


@pytest.mark.parametrize(
    ("sentence", "wrong"), [(each, code) for code, own in SENTENCES.items() for each in own]
)
def test_a_sentence_forbids_one_order_at_most(sentence, wrong):
    assert [c for c in (X_FIRST, F_FIRST) if is_broken(sentence, c)] == [wrong] * bool(wrong)
    assert not is_broken(sentence, "f();")


def test_a_sentence_of_the_manual_names_both_functions():
    for sentence in ("Always call lib_x() before f()", "No function may be called before lib_x()"):
        assert is_broken(sentence, F_FIRST, own="") and not is_broken(sentence, X_FIRST, own="")


NEEDS, BEFORE = "Call s_start() only after s_set()", "Call s_set() before s_start()"
ONLY_BEFORE, NOT_AFTER = "Call s_set() only before s_start()", "Never call s_set() after s_free()"
CHOOSING = "while (n--) switch (data[n]) { case 0: s_set(a); break; case 1: s_start(a); }"


@pytest.mark.parametrize(
    ("sentence", "code", "broken"),
    [
        (NEEDS, "s_start(s_set(a));", False),
        (NEEDS, "void go(s *p) { s_start(p); } int main() { s_set(a); go(a); }", False),
        (NEEDS, "void go(s *p) { s_set(p); go(p); } int main() { s_start(a); go(a); }", True),
        (NEEDS, "s_set(&a); s_start(&b);", True),
        (NEEDS, "a.s_set(); b.s_start();", True),
        (NEEDS, "if (data[0]) s_set(a); s_start(a);", True),
        (NEEDS, "if (a) s_set(a); if (a) s_start(a);", False),
        (NEEDS, "if (!done) { s_set(a); done = 1; } s_start(a);", False),
        (NEEDS, "if (!s_set(a)) return 0; s_start(a);", False),
        (NEEDS, CHOOSING, True),
        (BEFORE, CHOOSING, True),
        (BEFORE, "s_start(a); s_set(b); s_start(b);", False),
        (BEFORE, "s_set(a); s_start(a); s_set(a);", True),
        (BEFORE, "for (;;) { s_set(a); s_start(a); }", False),
        (ONLY_BEFORE, "for (;;) { s_set(a); s_start(a); }", True),
        (ONLY_BEFORE, "s_start(a); s_reset(a); s_set(a);", False),
        (NOT_AFTER, "for (;;) { s *a = lib_new(); s_set(a); s_free(a); }", False),
        (NOT_AFTER, "if (n) { s_free(a); return 0; } s_set(a);", False),
        (NOT_AFTER, "if (n) s_free(a); b = lib_new(); s_set(a);", True),
        ("Call s_set() before any other function", "a = lib_new(); s_set(a); s_start(a);", False),
    ],
)
def test_calls_count_as_they_would_run(sentence, code, broken):
    assert is_broken(sentence, code, own="") == broken
