"""How `hf/` and `vllm/` make tokens of a request, and text of a reply."""

import pytest
from msgspec.structs import replace

from linehound.runtime.llm.backends.base import Exchange, Request
from linehound.runtime.llm.backends.local import Prompter

REQUEST = Request(system="Be brief.", user="One.", max_tokens=9, temperature=0)
THOUGHT = "<|channel|>analysis<|message|>Perhaps\n```input\nwrong\n```"
FINAL = "<|channel|>final<|message|>"


@pytest.fixture(scope="module")
def prompter():
    """A real tokenizer, with the tokens of gpt-oss's harmony format added as that one has them."""
    transformers = pytest.importorskip("transformers")
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    names = ("start", "end", "channel", "message", "return")
    tokenizer.add_tokens([f"<|{name}|>" for name in names], special_tokens=True)
    return Prompter(tokenizer, 1024)


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        (f"{THOUGHT}<|end|><|start|>assistant{FINAL}the final , one<|return|>", "the final , one"),
        (THOUGHT, ""),
        (f"{THOUGHT}<|end|><|start|>assistant<|channel|>", ""),
        ("analysis of a plain reply", "analysis of a plain reply"),
    ],
)
def test_only_the_final_channel_is_the_answer(prompter, written, answer):
    assert prompter.answer(prompter.encode(written)) == answer


def test_a_reply_that_is_held_to_a_form_begins_in_the_final_channel(prompter):
    free, held = (
        prompter.prompt(replace(REQUEST, user=FINAL, choices=choices))[0]
        for choices in (None, ("yes", "no"))
    )
    assert held == free + prompter.encode(FINAL)
    assert prompter.encode("<|channel|>")[0] not in free


def test_a_conversations_tokens_begin_with_those_of_its_earlier_call(prompter):
    first, _ = prompter.prompt(REQUEST)
    second, _ = prompter.prompt(replace(REQUEST, earlier=(Exchange("One.", "a"),), user="Two."))
    assert second[: len(first)] == first
    assert "Two." in prompter.tokenizer.decode(second[len(first) :])
