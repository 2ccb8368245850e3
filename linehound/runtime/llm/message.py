"""Finds in a commit message what a model needs to write a test from it.

In the Cleverest paper a few words on the bug's trigger, added or removed, decide whether the bug
is reproduced. The score counts which such elements are there; it is no probability.
"""

import functools
import re
from collections.abc import Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from linehound.errors import ToolError
from linehound.runtime.llm import message_terms as terms

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc, Span, Token

Element = Literal["symptom", "component", "input_feature", "condition"]

# What describes the input weighs most, since the input is what has to be written.
WEIGHTS: dict[Element, float] = {
    "symptom": 0.2,
    "component": 0.2,
    "input_feature": 0.35,
    "condition": 0.25,
}
ADVICE: dict[Element, str] = {
    "symptom": "Say what goes wrong: a crash, an overflow, a wrong result.",
    "component": "Name the function, file or subsystem.",
    "input_feature": "Name the construct or value in the input that matters.",
    "condition": "Say when it happens: when..., if..., after....",
}
PIPELINES = ("en_core_web_lg", "en_core_web_md", "en_core_web_sm")
BLANK = "blank"
MAX_CHARACTERS = 20_000

_TRAILER = re.compile(r"(?im)^(?:[a-z-]+-(?:by|id|on|to)|cc):.*\n?")
_CODE = re.compile(
    r"[\w/.-]+\.(?:[ch]|cc|[ch]pp)\b|\b[\w.:]+\(\)|\b[A-Za-z]\w*(?:(?:_|::)\w+)+|\b[a-z]{2,}[A-Z]\w+"
)
_SUBJECT_PREFIX = re.compile(r"\[([\w/. -]+)\]|\w+\(([\w/.-]+)\)!?:|([\w/.-]+):")
_LITERAL = re.compile(
    r"`[^`\n]+`|\"[^\"\n]+\"|(?<!\w)'[^'\n]+'(?!\w)|\b0x[0-9a-fA-F]+\b|(?<!\S)--[a-z][\w-]+"
)
_LONGEST_PHRASE = 5


class Analysis(Struct, frozen=True):
    score: float
    elements: dict[Element, list[str]]
    missing: dict[Element, str]
    pipeline: str


def analyse(message: str, pipeline: str | None = None) -> Analysis:
    """`pipeline` is a spaCy package or `BLANK`; by default the best that is installed."""
    pipeline = pipeline or _best_pipeline()
    found = _elements(_parse(message, pipeline))
    elements = {
        element: list(dict.fromkeys(" ".join(span.text.split()) for span in spans))
        for element, spans in found.items()
    }
    score = sum(WEIGHTS[element] for element in elements if elements[element])
    missing = {element: ADVICE[element] for element in elements if not elements[element]}
    return Analysis(round(score, 2), elements, missing, pipeline)


def reduce(message: str, pipeline: str | None = None) -> str:
    """The message without its trigger or, if it names none, without its next best element."""
    doc = _parse(message, pipeline or _best_pipeline())
    found = _elements(doc)
    spans = found["input_feature"] + found["condition"] or found["symptom"] or found["component"]
    dropped = {token.i for span in spans for token in span}
    for span in spans:
        before = span.start - 1
        while before >= 0 and doc[before].lower_ in terms.LEADING_WORDS:
            dropped.add(before)
            before -= 1
    text = "".join(token.whitespace_ if token.i in dropped else token.text_with_ws for token in doc)
    text = re.sub(r" +(?=[ .,;]|$)", "", text, flags=re.MULTILINE)
    return re.sub(r"(?m)^[.,;:]+ *|^ (?=\S)", "", text).strip()


def _best_pipeline() -> str:
    return next((name for name in PIPELINES if find_spec(name)), BLANK)


@functools.cache
def _language(pipeline: str) -> "Language":
    if not find_spec("spacy"):
        raise ToolError(
            'Message analysis needs spaCy. In a clone of linehound, run: pip install ".[message]"'
        )
    import spacy

    return spacy.blank("en") if pipeline == BLANK else spacy.load(pipeline, exclude=["ner"])


