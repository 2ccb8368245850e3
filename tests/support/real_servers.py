"""The servers that `make test-servers` and `make test-vllm` start; else their tests skip."""

import os
from importlib.util import find_spec
from typing import NamedTuple

import pytest

from linehound.policies.hound import Hound
from linehound.tasks import Dispatch, Stop

# llama.cpp and vLLM are started with it, and it is Ollama's default.
SERVED_WINDOW = 4096
WEIGHTS = "HuggingFaceTB/SmolLM2-135M-Instruct"

needs_vllm = pytest.mark.skipif(not find_spec("vllm"), reason="needs vLLM: see make test-vllm")


class Route(NamedTuple):
    model: str
    variable: str
    path: str

    @property
    def url(self):
        return os.environ[self.variable] + self.path


ROUTES = {
    "llama.cpp": Route("openai/small", "TEST_LLAMA_CPP_URL", "/v1"),
    "ollama": Route("ollama/small", "TEST_OLLAMA_URL", ""),
    "ollama-as-openai": Route("openai/small", "TEST_OLLAMA_URL", "/v1"),
    "vllm-server": Route("openai/small", "TEST_VLLM_URL", "/v1"),
}


def served(*names):
    """Parameters for these routes, or for all."""
    return [
        pytest.param(
            name,
            marks=[
                pytest.mark.server,
                pytest.mark.skipif(
                    ROUTES[name].variable not in os.environ, reason="needs scripts/real-servers"
                ),
            ],
        )
        for name in names or ROUTES
    ]


class TwoCalls(Hound):
    """A cap on calls would leave none for the judge."""

    def decide(self, state):
        decision = super().decide(state)
        is_call = isinstance(decision, Dispatch) and decision.task.role == "generator"
        return Stop("two calls are made") if is_call and len(state.attempts) == 2 else decision
