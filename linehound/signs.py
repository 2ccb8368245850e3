"""The signs by which a difference is suspicious with no model.

Most commits that change behaviour mean to. So each sign is one that the message does not account
for: a commit that rejects, validates or fixes is expected to turn odd inputs down.
"""

import functools
import re
from typing import Literal, get_args

from linehound.announced import Announced, Purpose
from linehound.state import State
from linehound.targets import Subject, side_names
from linehound.tests import parse_steps
from linehound.verdicts import Trial

# The most doubtful first.
Sign = Literal[
    "own-refused",
    "says-nothing-changes",
    "unreadable",
    "unsteady",
    "own-lost",
    "own-changed",
    "only-tidies",
    "other-option",
    "newly-refused",
    "newly-silent",
    "vaguer-error",
]
_SIGNS: tuple[Sign, ...] = get_args(Sign)
_OWN = "a file or call of the project's own{label}"
_SENTENCES: dict[Sign, str] = {
    "own-refused": f"{_OWN} works on {{old}}, and {{new}} refuses it.",
    "says-nothing-changes": "the message says that no behaviour changes, yet a test tells the "
    "sides apart.",
    "unreadable": "{old} reads back what it writes and writes the same again, and {new} does not.",
    "unsteady": "on {new} alone, an output shows an address or memory that was never set.",
    "own-lost": f"{_OWN} holds something that {{old}} copies and {{new}} leaves out.",
    "own-changed": f"the message only guards against bad input or a leak, yet {_OWN} gives "
    "another result.",
    "only-tidies": "the message speaks only of the code's form, speed or inner workings, yet a "
    "test tells the sides apart.",
    "other-option": "the message is about `{option}`, yet a test without it gives another result.",
    "newly-refused": "{new} refuses what {old} accepts, and the message speaks of no new error.",
    "newly-silent": "{new} prints nothing where {old} gives a result, and the message speaks of "
    "leaving nothing out.",
    "vaguer-error": "an error message no longer names what it is about, and the message "
    "does not say so.",
}
_announced = functools.lru_cache(16)(Announced)


def purpose_of(state: State) -> Purpose:
    """What the author says, unless the commit's own tests show that it is meant to do more."""
    subject, said = state.subject, _said(state).purpose
    # A description can promise, but cannot take back what the message promises.
    said = "nothing" if _announced(subject.description).purpose == "nothing" else said
    is_test = subject.sides["after"].roles.is_test
    if said not in ("nothing", "tidying") or not any(map(is_test, subject.touched)):
        return said
    fails_before = (suite := state.suite.result) and suite.added_tests in ("fail", "fail-once")
    # Tidying is only inferred from the words, so less is enough to refute it.
    is_refuted = fails_before or (said == "tidying" and state.tally.has_new_expectation)
    return "other" if is_refuted else said


def sign_of(state: State, trial: Trial) -> Sign | None:
    """The most doubtful sign that a difference shows, if it shows any."""
    before, after, info = (
        trial.sides["before"],
        trial.sides["after"],
        state.corpus.inputs[trial.input],
    )
    # A failed allocation need not be the same one on both sides, and an excuse blames the test.
    is_orderly = not after.failure or after.failure.is_uncaught_exception
    if before.fails_or_is_stopped or not is_orderly or info.fails_an_allocation:
        return None
    said, purpose, traits = _said(state), purpose_of(state), set(after.traits)
    is_own, is_sensible = state.tally.is_example(info), trial.key in state.tally.sensible
    worked = before.ended_by == "exit 0" and "still-turned-down" not in traits
    is_unexplained = traits.isdisjoint(("new-word", "new-text", "inner"))
    is_altered = worked and is_unexplained and "added" not in traits
    is_lost = "lost" in traits and is_unexplained and not said.leaves_something_out
    is_unannounced = worked and is_unexplained and not said.may_refuse
    is_silent = "emptied" in traits and is_altered and not said.leaves_something_out
    # Which of its faults a broken input is blamed for is nobody's concern.
    matters = worked or is_own or "status" in trial.differences
    holds: dict[Sign, object] = {
        "own-refused": is_own and _is_refusal(trial),
        "says-nothing-changes": purpose == "nothing",
        "unreadable": "unreadable" in traits and is_unexplained,
        "unsteady": "unsteady" in traits and is_unexplained and not said.speaks_of_chance,
        "own-lost": is_own and is_lost and worked,
        "own-changed": is_own and is_altered and purpose == "guarding",
        "only-tidies": purpose == "tidying" and is_unexplained and matters,
        "other-option": is_altered and not info.has_source and _lacks(state, trial, said.options),
        "newly-refused": is_unannounced
        and _is_refusal(trial)
        and (is_sensible or not _is_by_product(state, trial)),
        "newly-silent": is_silent and (is_own or (is_sensible and is_unannounced)),
        "vaguer-error": is_lost and not worked and not said.speaks_of_complaints,
    }
    return next((sign for sign in _SIGNS if holds[sign]), None)


