import itertools

from linehound.runtime.execute.volatile import steady_parts


def test_a_random_name_is_no_difference_whichever_runs_put_a_digit_in_it():
    for digits in itertools.product((b"", b"7"), repeat=4):
        names = [b"/tmp/%c%s\n" % pair for pair in zip(b"abcd", digits, strict=True)]

        def left(old_rest, new_rest, names=names):
            again = names[2] + old_rest, names[3] + new_rest
            return steady_parts((names[0] + old_rest, names[1] + new_rest), lambda: again)

        assert len(set(left(b"is 0\n", b"is 0\n"))) == 1, digits
        old, new = (side.splitlines() for side in left(b"is 0\n", b"is 1\n"))
        assert (old[0], old[1:], new[1:]) == (new[0], [b"is 0"], [b"is 1"]), digits