def _parse(message: str, pipeline: str) -> "Doc":
    return _language(pipeline)(_TRAILER.sub("", message[:MAX_CHARACTERS]))


def _elements(doc: "Doc") -> dict[Element, list["Span"]]:
    from spacy.util import filter_spans

    code = filter_spans([*_prefix(doc), *_matches(doc, _CODE)])
    symptoms = filter_spans(_outside(list(_matches(doc, terms.SYMPTOM)), code))
    parts = [_phrase(span, symptoms) for span in _matches(doc, terms.COMPONENT)]
    components = filter_spans([*code, *_outside(parts, symptoms)])
    taken = [*symptoms, *components]
    named = _outside(list(_matches(doc, terms.INPUT_FEATURE)), taken)
    features = [*_matches(doc, _LITERAL), *(_phrase(span, taken) for span in named)]
    if doc.has_annotation("DEP"):
        features += _objects_of_handling(doc)
    return {
        "symptom": symptoms,
        "component": components,
        "input_feature": filter_spans(_outside(features, taken)),
        "condition": filter_spans(list(_conditions(doc))),
    }


def _matches(doc: "Doc", pattern: re.Pattern[str]) -> Iterator["Span"]:
    for match in pattern.finditer(doc.text):
        if span := doc.char_span(*match.span(), alignment_mode="expand"):
            yield span


def _prefix(doc: "Doc") -> Iterator["Span"]:
    """The `parser` of "parser: ...", "[parser] ..." and "fix(parser): ..."."""
    if (match := _SUBJECT_PREFIX.match(doc.text)) and match.lastindex:
        span = doc.char_span(*match.span(match.lastindex), alignment_mode="expand")
        if span and match[match.lastindex].lower() not in terms.FILLER:
            yield span


def _outside(spans: list["Span"], others: list["Span"]) -> list["Span"]:
    taken = {token.i for span in others for token in span}
    return [span for span in spans if not any(token.i in taken for token in span)]


def _phrase(span: "Span", others: list["Span"]) -> "Span":
    """The term with the words around it that qualify it."""
    doc, start, end = span.doc, span.start, span.end
    taken = {token.i for other in others for token in other}

    def belongs(at: int) -> bool:
        fits = end - start < _LONGEST_PHRASE and 0 <= at < len(doc)
        return fits and at not in taken and _qualifies(doc[at])

    while belongs(start - 1):
        start -= 1
    while belongs(end):
        end += 1
    return doc[start:end]


def _qualifies(token: "Token") -> bool:
    if token.text == "-":
        return not token.whitespace_
    is_verb = token.pos_ == "VERB" and token.dep_ != "amod"
    is_filler = token.lower_ in terms.FILLER or terms.HANDLING.fullmatch(token.text)
    return token.text[0].isalnum() and not (token.is_stop or is_verb or is_filler)


def _objects_of_handling(doc: "Doc") -> Iterator["Span"]:
    """What is parsed, read or rejected is part of the input, whether or not our terms know it."""
    for chunk in doc.noun_chunks:
        governor = chunk.root.head.head if chunk.root.head.lower_ == "of" else chunk.root.head
        is_object = chunk.root.dep_ in ("dobj", "pobj") and _qualifies(chunk.root)
        if is_object and terms.HANDLING.fullmatch(governor.text):
            yield chunk


def _conditions(doc: "Doc") -> Iterator["Span"]:
    for opening in _matches(doc, terms.CONDITION):
        end = opening.end
        while end < len(doc) and not _ends_clause(doc[end]):
            end += 1
        if any(_qualifies(token) for token in doc[opening.end : end]):
            yield doc[opening.start : end]


def _ends_clause(token: "Token") -> bool:
    # A single line break is only the wrapping of a paragraph.
    return token.text in (".", ",", ";", "!", "?") or token.text.count("\n") > 1
