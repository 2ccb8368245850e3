"""Chooses the functions of which sequences are made, and pairs makers with their destroyers.

Names only propose. Whether a destroyer fits, and who owns what, is tried on the sound side.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from linehound.roles import words_in
from linehound.runtime.library.interface import Interface
from linehound.runtime.library.makers import MAKES
from linehound.runtime.library.signatures import Parameter, Signature, Type
from linehound.runtime.library.writing import UNFIT_COMMENT
from linehound.runtime.sequences.functions import Function, function_of, words_beside
from linehound.runtime.sequences.ownership import ON_THE_STACK
from linehound.runtime.source.names import DESTROYS
from linehound.targets import Api

_MAX_FUNCTIONS = 120
_INITIALISES = {"init", "initialize", "initialise"}
OPENS = {*_INITIALISES, "open", "start", "begin", "setup", "connect", "prepare"}
_ENDS = {*DESTROYS, "finish", "final", "finalize", "end", "stop", "done", "shutdown"} - {"put"}
# Such a function trusts its caller, or shares what it is given.
_UNFIT = {"unsafe", "unchecked", "fast", "reference", "borrow", "nocopy", "malloc", "realloc"}
# The second object of such a function must be a part of the first.
_UNLINKS = {"remove", "delete", "detach", "erase", "unlink", "via", "before", "after", "move"}
_OPERATORS = ("operator[]", "operator=", "operator==", "operator<", "operator+=")


def opens(function: Function) -> bool:
    return _ends_in(function, OPENS) and not function.making


def ends(function: Function) -> bool:
    return _ends_in(function, _ENDS)


def _ends_in(function: Function, words: set[str]) -> bool:
    is_changed = function.objects and not function.slots[function.objects[0]].is_const
    return bool(is_changed) and not words.isdisjoint(function.words[-1:])


def vocabulary(
    before: Interface, after: Interface, api: Api, macros: Sequence[Signature]
) -> list[Function]:
    """The functions that lead to the change, their objects' makers, and their neighbours."""
    public = [*macros, *_on_both_sides(before, after, api.is_cxx)]
    leading = {function.name for function in api.functions}
    found = (function_of(each, api.is_cxx) for each in (*public, *_implicit_constructors(public)))
    functions = [each for each in found if each and _is_fit(each)]
    _note_initialisers(functions)
    _note_pointers(functions, api.is_cxx)
    _note_releases(functions, _frees_texts(public))
    # A sequence calls a destroyer only at its end.
    functions = [each for each in functions if not (_destroys(each) or _ends_the_library(each))]
    functions = [each for each in functions if each.pointer or not each.making]
    overloads = Counter(each.full_name for each in public)
    for each in functions:
        each.is_overloaded = overloads[each.signature.full_name] > 1
        each.leads_to_change = not leading.isdisjoint((each.signature.full_name, each.release))
    chosen = _nearest(functions)
    for each in chosen:
        each.comment = after.described(each.name, [each.signature]).comment
    chosen = [each for each in chosen if not UNFIT_COMMENT.search(each.comment)]
    _note_kinds(chosen)
    for each in (each for each in chosen if each.objects and not opens(each)):
        each.openers = [f for f in chosen if opens(f) and _subject(f) == _subject(each)]
    return chosen


def _subject(function: Function) -> str:
    return function.slots[function.objects[0]].type


def _on_both_sides(before: Interface, after: Interface, is_cxx: bool) -> Iterator[Signature]:
    def shape(own: Signature) -> object:
        return own.result, tuple(parameter.type for parameter in own.parameters)

    for name, overloads in after.signatures.items():
        olds = {shape(old): old for old in before.signatures.get(name, ())}
        for each in overloads:
            is_named = each.name.isidentifier() or (each.name in _OPERATORS and each.needs_object)
            is_visible = is_cxx or not each.is_cxx
            if each.is_ordinary and is_named and is_visible and (old := olds.get(shape(each))):
                pairs = zip(each.parameters, old.parameters, strict=True)
                yield replace(each, parameters=tuple(itertools.starmap(_in_common, pairs)))


def _in_common(new: Parameter, old: Parameter) -> Parameter:
    return new._replace(enumerators=tuple(filter(old.enumerators.__contains__, new.enumerators)))


def _implicit_constructors(public: Sequence[Signature]) -> Iterator[Signature]:
    """Each class that declares none is given one. The compiler will refuse the wrong ones."""
    methods = {each.scope: each for each in public if each.needs_object}
    for scope in sorted(methods.keys() - {each.scope for each in public if each.is_constructor}):
        yield replace(
            methods[scope], name=scope[-1], parameters=(), result=Type("void", 0, False, "Void")
        )


def _is_fit(function: Function) -> bool:
    signature, words = function.signature, set(words_in(function.name))
    if words & _UNFIT or (signature.is_constructor and "abstract" in signature.traits):
        return False
    others = [function.slots[at] for at in function.objects[1:]]
    return len(others) < 2 and not (words & _UNLINKS and any(s.is_pointer for s in others))


