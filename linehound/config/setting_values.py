"""Turns settings as people write them into checked values, or says what would be allowed."""

import difflib
import math
import os
import re
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import inspect

from linehound.errors import UsageError
from linehound.settings import Settings, refuse_keys

TYPES = {field.name: field.type for field in msgspec.structs.fields(Settings)}
del TYPES["tracked_seeds"]
NEGATIONS = {"no_sandbox": "sandbox", "no_feedback": "feedback"}
NAMES = (*TYPES, *NEGATIONS)
PATHS = ("repo", "seeds", "out", "harness", "report")
PATH_LISTS = ("mount", "public_headers")
# "12.000" is twelve thousand in much of the world, and twelve in the rest.
GROUPED = re.compile(r"\+?[1-9]\d{0,2}\.\d{3}")

_DURATIONS = ("budget", "deadline", "timeout", "minimise_for")
_ADDRESSES = ("out", "model", "api_base", "judge_model", "judge_api_base", "address")
_UNIT_SECONDS = {"ms": 0.001, "sec": 1, "s": 1, "min": 60, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = re.compile(rf"(\d{{1,12}}(?:\.\d{{1,12}})?) ?({'|'.join(_UNIT_SECONDS)}) ?")
_SWITCH_WORDS = {"yes": True, "on": True, "no": False, "off": False}
_SHAPES = {name: inspect.type_info(annotation) for name, annotation in TYPES.items()}


def normal_key(key: str) -> str:
    return re.sub(r"[-\s]+", "_", key.strip().lstrip("-").lower())


def parse_settings(values: Mapping[str, object], source: str) -> dict[str, Any]:
    """`source` is what stands before a key in a message: "--", or "FILE: "."""
    parsed: dict[str, Any] = {}
    for key, value in values.items():
        if value is None:
            continue
        label = source + (key.replace("_", "-") if source == "--" else key)
        name, checked = parse_setting(key, value, label)
        if parsed.setdefault(name, checked) != checked:
            raise UsageError(f"{label} sets {name} a second time. Keep one of the two.")
    return parsed


def parse_setting(key: str, value: object, label: str) -> tuple[str, Any]:
    """The field of `Settings` that `key` stands for, and its value."""
    spelling = normal_key(key)
    if spelling not in NAMES:
        raise UsageError(f"{label} is not a setting.{suggestion(spelling, NAMES)}")
    name = NEGATIONS.get(spelling, spelling)
    try:
        checked = _convert(name, value)
    except (ValueError, OverflowError, msgspec.ValidationError):
        raise UsageError(f"{label} is {_shown(value)}, but must be {allowed(name)}.") from None
    if name in _ADDRESSES:
        refuse_keys(str(checked), label)
    return name, not checked if spelling in NEGATIONS else checked


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word[:100], list(known), n=1)
    if close:
        return f" Did you mean {close[0].replace('_', '-')}?"
    return " `linehound commit --help` lists them."


def allowed(name: str) -> str:
    shape = _shape(name)
    match shape:
        case inspect.BoolType():
            return "true or false"
        case inspect.LiteralType():
            return f"one of {', '.join(map(str, shape.values))}"
        case inspect.VarTupleType(item_type=inspect.LiteralType() as item):
            return f"a list of any of {', '.join(map(str, item.values))}"
        case inspect.VarTupleType() if name == "accept":
            return "a list of the names that `linehound comment` shows, such as 3fa94c07d1"
        case inspect.VarTupleType():
            return "NAME or NAME=VALUE" if name == "define" else "paths, separated by colons"
        case inspect.FloatType() if name in _DURATIONS:
            return f"a duration such as 90, 2.5s, 5m or 1h30m (in seconds: {_bounds(shape)})"
        case inspect.FloatType():
            return f"a number such as 0.5 ({_bounds(shape)})"
        case inspect.IntType():
            return f"a whole number ({_bounds(shape)}), with no point or comma"
    return "an extension with its dot, such as .xml" if name == "suffix" else "non-empty text"


def _convert(name: str, value: object) -> object:
    shape = _shape(name)
    if name in PATH_LISTS:
        items = value if isinstance(value, list | tuple) else [value]
        texts = (os.fspath(item) if isinstance(item, os.PathLike) else item for item in items)
        joined = ":".join(msgspec.convert(text, str) for text in texts)
        if "\0" in joined:
            raise ValueError(name)
        value = list(dict.fromkeys(filter(None, joined.split(":"))))
    elif name == "define":
        items = value if isinstance(value, list | tuple) else [value]
        value = re.findall(r"[^,\s]+", ",".join(msgspec.convert(items, list[str])))
    elif isinstance(shape, inspect.VarTupleType):
        value = _words(value, always=["address"] if name == "sanitizers" else [])
    elif isinstance(shape, inspect.StrType):
        text = os.fspath(value) if isinstance(value, os.PathLike) else value
        if isinstance(text, str) and ("\0" in text or (not text.strip() and name != "suffix")):
            raise ValueError(name)
        value = text
    elif isinstance(value, str):
        word = value.strip().lower()
        value = word
        if name in _DURATIONS and word and not _DURATION_PART.sub("", word):
            value = sum(float(n) * _UNIT_SECONDS[unit] for n, unit in _DURATION_PART.findall(word))
        elif isinstance(shape, inspect.BoolType):
            value = _SWITCH_WORDS.get(word, word)
        elif isinstance(shape, inspect.IntType) and GROUPED.fullmatch(word):
            raise ValueError(name)
    checked = msgspec.convert(value, TYPES[name], strict=False)
    # Parquet and msgpack, which store the settings, hold 64-bit numbers.
    if isinstance(checked, int | float) and not (math.isfinite(checked) and checked < 1 << 63):
        raise ValueError(name)
    if checked is None:
        raise ValueError(name)
    return checked


def _words(value: object, always: list[str]) -> list[str]:
    items = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ValueError(value)
    words = re.findall(r"[^,;\s]+", ",".join(map(str, items)).lower().replace("_", "-"))
    return list(dict.fromkeys([*always, *words]))


def _shape(name: str) -> inspect.Type:
    shape = _SHAPES[name]
    if isinstance(shape, inspect.UnionType):
        return next(one for one in shape.types if not isinstance(one, inspect.NoneType))
    return shape


def _bounds(shape: inspect.IntType | inspect.FloatType) -> str:
    bounds = {"above": shape.gt, "at least": shape.ge, "below": shape.lt, "at most": shape.le}
    return " and ".join(f"{words} {n:.0f}" for words, n in bounds.items() if n is not None)


def _shown(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else reprlib.repr(value)
