"""Shrinks a test while it keeps showing the same thing: its steps, their parts, and its files."""

import functools
import re
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from linehound.runtime.execute.program_shrinking import shrink_program
from linehound.runtime.execute.testbench import Testbench
from linehound.runtime.sandbox import deadline
from linehound.tests import INPUT, BadTest, Command, Test, is_code
from linehound.verdicts import Trial

_LINES = re.compile(rb"[^\n]*\n|[^\n]+")
_TOKENS = re.compile(rb"[\w\x80-\xff]+|\s+|.", re.DOTALL)
# A UTF-8 character goes whole, so that text stays text.
_CHARACTERS = re.compile(rb"[\xc2-\xf4][\x80-\xbf]{1,3}|.", re.DOTALL)


def minimise(
    bench: Testbench, test: Test, trial: Trial, seconds: float, is_upheld: bool = False
) -> tuple[Test, Trial] | None:
    """A smaller test with its confirmed trial, or None if none was found in time.

    If the test has a claim, or the judge has upheld it, its outputs must stay exactly as they are.
    """

    is_program = bool(test.source and not test.command.arguments)

    def shows_the_same(other: Trial) -> bool:
        if not trial.is_shown_by(other):
            return False
        if (trial.claim or is_upheld) and not _differs_alike(trial, other):
            return False
        if any(run.cut_short != trial.sides[side].cut_short for side, run in other.sides.items()):
            return False
        if is_program and not _ends_alike(trial, other):
            return False
        # With no finding to keep, the lines are what the test is for.
        return bool(trial.finding) or set(other.reached) >= set(trial.reached)

    # A deletion often makes a loop endless, and one such try would use up all the time.
    limit = bench.short_limit(trial.seconds)

    def holds(candidate: Test) -> bool:
        # Valid input that is wrongly refused would shrink to input that is rightly refused.
        if trial.claim and not candidate.files.items() <= test.files.items():
            return False
        try:
            if is_free:
                candidate.check()
            tried = bench.try_edited(candidate, limit)
        except (BadTest, deadline.OutOfTime):
            return False
        return tried is not None and shows_the_same(tried)

    # The user has chosen the command of --run, and a test of it stays an input.
    is_free = not test.source and (test.steps != (bench.usual_command,) or INPUT not in test.files)
    # A single try may take longer than all the time that there is, if it has to be compiled.
    with deadline.within(seconds):
        smaller = shrink_test(test, holds, deadline.has_passed, is_free)
    # A job that was ended has not found that nothing is smaller.
    deadline.check()
    if smaller == test:
        return None
    confirmed = bench.prove(smaller)
    return (smaller, confirmed.about(trial.claim)) if shows_the_same(confirmed) else None


def _differs_alike(trial: Trial, other: Trial) -> bool:
    return all(
        run.observed(channel) == other.sides[side].observed(channel)
        for side, run in trial.sides.items()
        for channel in trial.differences
    )


def _ends_alike(trial: Trial, other: Trial) -> bool:
    """A program that lacks a step can show the same by giving up, or by observing nothing."""
    return all(
        (run.status == other.sides[side].status)
        and (bool(trial.finding) or run.stdout.digest == other.sides[side].stdout.digest)
        for side, run in trial.sides.items()
    )


def shrink_test(
    test: Test, holds: Callable[[Test], bool], out_of_time: Callable[[], bool], is_free: bool
) -> Test:
    """With `is_free`, steps, their parts and whole files may go too."""
    previous = None
    while test != previous and not out_of_time():
        while is_free and not out_of_time():
            fewer = (each for each in _with_a_part_less(test) if not out_of_time() and holds(each))
            if not (smaller := next(fewer, None)):
                break
            test = smaller
        previous = test
        for name in sorted(test.files, key=lambda name: -len(test.files[name])):
            test = _with_smaller_file(test, name, holds, out_of_time)
        if not is_free:
            break
    return test


def _with_smaller_file(
    test: Test, name: str, holds: Callable[[Test], bool], out_of_time: Callable[[], bool]
) -> Test:
    def holds_with(less: bytes) -> bool:
        return holds(test.with_files({name: less}))

    if not (test.source and is_code(name)):
        return test.with_files({name: shrink(test.files[name], holds_with, out_of_time)})
    # A harness is for many inputs, and stays as it is.
    if name != test.source or test.command.arguments:
        return test
    return test.with_files({name: shrink_program(name, test.files[name], holds_with, out_of_time)})


def _with_a_part_less(test: Test) -> Iterator[Test]:
    steps = test.steps
    # Each try starts a server, and mostly one connection shows all.
    sends = [step for step in steps if step.is_send]
    if not all(send.messages for send in sends):
        yield test.with_steps([step for step in steps if step.messages or not step.is_send])
    for send in reversed(sends) if sends[2:] else ():
        yield test.with_steps([step for step in steps if step is send or not step.is_send])
    fewer = [(at, ()) for at in reversed(range(len(steps))) if test.earlier]
    shorter = [(at, (each,)) for at, step in enumerate(steps) for each in _shorter(step)]
    for at, instead in (*fewer, *shorter):
        yield test.with_steps((*steps[:at], *instead, *steps[at + 1 :]))
    for name in test.files:
        if not (name == INPUT and INPUT in test.command_text):
            yield replace(test, files={n: test.files[n] for n in test.files if n != name})


def _shorter(command: Command) -> Iterator[Command]:
    words, variables = command.arguments, command.variables
    # An option goes with its value, or alone.
    for length in (2, 1):
        for at in reversed(range(len(words) - length + 1)):
            yield replace(command, arguments=words[:at] + words[at + length :])
    for at in range(len(variables)):
        yield replace(command, variables=variables[:at] + variables[at + 1 :])
    if command.stdin:
        yield replace(command, stdin=None)


def shrink(
    content: bytes, holds: Callable[[bytes], bool], out_of_time: Callable[[], bool]
) -> bytes:
    holds = functools.lru_cache(maxsize=2048)(holds)
    previous = None
    while content != previous and not out_of_time():
        previous = content
        for pattern in (_LINES, _TOKENS, _CHARACTERS):
            content = _delete_runs(pattern.findall(content), holds, out_of_time)
    return content


def _delete_runs(
    pieces: list[bytes], holds: Callable[[bytes], bool], out_of_time: Callable[[], bool]
) -> bytes:
    """Try to delete ever shorter runs of pieces, from the end, so that offsets stay valid."""
    length = max(1, len(pieces) // 2)
    while length:
        end = len(pieces)
        while end > 0 and not out_of_time():
            start = max(0, end - length)
            candidate = pieces[:start] + pieces[end:]
            # An empty file makes a poor test: many tools and version control hooks drop them.
            if candidate and holds(b"".join(candidate)):
                pieces, end = candidate, start
            else:
                # Short runs are tried at every offset: a bracket and its partner make one.
                end -= length if length > 4 else 1
        length = length // 2 if length > 8 else min(length - 1, 4)
    return b"".join(pieces)
