"""Judgements a second through the GuardJudge's pool, beside vLLM alone on the same prompts.

The prompts are those of judge.py, all sent at once. Alone, vLLM's engine is handed their tokens.
The pool is handed jobs, which go through Ray to one actor that writes each prompt and reads its
reply. Each side starts an engine with the same settings and threads, and is timed by the wall clock
after one call that warms it. The target is at least 0.9.

After `make test-vllm`:

    .venv/vllm/venv/bin/python bench/judge_pool.py HuggingFaceTB/SmolLM2-135M-Instruct
"""

import argparse
import asyncio
import functools
import itertools
import json
import os
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

import msgspec
from judge import CALLS_OF_ONE_ACTOR, Difference, every_difference

from linehound import events
from linehound.actors.cluster import Cluster
from linehound.actors.control.pool import Pool
from linehound.actors.jobs import AssessJob
from linehound.actors.messages import Allowance, Brief
from linehound.actors.staffing import Staff
from linehound.runtime.llm.backends import gpus_needed
from linehound.runtime.llm.backends.local import Prompter
from linehound.runtime.llm.backends.vllm_engine import ErrorLog, sampling, start_engine
from linehound.settings import Settings

WINDOW = 8192


class Judged(NamedTuple):
    prompt_tokens: int
    reply_tokens: int
    reply: str


async def timed(
    judge: Callable[[Difference], Awaitable[Judged]], cases: Sequence[Difference]
) -> tuple[float, list[Judged]]:
    await judge(cases[-1])
    started = time.perf_counter()
    judged = await asyncio.gather(*map(judge, cases[:-1]))
    return time.perf_counter() - started, judged


async def alone(weights: str, cases: Sequence[Difference]) -> tuple[float, list[Judged]]:
    engine = start_engine(weights, WINDOW, gpus_needed(f"vllm/{weights}"), ErrorLog())
    from vllm.inputs import tokens_input

    prompter = Prompter(engine.get_tokenizer(), WINDOW)
    prompts = {case.request: prompter.prompt(case.request) for case in cases}

    async def judge(case: Difference) -> Judged:
        tokens, limit = prompts[case.request]
        asked = tokens_input(tokens), sampling(case.request, limit), uuid.uuid4().hex
        (output,) = [result async for result in engine.generate(*asked)][-1].outputs
        return Judged(len(tokens), len(output.token_ids), output.text)

    try:
        return await timed(judge, cases)
    finally:
        engine.shutdown()


async def pooled(settings: Settings, cases: Sequence[Difference]) -> tuple[float, list[Judged]]:
    from linehound.actors.ray_actors import hire

    one_actor = Staff(("judge",), 1, gpus=gpus_needed(settings.judge))
    start = functools.partial(hire, (os.path.expanduser("~"), os.getcwd()), None, one_actor)
    pool = Pool(start, one_actor.size, CALLS_OF_ONE_ACTOR)

    async def judge(case: Difference) -> Judged:
        brief = msgspec.msgpack.encode(Brief(settings, case.subject))
        worker = await pool.acquire()
        result = await worker.perform(AssessJob("", brief, "judge", 0, Allowance(), (case.case,)))
        pool.release(worker)
        if result.error:
            raise SystemExit(result.error[0])
        (call,) = (event for event in result.events if isinstance(event, events.ModelCalled))
        return Judged(call.prompt_tokens, call.reply_tokens, call.reply)

    return await timed(judge, cases)


def figures(seconds: float, judged: Sequence[Judged]) -> dict[str, float]:
    return {
        "seconds": round(seconds, 1),
        "judgements_a_second": round(len(judged) / seconds, 3),
        "prompt_tokens": sum(one.prompt_tokens for one in judged),
        "reply_tokens": sum(one.reply_tokens for one in judged),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights")
    parser.add_argument("--judgements", type=int, default=CALLS_OF_ONE_ACTOR)
    arguments = parser.parse_args()
    # Ray gives an actor one thread unless this is set.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    cases = list(itertools.islice(every_difference(), arguments.judgements + 1))
    settings = Settings(judge_model=f"vllm/{arguments.weights}", context_window=WINDOW, workers=1)
    # vLLM imports Ray, which keeps to loopback only if `Cluster` has imported it first.
    with Cluster(settings) as cluster:
        cluster.join()
        by_vllm = asyncio.run(alone(arguments.weights, cases))
        by_pool = asyncio.run(pooled(settings, cases))
    result = {
        "judgements": len(cases) - 1,
        "alone": figures(*by_vllm),
        "pool": figures(*by_pool),
        "identical": sum(a == b for a, b in zip(by_vllm[1], by_pool[1], strict=True)),
        "ratio": round(by_vllm[0] / by_pool[0], 2),
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
