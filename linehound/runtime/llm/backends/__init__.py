"""Turns a model's name into a `Model`. Nothing heavy is imported before a model is used."""

import os
from importlib.metadata import distributions
from importlib.util import find_spec

from linehound.errors import ModelError, UsageError
from linehound.runtime.llm.backends.base import Model
from linehound.runtime.llm.backends.huggingface import HuggingFaceModel
from linehound.runtime.llm.backends.vllm_engine import VllmModel

# The packages behind each local back end, whose prefix is also the name of its extra.
_LOCAL_PACKAGES = {"hf": ("torch", "transformers"), "vllm": ("vllm",)}


def is_local(name: str) -> bool:
    """Whether the weights are loaded into our own process."""
    return name.partition("/")[0] in _LOCAL_PACKAGES


def gpus_needed(name: str) -> int:
    """The GPUs that one replica must claim. `hf/` claims none, and uses one if it sees one."""
    if not name.startswith("vllm/"):
        return 0
    # This is how vLLM itself tells that it was built for a CPU.
    if any("cpu" in installed.version for installed in distributions(name="vllm")):
        return 0
    size = os.environ.get("LINEHOUND_TENSOR_PARALLEL", "1")
    if not size.isdecimal() or int(size) < 1:
        raise UsageError(f"LINEHOUND_TENSOR_PARALLEL must be a number of GPUs, not {size!r}.")
    return int(size)


def require_backend(name: str) -> None:
    backend, _, weights = name.partition("/")
    if is_local(name) and not weights:
        raise UsageError(
            f"{name!r} names no model. Write {backend}/OWNER/NAME or {backend}/FOLDER."
        )
    if missing := [needed for needed in _LOCAL_PACKAGES.get(backend, ()) if not find_spec(needed)]:
        raise ModelError(
            f"{name} needs {' and '.join(missing)}. "
            f'In a clone of linehound, run: pip install ".[{backend}]"'
        )


def open_model(name: str, api_base: str | None = None, context_window: int | None = None) -> Model:
    """Nothing is loaded or reached until `describe` or `complete`. Local models have no base."""
    require_backend(name)
    backend, _, weights = name.partition("/")
    if backend == "hf":
        return HuggingFaceModel(weights, context_window)
    if backend == "vllm":
        return VllmModel(weights, context_window, gpus_needed(name))
    from linehound.runtime.llm.backends.hosted import HostedModel

    return HostedModel(name, api_base, context_window)
