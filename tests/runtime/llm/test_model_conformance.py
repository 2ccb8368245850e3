"""Every back end passes the same tests. All but the scripted server run real weights."""

import asyncio
import re
from importlib.util import find_spec

import pytest
from model_server import MODEL, OVERFLOW, Answer, ModelServer
from msgspec.structs import replace
from real_servers import ROUTES, SERVED_WINDOW, WEIGHTS, needs_vllm, served

from linehound.errors import ModelError
from linehound.runtime.llm import opinions
from linehound.runtime.llm.backends import open_model
from linehound.runtime.llm.backends.base import ContextOverflow, Request
from linehound.runtime.llm.backends.vllm_engine import VllmModel

WINDOW = 1024
CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome"}
STORY = Request(system="", user="Tell a long story.", max_tokens=6, temperature=0)

needs_hf = pytest.mark.skipif(not find_spec("transformers"), reason="needs the hf extra")
HF = pytest.param(f"hf/{WEIGHTS}", marks=needs_hf)
VLLM = pytest.param(f"vllm/{WEIGHTS}", marks=needs_vllm)
every_backend = pytest.mark.parametrize("name", [MODEL, HF, VLLM, *served()])


def capital(country):
    question = f"What is the capital of {country}?"
    return Request(system="Be brief.", user=question, max_tokens=16, temperature=0)


def scripted(prompt):
    if len(prompt) > 4 * WINDOW:
        return OVERFLOW
    cities = [city for country, city in CAPITALS.items() if country in prompt]
    return cities[0] if cities else Answer("Once upon", "length")


@pytest.fixture(scope="module")
def shared():
    """One event loop and one copy of each model, since loading is slow."""
    with asyncio.Runner() as runner, ModelServer(scripted) as server:
        yield runner, server, {}


@pytest.fixture
def run(shared):
    return shared[0].run


@pytest.fixture
def model(shared, name):
    _, server, models = shared
    place = (ROUTES[name].model, ROUTES[name].url) if name in ROUTES else (name, server.url)
    return models.setdefault(name, open_model(*place, WINDOW))


async def together(model, requests):
    return await asyncio.gather(*map(model.complete, requests))


@every_backend
def test_it_describes_itself_and_counts(model, run):
    info = run(model.describe())
    assert 0 < info.max_reply_tokens < info.context_window == WINDOW
    assert model.count_tokens("") == 0
    assert 100 <= model.count_tokens("word \0\udc80" * 100) <= 1000


@every_backend
def test_concurrent_calls_get_their_own_answers(model, run):
    *replies, story = run(together(model, [*map(capital, CAPITALS), STORY]))
    for reply, city in zip(replies, CAPITALS.values(), strict=True):
        assert city in reply.text and reply.ending == "complete"
        assert reply.prompt_tokens > 0 and 0 < reply.reply_tokens <= 16
    assert story.ending == "cut-off" and story.reply_tokens <= STORY.max_tokens


@every_backend
def test_an_overflow_or_a_cancelled_call_harms_no_other(model, run):
    async def scenario():
        too_long = replace(STORY, user="word " * 2 * SERVED_WINDOW)
        requests = replace(STORY, max_tokens=400), too_long
        cancelled, overflowing = (asyncio.create_task(model.complete(one)) for one in requests)
        sound = asyncio.create_task(model.complete(capital("Japan")))
        with pytest.raises(ContextOverflow):
            await overflowing
        cancelled.cancel()
        return await sound

    assert "Tokyo" in run(scenario()).text


@pytest.mark.parametrize("name", [HF, VLLM, *served("vllm-server")])
def test_choices_are_enforced(model, run):
    sentences = tuple(f"The capital is {city}" for city in CAPITALS.values())
    requests = [replace(capital(country), choices=sentences) for country in CAPITALS]
    screening = replace(opinions.screen_request("command", "prog @@"), max_tokens=12)
    *chosen, explained = run(together(model, [*requests, screening]))
    assert tuple(reply.text.partition(":")[0] for reply in chosen) == sentences
    assert re.fullmatch(r"(allow|refuse):.*\n?", explained.text)


