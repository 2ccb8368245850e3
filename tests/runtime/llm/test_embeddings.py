import pytest

from linehound.runtime.llm import embeddings

pytestmark = pytest.mark.skipif(not embeddings.available(), reason="needs the embeddings extra")

TEXTS = [
    "sort an array of numbers",
    "order a list of integers",
    "decode UTF-8 surrogate pairs",
    "parse a date with a time zone",
]


@pytest.mark.slow
def test_the_closest_in_meaning_comes_first_without_a_shared_word():
    order = embeddings.rank("Fix Unicode handling", [*TEXTS, "\0\udc80" + "x" * 100_000])
    assert order[0] == 2
    assert sorted(order) == [0, 1, 2, 3, 4]


@pytest.mark.slow
def test_a_paraphrase_is_chosen_last():
    assert sorted(embeddings.diverse(TEXTS, 3)) == [0, 2, 3]
    assert sorted(embeddings.diverse(["same"] * 3, 9)) == [0, 1, 2]


def test_nothing_to_order():
    assert (
        embeddings.rank("query", [])
        == embeddings.diverse([], 3)
        == embeddings.diverse(TEXTS, 0)
        == []
    )