def in_words(state: State, trial: Trial, sign: Sign) -> str:
    names, label = side_names(state.subject.work), state.corpus.inputs[trial.input].label
    sentence = _SENTENCES[sign].format(
        old=names["before"],
        new=names["after"],
        label="" if state.settings.hide_inputs else f", from `{label}`,",
        option="".join(_said(state).options[:1]),
    )
    return sentence[0].upper() + sentence[1:]


def most_telling(state: State, key: str, trial: Trial) -> Trial:
    """That some small input differs may say nothing, where the project's own says much."""
    example = state.tally.examples.get(key, trial)
    return example if doubtfulness(state, example) < doubtfulness(state, trial) else trial


def doubtfulness(state: State, trial: Trial) -> int:
    """A sort key: failures, signs, new refusals, and last what the commit spells out or hides."""
    if trial.finding != "difference" or trial.failure:
        return -1
    if sign := sign_of(state, trial):
        return _SIGNS.index(sign)
    traits = set(trial.sides["after"].traits)
    is_minor = not traits.isdisjoint(("new-word", "new-text", "added", "inner"))
    return len(_SIGNS) + 2 * is_minor + (not (_is_refusal(trial) or "lost" in traits))


def _is_refusal(trial: Trial) -> bool:
    is_turned_down = "status" in trial.differences or "turned-down" in trial.sides["after"].traits
    return trial.sides["before"].ended_by == "exit 0" and is_turned_down


def _is_by_product(state: State, trial: Trial) -> bool:
    """A line that makes a program read its input otherwise also makes it trip over other junk."""
    place = trial.sides["after"].parted_at
    others = (t for t in state.corpus.findings.values() if t.sides["after"].parted_at == place)
    return any(other.succeeds_otherwise for other in others)


def _lacks(state: State, trial: Trial, options: list[str]) -> bool:
    """Any short option may stand for one of them, and so may one that begins like it."""
    if not options:
        return False
    text = state.corpus.inputs[trial.input].command or str(state.settings.command)
    words = (word.partition("=")[0] for step in parse_steps(text) for word in step.arguments)
    given = [word for word in words if re.match(r"--?\w", word)]
    return not any(
        not word.startswith("--") or option.startswith(word) or word.startswith(option)
        for word in given
        for option in options
    )


def _said(state: State) -> Announced:
    """The message of uncommitted work is only the user's, and a model's rewording is nobody's."""
    settings, subject = state.settings, state.subject
    message = settings.own_message or ("" if subject.work else subject.commit_messages)
    return _announced(message, _internal_names(subject))


def _internal_names(subject: Subject) -> frozenset[str]:
    """The changed functions that no public header declares or, with none known, the static ones."""
    changed = (each for version in subject.sides.values() for each in version.functions)
    own = (
        each.function.name for each in changed if subject.api or each.source.startswith("static")
    )
    public = (function.name for function in (subject.api.functions if subject.api else ()))
    own_words, public_words = (re.findall(r"\w+", " ".join(names)) for names in (own, public))
    return frozenset(own_words).difference(public_words)
