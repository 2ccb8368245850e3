"""Asks a vLLM, llama.cpp or Ollama server whether it is ready, and how much it can read."""

import re
from typing import Any, NamedTuple

import httpx

from linehound.errors import ModelError, UsageError
from linehound.runtime.llm.backends.scrub import scrub

CONNECT_SECONDS = 10.0


class Served(NamedTuple):
    """Context windows, as far as a server tells them."""

    window: int | None = None
    # The one that the weights allow.
    longest: int | None = None
    is_ollama: bool = False
    is_vllm: bool = False


async def check_server(api_base: str, model: str, key: str | None) -> Served:
    """A server that has no such pages passes."""
    base = api_base.rstrip("/")
    if not re.match(r"https?://[^/]", base):
        raise UsageError(f"--api-base must be an http:// or https:// URL, not {scrub(base)!r}.")
    headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
    try:
        async with httpx.AsyncClient(headers=headers, timeout=CONNECT_SECONDS) as client:
            return await _inspect(client, base, model)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        detail = str(error) or type(error).__name__
        raise ModelError(
            scrub(f"Cannot reach the model at {base}: {detail}. Is the server running?")
        ) from None


async def _inspect(client: httpx.AsyncClient, base: str, model: str) -> Served:
    root = base.removesuffix("/v1")
    if (await client.get(f"{root}/health")).status_code == httpx.codes.SERVICE_UNAVAILABLE:
        raise ModelError(scrub(f"The server at {base} is not ready. It may be loading its model."))

    listed = _body(await client.get(f"{root}/v1/models")).get("data")
    entries = listed if isinstance(listed, list) else []
    served = {str(entry.get("id")): entry for entry in entries if isinstance(entry, dict)}
    owners = {str(entry.get("owned_by")) for entry in served.values()}
    if "llamacpp" in owners:
        # llama.cpp answers to any name, and its slots may be smaller than the weights allow.
        settings = _body(await client.get(f"{root}/props")).get("default_generation_settings")
        return Served(_window(settings, "n_ctx"))

    is_ollama = "version" in _body(await client.get(f"{root}/api/version"))
    entry = served.get(model) or served.get(f"{model}:latest")
    # Gateways take aliases that they do not list, so only these two are held to their lists.
    if entry is None and (is_ollama or "vllm" in owners):
        offered = ", ".join(sorted(served)[:10]) or "no model"
        raise ModelError(scrub(f"The server at {base} does not serve {model}. It has {offered}."))
    if is_ollama:
        return await _ask_ollama(client, root, model)
    window = _window(entry, "max_model_len") or _window(entry, "context_length")
    return Served(window, is_vllm="vllm" in owners)


async def _ask_ollama(client: httpx.AsyncClient, root: str, model: str) -> Served:
    shown = _body(await client.post(f"{root}/api/show", json={"model": model}))
    found = re.search(r"^num_ctx\s+(\d+)", str(shown.get("parameters")), re.MULTILINE)
    configured = int(found[1]) if found else None
    weights = shown.get("model_info")
    family = weights.get("general.architecture") if isinstance(weights, dict) else None
    longest = _window(weights, f"{family}.context_length")
    return Served(configured, longest, is_ollama=True)


def _body(response: httpx.Response) -> dict[str, Any]:
    try:
        body = response.json() if response.is_success else None
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def _window(entry: object, field: str) -> int | None:
    value = entry.get(field) if isinstance(entry, dict) else None
    return value if isinstance(value, int) and value > 0 else None