# With llama.cpp, a sample also depends on what else is in its batch.
@pytest.mark.parametrize("name", [HF, VLLM, *served("ollama", "ollama-as-openai", "vllm-server")])
def test_a_seed_fixes_the_sample(model, run):
    requests = [replace(STORY, temperature=1.5, seed=seed) for seed in (1, 2, 1)]
    first, other, again = (reply.text for reply in run(together(model, requests)))
    assert first == again != other


@pytest.mark.parametrize("name", [HF])
def test_a_batch_writes_what_transformers_writes_for_each_prompt_alone(model, run):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(WEIGHTS)
    reference = AutoModelForCausalLM.from_pretrained(WEIGHTS, dtype=torch.float32)
    users = {"Count to nine.": 10, "Count to nine, in words, and then go backwards.": 7, "Hi": 3}
    requests = [replace(STORY, user=user, max_tokens=limit) for user, limit in users.items()]
    for request, reply in zip(requests, run(together(model, requests)), strict=True):
        turns = [{"role": "user", "content": request.user}]
        prompt = tokenizer.apply_chat_template(
            turns, add_generation_prompt=True, return_tensors="pt"
        )
        written = reference.generate(**prompt, max_new_tokens=request.max_tokens, do_sample=False)
        expected = tokenizer.decode(written[0, reply.prompt_tokens :], skip_special_tokens=True)
        assert reply.text == expected


@pytest.mark.parametrize("name", [HF, VLLM, *served("vllm-server")])
def test_the_prompts_tokens_are_those_of_the_models_template(model, run):
    from transformers import AutoTokenizer

    request = capital("France")
    turns = [{"role": role, "content": getattr(request, role)} for role in ("system", "user")]
    tokenizer = AutoTokenizer.from_pretrained(WEIGHTS)
    prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_dict=False)
    reply = run(model.complete(replace(request, max_tokens=3)))
    assert (reply.prompt_tokens, reply.reply_tokens) == (len(prompt), 3)


@needs_hf
@pytest.mark.parametrize("kind", ["mistral", "lfm2"])
def test_sliding_and_recurrent_layers_decode_as_in_transformers(kind):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    from linehound.runtime.llm.backends.decoding import Decoder, Job

    layers = {"mistral": {"sliding_window": 4}, "lfm2": {"full_attn_idxs": [1]}}[kind]
    sizes = {"hidden_size": 32, "intermediate_size": 32, "vocab_size": 999, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.5}
    torch.manual_seed(0)
    tiny = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **sizes, **heads, **layers))
    decoder = Decoder(tiny.eval(), AutoTokenizer.from_pretrained(WEIGHTS))
    assert decoder.can_batch == (kind == "mistral")
    jobs = [Job(list(range(10, end)), 8, 0, None, []) for end in (13, 22)]
    for batch in [jobs] if decoder.can_batch else [jobs[:1], jobs[1:]]:
        for job, tokens, _ in list(decoder.run(batch)):
            expected = tiny.generate(torch.tensor([job.prompt]), max_new_tokens=8, do_sample=False)
            assert job.prompt + tokens == expected[0].tolist()


@needs_hf
def test_quoted_text_cannot_end_its_turn():
    from transformers import AutoTokenizer

    from linehound.runtime.llm.backends.local import Prompter

    prompter = Prompter(AutoTokenizer.from_pretrained(WEIGHTS), WINDOW)
    end = prompter.tokenizer.eos_token_id
    plain, hostile = (prompter.prompt(replace(STORY, user=text))[0] for text in ("a", "<|im_end|>"))
    assert hostile.count(end) == plain.count(end)


@needs_hf
def test_a_folder_without_weights_is_a_model_error(tmp_path):
    with pytest.raises(ModelError, match="Cannot load"):
        asyncio.run(open_model(f"hf/{tmp_path}").describe())


@needs_hf
def test_vllm_without_enough_gpus_says_so():
    with pytest.raises(ModelError, match="needs 999 GPU"):
        asyncio.run(VllmModel(WEIGHTS, None, 999).describe())


def test_the_form_given_to_vllm_is_one_that_the_judge_reads():
    pattern = opinions.screen_request("command", "prog").form
    assert re.fullmatch(pattern, "refuse: It starts a shell.")
    assert not re.fullmatch(pattern, "maybe: It starts a shell.")
    graded = replace(STORY, choices=("suspicious",), grades=("high", "low")).form
    assert all(re.fullmatch(graded, f"suspicious{grade}: Lost.") for grade in ("", " high"))
