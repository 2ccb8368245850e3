"""Orders texts by meaning, with sentence-transformers if it is installed."""

import functools
import os
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linehound.errors import ModelError
from linehound.runtime.llm.backends.base import well_formed
from linehound.runtime.llm.backends.local import failure

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# The model reads a few hundred tokens; the rest would only be tokenized and thrown away.
MAX_CHARACTERS = 2000


def available() -> bool:
    return find_spec("sentence_transformers") is not None


def rank(query: str, texts: Sequence[str]) -> list[int]:
    """The indices of `texts`, the closest to `query` first."""
    if not texts:
        return []
    vectors = _embed([query, *texts])
    return [int(index) for index in np.argsort(-(vectors[1:] @ vectors[0]), kind="stable")]


def diverse(texts: Sequence[str], count: int) -> list[int]:
    """Up to `count` indices: the first text, then always the one least like any chosen so far."""
    if not texts or count < 1:
        return []
    vectors = _embed(texts)
    chosen = [0]
    likeness = np.full(len(texts), -np.inf)
    while len(chosen) < min(count, len(texts)):
        likeness = np.maximum(likeness, vectors @ vectors[chosen[-1]])
        likeness[chosen[-1]] = np.inf
        chosen.append(int(likeness.argmin()))
    return chosen


def _embed(texts: Sequence[str]) -> NDArray[np.float32]:
    encoder = _encoder(os.environ.get("LINEHOUND_EMBEDDING_MODEL") or DEFAULT_MODEL)
    beginnings = [well_formed(text[:MAX_CHARACTERS]) for text in texts]
    return np.asarray(
        encoder.encode(beginnings, normalize_embeddings=True, show_progress_bar=False)
    )


@functools.cache
def _encoder(name: str) -> Any:
    if not available():
        raise ModelError(
            "Embeddings need sentence-transformers. "
            'In a clone of linehound, run: pip install ".[embeddings]"'
        )
    import sentence_transformers
    import transformers

    library: Any = transformers
    library.logging.disable_progress_bar()
    try:
        return sentence_transformers.SentenceTransformer(name, device="cpu")
    except Exception as error:
        raise failure(f"load the embedding model {name}", error) from None
