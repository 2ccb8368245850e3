import pytest

from linehound.runtime.llm.backends import retries


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between attempts, recorded in place of being waited for."""
    recorded, retrying = [], retries.retrying

    async def record(seconds):
        recorded.append(seconds)

    monkeypatch.setattr(retries, "retrying", lambda patience: retrying(patience).copy(sleep=record))
    return recorded
