import pytest
from hypothesis import given
from hypothesis import strategies as st

from linehound.runtime.debug.expressions import MAX_LENGTH, refusal
from linehound.tasks import Query


def of(expression):
    return refusal(Query("main.c:1", expression))


@pytest.mark.parametrize(
    "expression",
    [
        "p->header.sizes[i + 1]",
        "a == b && c != 0x1Fu || d <= 1.5e-3 || e >= 'x'",
        "c == '=' || c == '$' || c == '\\n' || c == '\\'' || c == '\\x7f' || c == '\"'",
        "*(const unsigned char *)p",
        "((struct node **)p)[0]->next",
        "(size_t)(end - start) > (a << 2)",
        "(length_t)n + (Node *)(p)",
        "sizeof(struct node) * sizeof *p + sizeof(buffer) / sizeof(buffer[0])",
        "(a) * (b) - -c",
        "n ? &items[0] : 0",
        "ns::Class::count + ::total + this->size",
    ],
)
def test_expressions_that_only_read_are_allowed(expression):
    assert of(expression) is None


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        *((call, "calls") for call in ("f()", "f (1)", "p->f(1)", "table[0](1)", "(*f)(1)")),
        *((call, "calls") for call in ("(f)(1)", "(int)(f)(1)", "sizeof(f(1))", "f<T>(1)")),
        *((f"a {op}= 1", "assignments") for op in ("", *"+-*/%&|^", "<<", ">>")),
        *((step, "assignments") for step in ("i++", "--i", "a[i++]", "a---b", "a === b")),
        *((own, "$") for own in ("$pc", "$_shell(x)", "a$b")),
        ("*p@1000000", "@"),
        ('name == "x"', "string literals"),
        *((f"a{control}b", "control") for control in "\n\r\0\t\x1b\x85\u2028"),
        ("größe", "ASCII"),
        ("a" * (MAX_LENGTH + 1), "longer"),
        *((other, "not allowed") for other in ("shell ls", "a; b", "a, b", "{int}p", "a and_eq b")),
        *((other, "not allowed") for other in ("(char[99999])p", "a.operator+(1)", "'f'(1)")),
        *((short, "incomplete") for short in ("", "a +", "(a", "a ? b")),
    ],
)
def test_each_kind_of_effect_is_refused_with_its_reason(expression, reason):
    assert reason in of(expression)


@pytest.mark.parametrize("location", ["a.c:1", "src/my file-2.c++:120", "main", "ns::C::~C"])
def test_a_location_is_a_line_or_a_function(location):
    assert refusal(Query(location, "x")) is None


@pytest.mark.parametrize(
    "location",
    [
        "",
        "12",
        "a.c",
        "a.c:0",
        "*0x1000",
        "main if f()",
        "a.c:1 if x=1",
        "-t a.c:1",
        "a.c:1\n",
        "$x",
    ],
)
def test_other_locations_are_refused(location):
    assert "location" in refusal(Query(location, "x"))


def grown(inner):
    infix = st.sampled_from(["+", "-", "*", "&", "==", "<=", "&&", "<<"])
    shapes = ["({})", "- {}", "* {}", "a[{}]", "({})->next", "(long){}", "sizeof({})"]
    return st.builds("{} {} {}".format, inner, infix, inner) | st.builds(
        str.format, st.sampled_from(shapes), inner
    )


READING = st.recursive(st.sampled_from(["x", "p.size", "1", "'a'"]), grown, max_leaves=6).filter(
    lambda text: len(text) < MAX_LENGTH - 20
)


@given(READING, st.sampled_from(["f(x)", "(f)(x)", "(x = 1)", "(x |= 1)", "x++", "$sp", "x@9"]))
def test_an_effect_is_refused_wherever_it_stands(expression, effect):
    assert of(f"x + {expression}") is None
    for at in (n for n, character in enumerate(expression) if character in "x1"):
        assert of(expression[:at] + effect + expression[at + 1 :])
    assert of(f"{expression} + {effect}")


@given(st.text() | st.text("ab1 ()[]*&<>=+-?:.$@\n", max_size=12))
def test_any_text_gets_an_answer_and_none_that_passes_can_escape(text):
    if of(text) is None and "'" not in text:
        assert not any(part in text for part in ("$", "@", "\n", "++", "--", "a(", "b("))


@pytest.mark.parametrize("opening", ["(", "-(", "a[", "a?"])
def test_the_deepest_nesting_is_refused_without_overflow(opening):
    assert of((opening * MAX_LENGTH)[:MAX_LENGTH]) == "the expression is incomplete"
