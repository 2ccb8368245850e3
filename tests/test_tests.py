"""The one parser of commands, and the rules for a test's files."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from linehound.errors import UsageError
from linehound.events import content_id
from linehound.tests import MAX_STEPS, BadTest, Command, Test, check_names

TEXT = st.text("ab =<>|;$`'\"\\\n@#é", max_size=6) | st.sampled_from(["env", "A=b", "<", "@@"])
COMMANDS = st.builds(
    Command,
    TEXT.filter(bool),
    st.lists(TEXT, max_size=3).map(tuple),
    st.none() | TEXT.filter(bool),
    st.lists(st.tuples(st.sampled_from(["A", "env"]), TEXT), max_size=2).map(tuple),
)


@given(COMMANDS)
def test_a_command_parses_back(command):
    assert Command.parse(str(command)) == command


@given(st.text("ab '\"\\$\t\n#", max_size=12))
def test_run_splits_words_as_shlex_does(text):
    try:
        words = shlex.split(f"prog {text}")
    except ValueError:
        with pytest.raises(UsageError, match="--run"):
            Command.for_inputs(f"prog {text}")
    else:
        assert Command.for_inputs(f"prog {text}") == Command("prog", tuple(words[1:]), "@@")


def test_the_parts_of_a_command():
    command = Command.parse("""LC_ALL=C A='b c' patch -i 'old copy/a' "\\$1;" a\\|b *.c <./in""")
    arguments = ("-i", "old copy/a", "$1;", "a|b", "*.c")
    assert command == Command("patch", arguments, "in", (("LC_ALL", "C"), ("A", "b c")))


@pytest.mark.parametrize(
    "rest",
    ["| b", "a;b", ">out", "2>&1", "&& b", "$(b)", "`b`", "$HOME", "& b", "<<a", "< a b", "<"],
)
def test_shell_syntax_is_refused_unless_quoted(rest):
    with pytest.raises(BadTest, match="no shell"):
        Command.parse(f"prog {rest}")
    assert Command.parse(f"prog '{rest}'").arguments == (rest,)


def test_run_takes_syntax_inside_a_word_as_plain():
    command = Command.for_inputs("env A=@@ awk {print$1;} <@@")
    assert command == Command("awk", ("{print$1;}",), "@@", (("A", "@@"),))
    with pytest.raises(UsageError, match="not given to a shell"):
        Command.for_inputs("prog < other")


@pytest.mark.parametrize(
    "name",
    ["../a", "a/../../b", "/a", "", "a//b", "./a", "a\n", "\udcff", "command", "a/.git/b", "ok/a"],
    ids=ascii,
)
def test_names_that_no_folder_can_safely_hold(name):
    with pytest.raises(BadTest):
        check_names(["ok", name])


def test_an_inputs_identity_is_its_content_id():
    usual, other = Command.for_inputs("prog @@"), Command.for_inputs("prog -x")
    assert Test.of_input(usual, b"a").identity(usual) == content_id(b"a")
    assert Test.of_input(other, b"a").identity(usual) == content_id(b"a", str(other))


def test_a_made_up_test_that_the_log_could_not_hold_is_not_within_limits():
    step = Command("prog", ("a",))
    assert Test.of_steps([step] * MAX_STEPS, {}).is_within_limits()
    assert not Test.of_steps([step] * (MAX_STEPS + 1), {}).is_within_limits()
    for argument in ("not-utf-8-\udcff", "é" * 3000, "two\nlines"):
        assert not Test(Command("prog", (argument,))).is_within_limits()
