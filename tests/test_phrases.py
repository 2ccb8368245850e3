import re

from hypothesis import given
from hypothesis import strategies as st

from linehound.phrases import shorten


@given(st.integers(0, 3000), st.integers(100, 1500), st.booleans())
def test_a_shortened_text_fits_keeps_both_ends_and_counts_the_rest(size, limit, as_bytes):
    whole = "".join(chr(97 + n % 26) for n in range(size))
    short = shorten(whole.encode() if as_bytes else whole, limit)
    if size <= limit:
        assert short == whole
        return
    head, left_out, tail = re.fullmatch(r"(\w+)\n\[… ([\d,]+) .*\n(\w+)", short).groups()
    assert len(short.encode()) <= limit
    assert whole.startswith(head) and whole.endswith(tail)
    assert len(head) + int(left_out.replace(",", "")) + len(tail) == size
