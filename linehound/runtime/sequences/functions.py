"""A public function as a sequence sees it: what each argument is, and which object it makes."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from linehound.roles import words_in
from linehound.runtime.library.arguments import FILE_NAME, is_length
from linehound.runtime.library.signatures import Parameter, Signature, Type

# A `str` is the name of a constant.
Value = int | float | bytes | str
Role = Literal[
    "object",
    "number",
    "real",
    # A small number that stands for the caller's own data, in a `void *`.
    "token",
    "text",
    "buffer",
    # These two follow from the text or buffer before them.
    "length",
    "end",
    # The function writes to these two.
    "output",
    "made",
]
# How an object comes into being. A returned "text" is released like one.
Making = Literal["", "pointer", "out", "text", "reference", "value", "constructed", "initialised"]

MAX_TEXT = 2000
# This stands for a text only where one of the project's own calls has it.
NULL = "NULL"

# An iterator is valid only between bounds that no declaration shows.
_FOREIGN = re.compile(r"^std::|^_IO_FILE$|[<(]|(?i:iter)")
_SWITCHES = re.compile(r"flag|mode|opt|type|kind|level|style|bool|version|format", re.IGNORECASE)
_DATA = re.compile(r"p?(data|item|val(ue)?|elem(ent)?|payload|entry)", re.IGNORECASE)
# A made-up value for one of these would reach beyond the library.
_OF_THE_SYSTEM = re.compile(r"fd$|sock|pid|^sig|command|cmd|dir|host", re.IGNORECASE)
_ARITHMETIC = re.compile(r"((unsigned|long|short|int|double|float|bool) ?)+")
# What such a function returns need not end in a NUL.
_RAW = {"data", "buf", "buffer", "bytes", "ptr", "raw", "begin", "end"}
_BUFFERS = (bytes(1), bytes(2), bytes(8), bytes(64))


@dataclass(eq=False)
class Slot:
    role: Role
    name: str
    # Its type as a cast would spell it.
    written: str = ""
    # The type of an object or of an output's variable, or the class that holds a text.
    type: str = ""
    is_const: bool = False
    is_pointer: bool = False
    is_signed: bool = False
    # The values that its type names, and those that the project's callers pass.
    values: list[Value] = field(default_factory=list)
    # Whether no other value may be passed.
    is_closed: bool = False
    # For an object: the kinds that the names ask for, and the makers that the callers show.
    kinds: set[str] = field(default_factory=set)
    makers: set["Function"] = field(default_factory=set)

    @property
    def constants(self) -> list[str]:
        return [value for value in self.values if isinstance(value, str)]

    def accepts(self, maker: "Function") -> bool:
        if self.type != maker.made or (maker.makes_const and not self.is_const):
            return False
        return not self.kinds or maker.kind in self.kinds or maker in self.makers


@dataclass(eq=False)
class Function:
    signature: Signature
    # The object of a method comes first.
    slots: list[Slot]
    making: Making = ""
    # The type that it makes, how a pointer to that is written, and such a word as "array".
    made: str = ""
    pointer: str = ""
    kind: str = ""
    # The function that releases what it makes, or "delete".
    release: str = ""
    comment: str = ""
    is_overloaded: bool = False
    leads_to_change: bool = False
    # The functions of which one must have been called on its first object.
    openers: list["Function"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.signature.name

    @cached_property
    def objects(self) -> list[int]:
        """The places of its objects among its slots."""
        return [at for at, slot in enumerate(self.slots) if slot.role == "object"]

    @cached_property
    def changes(self) -> bool:
        """Whether it may change an object."""
        return not all(self.slots[at].is_const for at in self.objects)

    @cached_property
    def words(self) -> list[str]:
        """The words of its name, without those of the type that it is about."""
        about = self.slots[self.objects[0]].type if self.objects else self.made
        return words_beside(self.name, about)

    @cached_property
    def makes_const(self) -> bool:
        return self.making in ("pointer", "reference") and self.signature.result.is_const


class Call(NamedTuple):
    """An object among the arguments is the label of its maker. None is yet to be chosen."""

    function: Function
    arguments: tuple[Value | None, ...]
    label: int

    @property
    def objects(self) -> list[int]:
        found = (self.arguments[at] for at in self.function.objects)
        return [label for label in found if isinstance(label, int)]

    def with_argument(self, at: int, value: Value | None) -> "Call":
        return self._replace(arguments=(*self.arguments[:at], value, *self.arguments[at + 1 :]))


# In a sequence that is ready to run, each call's label is its index.
Calls = tuple[Call, ...]


def words_beside(name: str, type_: str) -> list[str]:
    words = words_in(name)
    for word in words_in(type_.rpartition("::")[2]):
        if word in words and words[1:]:
            words.remove(word)
    return words


def function_of(signature: Signature, is_cxx: bool) -> Function | None:
    """There is no function if a parameter or the result leaves doubt about how to call it."""
    owner, slots = "::".join(signature.scope), list[Slot]()
    if signature.is_method:
        slots.append(Slot("object", "", type=owner, is_const="const" in signature.traits))
    for at, parameter in enumerate(signature.parameters):
        is_counted = any(map(is_length, signature.parameters[at + 1 : at + 2]))
        if slot := _slot(parameter, slots[-1] if slots else None, is_counted, is_cxx):
            slots.append(slot)
        # A buffer needs its length, even where that has a default.
        elif parameter.has_default and not (slots and slots[-1].role == "buffer"):
            break
        else:
            return None
    has_text = any(slot.role in ("text", "buffer") and slot.is_pointer for slot in slots)
    if has_text and any(s.role == "number" and re.search("len|size", s.name) for s in slots):
        return None
    outs = [slot for slot in slots if slot.role == "made"]
    making, made = _making(signature)
    if (making == "value" and not is_cxx) or len(outs) + bool(making) > 1 or _FOREIGN.search(made):
        return None
    if outs:
        return Function(signature, slots, "out", outs[0].type)
    return Function(signature, slots, making, made)


def _making(signature: Signature) -> tuple[Making, str]:
    result = signature.result
    if signature.is_constructor:
        return "constructed", "::".join(signature.scope)
    if result.pointers == 1 and result.base == "char" and _RAW.isdisjoint(words_in(signature.name)):
        return "text", "char"
    if result.pointers == 1 and result.kind == "Record":
        return "pointer", result.base
    if (referred := _referred(result)) and not _is_plain(referred):
        return "reference", referred
    if not result.pointers and result.kind == "Record" and not result.is_string:
        return "reference" if result.is_const else "value", result.base
    return "", ""


def _referred(own: Type) -> str:
    return own.base.removesuffix(" &") if own.kind == "LValueReference" else ""


def _is_plain(name: str) -> bool:
    return bool(_ARITHMETIC.fullmatch(name)) or Type(name, 0, False, "").is_string


def _slot(parameter: Parameter, last: Slot | None, is_counted: bool, is_cxx: bool) -> Slot | None:
    own, name, written = parameter.type, parameter.name, parameter.written
    is_after_bytes = bool(last and last.role in ("text", "buffer") and last.is_pointer)
    if written.endswith("&&") or FILE_NAME.search(name) or _OF_THE_SYSTEM.search(name):
        return None
    if is_after_bytes and is_length(parameter):
        return Slot("length", name, written)
    if is_after_bytes and own.is_buffer and words_in(name)[:1] in (["end"], ["last"]):
        return Slot("end", name, written)
    if own.is_scalar:
        return _scalar(parameter, is_cxx)
    if own.is_string:
        return Slot("text", name, type="std::string" + "_view" * ("_view" in own.base))
    if own.is_buffer and own.is_const and (is_counted or own.base != "void"):
        return Slot("text", name, written, is_pointer=True)
    if own.is_buffer and is_counted:
        return Slot("buffer", name, written, is_pointer=True, values=[*_BUFFERS], is_closed=True)
    if own.is_buffer:
        is_token = own.base == "void" and not own.is_const and _DATA.fullmatch(name)
        return Slot("token", name, values=[1, 2, 3], is_closed=True) if is_token else None
    pointed, referred = own.pointed, _referred(own)
    if _is_plain(referred):
        return Slot("output", name, type=referred)
    if pointed.is_scalar or pointed.is_string:
        is_single = written.endswith("*") and not (own.is_const or is_counted)
        return Slot("output", name, type=written[:-1], is_pointer=True) if is_single else None
    if not (referred or own.kind == "Record") or _FOREIGN.search(own.base):
        return None
    if own.pointers == 2 and not own.is_const:
        return Slot("made", name, written, own.base)
    if own.pointers > 1 or not (own.pointers or is_cxx):
        return None
    is_const = own.is_const or not (own.pointers or referred)
    return Slot("object", name, written, referred or own.base, is_const, bool(own.pointers))


def _scalar(parameter: Parameter, is_cxx: bool) -> Slot:
    own, name = parameter.type, parameter.name
    # A constant reference is passed a value.
    written = own.base if parameter.written.endswith("&") else parameter.written
    slot = Slot("number" if own.is_integer else "real", name, written)
    slot.is_signed = not own.kind.startswith("U")
    if parameter.enumerators:
        slot.values += (f"{own.base}::" * is_cxx + each for each in parameter.enumerators)
    elif "bool" in f"{own.kind} {written}".lower():
        slot.values += (0, 1)
    slot.is_closed = bool(slot.values or own.kind == "Enum" or _SWITCHES.search(name))
    return slot
