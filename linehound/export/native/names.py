"""The words of a new test's name, which say what it checks."""

import re

from linehound.export.native.aims import Aim, Shown
from linehound.export.native.assertions import Value
from linehound.roles import words_in
from linehound.runtime.source.names import bare_name
from linehound.targets import Subject

_WORDS = re.compile(r"(?:\b[a-z])?[A-Z]+\d*(?![a-z])|[A-Za-z][a-z]*\d*|\d+")
_AROUND_A_TITLE = re.compile(r"^(\[[^]]*\] *|[\w/.()-]+: +)*(fix(es|ed)? +)?|\(?#\d+\)?", re.I)
_SMALL = ("a", "an", "the")
_JOINING = (
    *("and", "or", "in", "of", "for", "to", "on", "from", "by", "with", "when", "if", "at"),
    *("without", "gives", "avoids"),
)
_MAX_LETTERS, _FEWEST_WORDS, _WORDS_OF_A_VALUE = 52, 3, 3


def words_for(
    subject: Subject, aim: Aim, check: tuple[str, Value, bool] | None = None
) -> list[str]:
    """`check` is the function whose result it asserts, a value, and whether they are to be equal.

    A test that fails before a commit checks what its title promises, if that speaks of the code.
    """
    title = [w for w in _AROUND_A_TITLE.sub("", subject.title).split() if w.lower() not in _SMALL]
    changed = (each.function.name for each in subject.sides["after"].functions)
    shared = {*words_in(subject.title)} & {*words_in(" ".join(changed))}
    is_telling = len(title) >= _FEWEST_WORDS and any(len(word) > 3 for word in shared)
    if not (aim.good.files or aim.mutant or subject.work) and is_telling:
        return _fitted(title)
    failure, (function, value, is_equal) = aim.failure, check or ("", None, True)
    if failure:
        return _fitted([_changed_function(subject, aim), "without", failure.kind])
    function = function or _changed_function(subject, aim)
    if value is None:
        if not isinstance(aim, Shown):
            return _fitted([function])
        value = Value("text", aim.expected_line)
    if value.kind == "truth":
        return _fitted([function, "gives", "true" if value.text == "1" else "false"])
    text = re.sub(r"\\\w", " ", re.sub(r"^-", "minus ", value.text))
    said = text.split()[:_WORDS_OF_A_VALUE] if _WORDS.search(text) else ["its text"]
    return _fitted([function, "gives" if is_equal else "avoids", *said])


def of_variant(neighbour: str, change: str) -> list[str]:
    """The name of the case that was varied gives way to the words for the change."""
    own = _fitted([change], _MAX_LETTERS // 2)
    return _fitted(words_in(neighbour), _MAX_LETTERS - len("_".join(own))) + own


def _changed_function(subject: Subject, aim: Aim) -> str:
    places, last = subject.executable_targets(), "main"
    if isinstance(aim, Shown):
        places, last = aim.choice.trial.reached, aim.choice.test.programs[-1].split("/")[-1]
    lines = [aim.mutant.line] if aim.mutant else [line for _, line in places]
    functions = (each.function for each in subject.sides["after"].functions)
    names = (bare_name(f.name) for f in functions if any(map(f.holds, lines)))
    return next((name for name in names if name != "main"), last)


def _fitted(parts: list[str], letters: int = _MAX_LETTERS) -> list[str]:
    """No part is cut, and the last is no word that needs a next."""
    words: list[str] = []
    for own in map(_WORDS.findall, parts):
        if words and len("_".join(words + own)) > letters:
            break
        words += map(str.lower, own)
    while words[1:] and words[-1] in _JOINING:
        words.pop()
    return words if words and words[0][0].isalpha() else ["case", *words]
