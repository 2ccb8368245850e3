"""vllm/NAME: vLLM's asynchronous engine, which runs in a child of this process."""

import json
import os
import re
import uuid
from pathlib import Path
from typing import Any

from linehound.errors import ModelError
from linehound.runtime.llm.backends.base import ModelLost, Reply, Request
from linehound.runtime.llm.backends.local import LocalModel, Prompter, failure

# tests/runtime/llm/test_vllm.py holds these under strace.
_CONTAINED = {
    # By default vLLM reports usage, and finds its own address by a socket to a public resolver.
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    # Even for one device, torch listens for its peers with no password.
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    # vLLM starts Python anew in the current folder, whose files must never run outside the sandbox.
    "PYTHONSAFEPATH": "1",
    # A fork would inherit the locks of this process's other threads.
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
}
# Most CPUs emulate 16-bit arithmetic, and to compile a model for one takes minutes. By default vLLM
# takes nine tenths of the memory, which the tested programs need. VLLM_CPU_KVCACHE_SPACE overrides.
_FOR_A_CPU = {"dtype": "float32", "enforce_eager": True, "kv_cache_memory_bytes": 4 << 30}
_LONGEST_THAT_FITS = -1


class ErrorLog:
    """Of a fault in another of its processes, vLLM's errors say only "See root cause above"."""

    def __init__(self) -> None:
        # Files in memory leave nothing behind when this process is killed.
        self._log, self.configuration = (
            f"/proc/{os.getpid()}/fd/{os.memfd_create('vllm')}" for _ in range(2)
        )
        whole = {
            "version": 1,
            "disable_existing_loggers": False,
            "handlers": {"file": {"class": "logging.FileHandler", "filename": self._log}},
            "loggers": {"vllm": {"handlers": ["file"], "level": "ERROR", "propagate": False}},
        }
        Path(self.configuration).write_text(json.dumps(whole))

    def cause(self) -> str:
        """The first exception that was logged, if there is one."""
        text = Path(self._log).read_text(errors="replace")
        found = re.search(r"^(?!.*EngineDead)[\w.]+Error: .*", text, re.MULTILINE)
        return found[0] if found else ""


class VllmModel(LocalModel):
    _engine: Any

    def __init__(self, weights: str, context_window: int | None, gpus: int) -> None:
        super().__init__(weights, context_window)
        self._gpus = gpus

    async def complete(self, request: Request) -> Reply:
        await self.describe()
        from vllm.inputs import tokens_input

        prompt, limit = self._prompter.prompt(request)
        try:
            # The engine batches whatever is in flight, and aborts a request that is cancelled.
            asked = tokens_input(prompt), sampling(request, limit), uuid.uuid4().hex
            result = [result async for result in self._engine.generate(*asked)][-1]
        except Exception as error:
            if self._engine.errored:
                died = f"The engine of vllm/{self._weights} has died. {self._log.cause()}"
                raise ModelLost(died.strip()) from None
            raise failure(f"run vllm/{self._weights}", error.__cause__ or error) from None
        output = result.outputs[0]
        return Reply(
            text=self._prompter.answer(output.token_ids),
            prompt_tokens=len(prompt),
            cached_tokens=result.num_cached_tokens or 0,
            reply_tokens=len(output.token_ids),
            cost=0.0,
            ending="complete" if output.finish_reason == "stop" else "cut-off",
        )

    def _load(self) -> None:
        self._log = ErrorLog()
        self._engine = start_engine(self._weights, self._context_window, self._gpus, self._log)
        window = self._engine.model_config.max_model_len
        self._prompter = Prompter(self._engine.get_tokenizer(), window)


def start_engine(weights: str, context_window: int | None, gpus: int, log: ErrorLog) -> Any:
    import torch

    if (seen := torch.cuda.device_count()) < gpus:
        raise ModelError(
            f"vllm/{weights} needs {gpus} GPU(s) and sees {seen}. hf/{weights} runs without one."
        )
    os.environ.update(_CONTAINED, VLLM_LOGGING_CONFIG_PATH=log.configuration)
    try:
        from vllm.engine.arg_utils import AsyncEngineArgs
        from vllm.v1.engine.async_llm import AsyncLLM

        from linehound.runtime.llm.backends.vllm_executors import ManyDevices, OneDevice

        arguments = AsyncEngineArgs(
            model=weights,
            max_model_len=context_window or _LONGEST_THAT_FITS,
            # Our actor already holds the GPUs; vLLM's own Ray workers would wait for more.
            distributed_executor_backend=ManyDevices if gpus > 1 else OneDevice,
            enable_prefix_caching=True,
            trust_remote_code=False,
            disable_log_stats=True,
            use_tqdm_on_load=False,
            **({"tensor_parallel_size": gpus} if gpus else _FOR_A_CPU),
        )
        return AsyncLLM.from_engine_args(arguments)
    except Exception as error:
        raise failure(f"load vllm/{weights}", log.cause() or error) from None


def sampling(request: Request, limit: int) -> Any:
    from vllm.sampling_params import RequestOutputKind, SamplingParams, StructuredOutputsParams

    return SamplingParams(
        temperature=request.local_temperature,
        seed=request.seed,
        max_tokens=limit,
        structured_outputs=StructuredOutputsParams(regex=request.form) if request.form else None,
        output_kind=RequestOutputKind.FINAL_ONLY,
    )
