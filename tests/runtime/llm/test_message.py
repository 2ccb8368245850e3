import json
from importlib.util import find_spec

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from model_server import MODEL, OVERFLOW, Answer, ModelServer
from projects import commit, make_repo
from typer.testing import CliRunner

from linehound.cli.message import message
from linehound.errors import ModelError, UsageError
from linehound.runtime.llm.message import BLANK, analyse, reduce
from linehound.settings import Settings
from linehound.targets import FileChange
from linehound.workflows.message import enhanced

pytestmark = pytest.mark.skipif(not find_spec("spacy"), reason="needs the message extra")
needs_pipeline = pytest.mark.skipif(not find_spec("en_core_web_sm"), reason="needs en_core_web_sm")
every_pipeline = pytest.mark.parametrize(
    "pipeline", [BLANK, pytest.param("en_core_web_sm", marks=needs_pipeline)]
)

FULL = "Fix heap buffer overflow in read_token() on unterminated strings when the file ends early."


@pytest.fixture
def run(tmp_path):
    repo = make_repo(tmp_path / "repo", {"a.c": "int old;\n"})
    commit(repo, {"a.c": "int renewed;\n"}, "Fix crash on empty arrays \x1b[2J")
    app = typer.Typer()
    app.command()(message)
    return lambda *options: (
        CliRunner().invoke(app, ["--repo", str(repo), *options], catch_exceptions=False).stdout
    )


@every_pipeline
def test_the_four_elements_are_found(pipeline):
    analysis = analyse(FULL, pipeline)
    assert analysis.elements == {
        "symptom": ["heap buffer overflow"],
        "component": ["read_token()"],
        "input_feature": ["unterminated strings"],
        "condition": ["when the file ends early"],
    }
    assert (analysis.score, analysis.missing) == (1, {})


@every_pipeline
@pytest.mark.parametrize(
    "text", ["", "fix #4711", "Fix: update stuff if needed", "wip\n\nAcked-by: a_b Long"]
)
def test_a_message_that_says_nothing_scores_nothing(text, pipeline):
    analysis = analyse(text, pipeline)
    assert (analysis.score, len(analysis.missing)) == (0, 4)


@pytest.mark.parametrize("text", ["gc: tidy", "[gc] tidy", "fix(gc): tidy", "Tidy src/gc.c"])
def test_a_component_is_known_by_convention(text):
    (component,) = analyse(text, BLANK).elements["component"]
    assert "gc" in component


@needs_pipeline
def test_a_pipeline_finds_features_that_no_list_has():
    text = "Fix a crash in the decoding of interlaced thumbnails"
    assert "input_feature" in analyse(text, BLANK).missing
    assert analyse(text, "en_core_web_sm").elements["input_feature"] == ["interlaced thumbnails"]


@every_pipeline
def test_reducing_removes_the_trigger_and_keeps_the_rest(pipeline):
    assert reduce(FULL, pipeline) == "Fix heap buffer overflow in read_token()."
    assert reduce("fix #4711", pipeline) == "fix #4711"


@given(st.lists(st.sampled_from([*FULL.split(), "\n", "`", "-", "é\0", ":"])).map(" ".join))
def test_any_message_is_scored_and_never_grows(text):
    assert 0 <= analyse(text, BLANK).score <= 1
    assert len(reduce(text, BLANK)) <= len(text)


def test_the_command_says_what_is_missing(run):
    shown = run()
    assert "score 0.55" in shown and "missing. Say when" in shown
    assert "\x1b" not in shown


def test_the_command_gives_both_variants(run, tmp_path):
    (tmp_path / "report").write_text("It dies at the end of the file.")
    with ModelServer([f"<think>Hm.</think>\n```text\n{FULL}\n```"]) as server:
        model = "--model", MODEL, "--api-base", server.url
        result = json.loads(
            run("--json", "--reduce", "--enhance", "--report", str(tmp_path / "report"), *model)
        )
    assert result["reduced"]["score"] < result["score"] < result["enhanced"]["score"]
    assert result["enhanced"]["message"] == FULL
    assert all(part in server.prompts[0] for part in ("empty arrays", "+int renewed", "It dies"))


@pytest.mark.parametrize(
    "options", [["nowhere"], ["--enhance"], ["--report", "x"], ["--enhance", "--report", "absent"]]
)
def test_wrong_usage(run, options):
    with pytest.raises(UsageError):
        run(*options)


def test_an_overflow_shortens_the_diff_and_an_unusable_reply_is_an_error():
    changes = [FileChange("a.c", "a.c", "+x\n" * 100_000, (), ())]
    with ModelServer([OVERFLOW, "Better", Answer("Bett", "length")]) as server:
        settings = Settings(model=MODEL, api_base=server.url)
        assert enhanced("Fix", changes, settings) == "Better"
        with pytest.raises(ModelError, match="cut-off"):
            enhanced("Fix", changes, settings)
    assert len(server.prompts[1]) < 0.6 * len(server.prompts[0])
