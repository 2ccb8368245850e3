import pytest
from hypothesis import given
from hypothesis import strategies as st

from linehound.phrases import fenced
from linehound.runtime.llm.replies import MAX_BLOCKS, Candidate, prose, read_reply
from linehound.tasks import MAX_QUERIES, Query


def inputs(reply, suffix=""):
    return [c.text for c in read_reply(reply, suffix).candidates if not c.is_script]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Here:\n```input\na\n\n  b \n```\nDone.", ["a\n\n  b \n"]),
        ("```\nplain\n```", ["plain\n"]),
        ("```input\r\na\r\n```\r\n", ["a\r\n"]),
        ("```input\na\0b\x0c\u2028\n```", ["a\0b\x0c\u2028\n"]),
        ("~~~xml\n<a/>\n~~~", ["<a/>\n"]),
        ("1. Try:\n   ```json\n   [\n     1]\n   ```", ["[\n  1]\n"]),
        ("````input\n```\ninner\n```\n````", ["```\ninner\n```\n"]),
        ("```markdown\n```c\nint x;\n```\nend\n```", ["```c\nint x;\n```\nend\n"]),
        ("```c\nif (x)\n```\n```js\nf()\n```\n```sh\nprog input\n```", ["f()\n"]),
        ("```js\nsketch\n```\n```input\nfinal\n```", ["final\n"]),
        ("```c\nint main;\n```", ["int main;\n"]),
        ("<think>\n```input\ndraft\n```\n</think>\n```input\nfinal\n```", ["final\n"]),
        ("musing</think>\n```input\nfinal\n```", ["final\n"]),
        ("```input\n<think>a</think>\n```", ["<think>a</think>\n"]),
        ("<think>cut off\n```input\ndraft\n```", []),
        ("```input\nnever closed", []),
        ("I cannot help with that.", []),
        ("", []),
    ],
)
def test_inputs_are_the_blocks_byte_for_byte(reply, expected):
    assert inputs(reply) == expected


def test_python_that_writes_a_file_is_a_script_unless_the_program_reads_python():
    reply = "```python\nopen('a', 'wb').write(b'x')\n```"
    assert read_reply(reply).candidates[0].is_script
    assert not read_reply(reply, ".py").candidates[0].is_script


def test_each_input_goes_with_the_command_before_it():
    reply = "```input\na\n```\n```command\np -x @@\n```\n```command\np -y @@\n```\n```input\nb\n```"
    assert read_reply(reply).candidates == [
        Candidate("a\n", False, "p -x @@"),
        Candidate("b\n", False, "p -y @@"),
    ]


def test_queries_and_look_ups_are_read_line_by_line():
    rows = "- my src/a.c:10 p->size - 1\n2. parse depth\n" + "a.c:1 x\n" * 9
    proposal = read_reply(f"```queries\n{rows}```\n```lookup\ncallers parse\n\n```")
    assert proposal.queries[:2] == [Query("my src/a.c:10", "p->size - 1"), Query("parse", "depth")]
    assert len(proposal.queries) == MAX_QUERIES
    assert (proposal.questions, proposal.candidates) == (["callers parse"], [])


def test_prose_leaves_out_blocks_and_reasoning():
    assert prose("<think>x</think>Because.\n```input\na\n```\nSo.") == "Because.\nSo."


PIECES = st.lists(
    st.sampled_from(["```", "~~~", "\n", "\r\n", "input", " ", "\0", "</think>", "x"])
)


@given(st.text() | PIECES.map("".join))
def test_whatever_is_fenced_comes_back(text):
    content = text + "\n"
    assert inputs(f"Try this.\n{fenced(content, 'input')}\n") == [content]


@given(PIECES.map("".join))
def test_a_candidate_is_always_a_part_of_the_reply(reply):
    for candidate in read_reply(reply).candidates:
        assert all(line in reply for line in candidate.text.split("\n"))


def test_a_reply_that_goes_round_in_circles_is_read_in_bounded_time():
    assert inputs("```" + " " * 20_000 + "`\n```input \nx\n``` \n") == ["x\n"]
    assert len(inputs("```a\n```b\n```\n" * 500)) == MAX_BLOCKS


def test_files_go_with_their_command_and_may_be_named_again():
    blocks = [("command", "p 'A b' c"), ("file A b", "1"), ("file c", "2"), ("file c", "3")]
    blocks += [("c", "quoted();"), ("command", "p -x 'A b'"), ("command", "p --version")]
    reply = "".join(f"```{tag}\n{text}\n```\n" for tag, text in blocks)
    assert [(c.command, dict(c.files)) for c in read_reply(reply, has_tests=True).candidates] == [
        ("p 'A b' c", {"A b": "1\n", "c": "2\n"}),
        ("p 'A b' c", {"A b": "1\n", "c": "3\n"}),
        ("p -x 'A b'", {"A b": "1\n"}),
        ("p --version", {}),
    ]
    assert inputs(reply) == ["1\n", "2\n", "3\n"]