def _note_initialisers(functions: Sequence[Function]) -> None:
    """A struct that the library does not allocate lies with the caller, and `…_init` makes it."""
    allocated = {
        each.made
        for each in functions
        if each.making == "constructed" or (MAKES.search(each.name) and each.making)
    }
    for each in functions:
        if each.objects[:1] != [0] or each.making or _INITIALISES.isdisjoint(each.words):
            continue
        first = each.slots[0]
        if first.type not in allocated and first.written.endswith("*") and not first.is_const:
            first.role, each.making, each.made = "made", "initialised", first.type
            del each.objects
            for slot in each.slots:
                # Nothing tells by which result it refuses a value, and leaves the struct unmade.
                if slot.role == "number" and each.signature.result.kind != "Void":
                    slot.values += [4] * (not slot.is_closed)
                    slot.is_closed = True


def _frees_texts(public: Sequence[Signature]) -> str:
    """The function that frees a text. A library that has its own may not be using malloc."""
    own = (
        each.full_name
        for each in public
        if "free" in words_in(each.name) and not each.needs_object
        if [parameter.type.is_buffer for parameter in each.parameters] == [True]
    )
    return min(own, key=len, default="free")


def _note_pointers(functions: Sequence[Function], is_cxx: bool) -> None:
    """In C, only a parameter shows how a type is written."""
    slots = (slot for each in functions for slot in each.slots if slot.role == "object")
    pointers = {slot.type: slot.written for slot in slots if not slot.is_const}
    for each in functions:
        if each.making == "text":
            each.pointer = "const char *"
        elif each.making == "initialised":
            each.pointer = each.slots[0].written
        elif each.making:
            each.pointer = f"{each.made} *" if is_cxx else pointers.get(each.made, "")


def _destroys(function: Function) -> bool:
    is_alone = [slot.role == "object" and slot.is_pointer for slot in function.slots] == [True]
    return is_alone and not function.making and _ends_in(function, {*DESTROYS})


def _ends_the_library(function: Function) -> bool:
    return not (function.objects or function.making or _ENDS.isdisjoint(function.words))


def _note_releases(functions: Sequence[Function], frees_texts: str) -> None:
    classes = {"::".join(f.signature.scope) for f in functions if f.signature.needs_object}
    releases = dict.fromkeys(classes, "delete") | {"char": frees_texts}
    destroyers = filter(_destroys, functions)
    # The likeliest comes last, and stays.
    for each in sorted(destroyers, key=lambda f: (-DESTROYS.index(f.words[-1]), -len(f.name))):
        releases[_subject(each)] = each.signature.full_name
    for each in functions:
        if each.making in ON_THE_STACK:
            each.release = "delete"
        elif each.making != "reference":
            each.release = releases.get(each.made, "")


def _nearest(functions: Sequence[Function]) -> list[Function]:
    def types(function: Function) -> set[str]:
        return {function.made, *(function.slots[at].type for at in function.objects)} - {"", "char"}

    leading = [each for each in functions if each.leads_to_change]
    near = set().union(*map(types, leading))
    if near or any(map(types, functions)):
        neighbours = [each for each in functions if types(each) & near]
    else:  # The library keeps its state to itself.
        headers = {each.signature.header for each in leading}
        neighbours = [each for each in functions if each.signature.header in headers]
    # What changes an object matters more than one more way to read it.
    neighbours.sort(key=lambda each: not each.changes)
    changing = [each for each in neighbours if each.changes]
    ranked = (*_with_makers(leading, functions), *_with_makers(changing, functions), *neighbours)
    return list(dict.fromkeys(ranked))[:_MAX_FUNCTIONS]


def _with_makers(wanted: Sequence[Function], functions: Sequence[Function]) -> list[Function]:
    """A maker that itself needs an object is taken only where the type has no other."""
    found, supplied = list(wanted), set[str]()
    for each in found:
        for name in sorted({each.slots[at].type for at in each.objects} - supplied):
            supplied.add(name)
            makers = [maker for maker in functions if maker.made == name]
            found += [maker for maker in makers if not maker.objects] or makers
    return found


def _note_kinds(functions: Sequence[Function]) -> None:
    """Where one type stands for arrays, objects and numbers, its makers' names tell which."""
    kinds: dict[str, set[str]] = defaultdict(set)
    for each in functions:
        words = words_in(each.name)
        if each.making and not each.objects and words[1:] and MAKES.fullmatch(words[-2]):
            kinds[each.made].add(words[-1])
    kinds = defaultdict(set, {name: own for name, own in kinds.items() if len(own) > 1})
    for each in functions:
        named = [word for word in words_beside(each.name, each.made) if word in kinds[each.made]]
        # As in create_string_array, and in add_array_to_object. What is fetched may be anything.
        if named and not each.objects:
            each.kind = named[-1]
        elif len(named) > 1:
            each.kind = named[0]
        for at in each.objects:
            slot = each.slots[at]
            slot.kinds = kinds[slot.type].intersection(words_in(slot.name))
            if not slot.kinds and at == each.objects[0]:
                slot.kinds = kinds[slot.type].intersection(each.words)
