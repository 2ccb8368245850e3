"""llama.cpp and Ollama as `make test-servers` starts them. Without it, their tests skip."""

import os
from typing import NamedTuple

import pytest

from linehound.policies.hound import Hound
from linehound.tasks import Dispatch, Stop

# llama.cpp is started with it, and it is Ollama's default.
SERVED_WINDOW = 4096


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
}


def served(*names):
    """Parameters for these routes, or for all."""
    return [
        pytest.param(
            name,
            marks=[
                pytest.mark.server,
                pytest.mark.skipif(
                    ROUTES[name].variable not in os.environ, reason="needs make test-servers"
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
