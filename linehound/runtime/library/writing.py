"""Writes a harness, or a short program, from a function's declaration."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from linehound.runtime.library import public_macros
from linehound.runtime.library.arguments import Body
from linehound.runtime.library.c_text import block, catching, includes
from linehound.runtime.library.conditions import OWN_DOUBT
from linehound.runtime.library.interface import Interface
from linehound.runtime.library.makers import constant_calls, project_code, set_up_calls
from linehound.runtime.library.signatures import Signature
from linehound.runtime.source.git import Tree
from linehound.runtime.source.names import RELEASE
from linehound.targets import Api
from linehound.tests import HARNESS_ENTRY, Test

_READS = re.compile(r"parse|load|read|decode|from", re.IGNORECASE)
# What else a new object is given, it may have to be prepared for.
_CONSUMES = re.compile(rf"{_READS.pattern}|feed|push|scan|process|update|compress", re.IGNORECASE)
# Such a function trusts its caller, or would write over its input.
_UNFIT_NAME = re.compile(rf"{RELEASE.pattern}|save|remove|unsafe|unchecked|_fast", re.IGNORECASE)
UNFIT_COMMENT = re.compile(r"deprecated|unsafe|trusted", re.IGNORECASE)
_THROWS = re.compile(rb"\bthrow\s+[\w:]+\s*[({<;]|_THROW\s*\(")


class _Plan(NamedTuple):
    body: Body
    statements: list[str]


class WrittenTests:
    """Each test comes with its function's name. The closest to the change is the first."""

    def __init__(
        self, interface: Interface, api: Api, tree: Tree, macros: Sequence[Signature] = ()
    ) -> None:
        public = (each for overloads in interface.signatures.values() for each in overloads)
        self._known = [s for s in (*macros, *public) if s.name.isidentifier() and s.is_ordinary]
        code = project_code(tree, interface.library.build.roles) if self._known else b""
        self._api, self._may_throw = api, api.is_cxx and _THROWS.search(code)
        self._makers = list(constant_calls(self._known, code))
        self._set_up = list(set_up_calls(self._known, code))

    def harnesses(self) -> Iterator[tuple[str, Test]]:
        for name, writers in self._writers():
            plans = (
                (w.own, plan)
                for w in writers
                for plan in (w.alone() or w.on_a_new_object(self._makers), w.on_an_object())
                if plan
            )
            for number, (own, plan) in enumerate(plans, 1):
                yield name, self._test(f"fuzz_{own.name}{f'_{number}' * (number > 1)}", own, plan)

    def makings(self) -> Iterator[tuple[str, Test]]:
        """Programs that only make an object and free it, to have their allocations fail.

        A test that goes on to use the object often crashes on both sides then, which proves little.
        """
        constants = dict(self._makers)
        for name, writers in self._writers():
            for w in (each for each in writers if each.own in constants):
                if plan := w.made_and_freed(constants[w.own]):
                    yield name, self._test(f"call_{w.own.name}", w.own, plan)

    def _writers(self) -> Iterator[tuple[str, list["_Writer"]]]:
        """Each function that leads to the change has one for each overload."""
        api, known = self._api, self._known
        for function in api.functions:
            name = function.name.rpartition("::")[2]
            if not (_UNFIT_NAME.search(name) or UNFIT_COMMENT.search(function.text)):
                own = (s for s in known if s.name == name and s.full_name == function.name)
                yield function.name, [_Writer(s, function.text, known, api.is_cxx) for s in own]

    def _test(self, stem: str, own: Signature, plan: _Plan) -> Test:
        first = [f"{_call(*call, plan.body)};" for call in self._set_up]
        statements = catching(plan.statements) if self._may_throw else plan.statements
        text = _source(first, plan._replace(statements=statements), self._api)
        if "macro" in own.traits:
            text = f"{OWN_DOUBT.format(public_macros.DOUBT.format(own.name))}\n{text}"
        file = f"{stem}.{'cpp' if self._api.is_cxx else 'c'}"
        return Test.of_source(file, text.encode(), is_generated=True)


class _Writer:
    def __init__(
        self, own: Signature, comment: str, known: Sequence[Signature], is_cxx: bool
    ) -> None:
        self.own, self._comment, self._known = own, comment, known
        self._pointer = "auto " if is_cxx else "void *"

    def alone(self) -> _Plan | None:
        """The function itself takes the input."""
        own, body = self.own, Body()
        arguments = body.arguments(own.parameters, self._comment)
        if arguments is None or not body.is_fed:
            return None
        call = _call(own, arguments, body)
        if own.is_constructor:
            return _Plan(body, [f"{{ {call}; }}"])
        if release := self._release(own):
            return self._making("result", call, [], release, body)
        return _Plan(body, _scoped(own, _showing(own, call, body)))

    def made_and_freed(self, constants: list[str]) -> _Plan | None:
        body, release = Body(), self._release(self.own)
        call = _call(self.own, constants, body)
        return self._making("object", call, [], release, body) if release else None

    def on_a_new_object(self, makers: Sequence[tuple[Signature, list[str]]]) -> _Plan | None:
        """The function takes the input, and a parser or a context that has just been made."""
        own = self.own
        if own.needs_object or not own.parameters or not _CONSUMES.search(own.name):
            return None
        for maker, constants in sorted(makers, key=lambda pair: self._plainness(pair[0])):
            body, release = Body(), self._release(maker)
            if maker.result[:2] != own.parameters[0].type[:2] or not release:
                continue
            arguments = body.arguments(own.parameters, self._comment, maker.result)
            if arguments is not None and body.is_fed:
                then = _showing(own, _call(own, arguments, body), body)
                return self._making("object", _call(maker, constants, body), then, release, body)
        return None

    def on_an_object(self) -> _Plan | None:
        """Another function reads the input into an object, which this one is given."""
        own = self.own
        for reader in sorted(filter(self._can_feed, self._known), key=self._plainness):
            body = Body()
            reading = body.arguments(reader.parameters)
            made = None if own.needs_object else reader.result
            if reading is None or not body.is_fed:
                continue
            if (arguments := body.arguments(own.parameters, self._comment, made)) is None:
                continue
            first = _call(reader, reading, body)
            then = _showing(own, _call(own, arguments, body), body)
            if own.needs_object:
                return _Plan(body, _scoped(reader, [f"{first};", *then]))
            if release := self._release(reader):
                return self._making("object", first, then, release, body)
        return None

    def _can_feed(self, other: Signature) -> bool:
        own, reads = self.own, bool(_READS.search(other.name))
        if own.needs_object:
            is_sibling = other.scope == own.scope and other.needs_object and not own.is_constructor
            return is_sibling and (reads or other.is_constructor)
        return reads and any(p.type[:2] == other.result[:2] for p in own.parameters)

    def _making(self, name: str, call: str, then: list[str], free: Signature, body: Body) -> _Plan:
        inside = [*then, f"{_call(free, [name], body)};"]
        shown = f'puts({name} ? "made" : "null");'
        made = f"{self._pointer}{name} = {call};"
        return _Plan(body, [made, shown, *block(f"if ({name})", inside)])

    def _release(self, maker: Signature) -> Signature | None:
        """The function that frees what that one returns."""
        result = maker.result
        if result.pointers != 1 or result.is_const or result.is_buffer or maker.needs_object:
            return None
        fitting = (
            other
            for other in self._known
            if [p.type for p in other.parameters] == [result]
            and RELEASE.search(other.name)
            and not other.needs_object
        )
        return min(fitting, key=lambda s: (s.header != maker.header, len(s.name)), default=None)

    def _plainness(self, other: Signature) -> tuple[bool, int, int]:
        return other.header != self.own.header, len(other.parameters), len(other.name)


def _call(signature: Signature, arguments: list[str], body: Body) -> str:
    body.headers.append(signature.header)
    owner, listed = "::".join(signature.scope), ", ".join(arguments)
    if signature.is_constructor:
        return f"{owner} object{{{listed}}}"
    prefix = "object." if signature.needs_object else f"{owner}::" * bool(owner)
    return signature.enclosed(f"{prefix}{signature.name}({listed})")


def _scoped(first: Signature, statements: list[str]) -> list[str]:
    """An object gets a block of its own, since it may use the input until it is destroyed."""
    if not first.needs_object:
        return statements
    own = [f"{'::'.join(first.scope)} object;"] * (not first.is_constructor)
    return block("", [*own, *statements])


def _showing(signature: Signature, call: str, body: Body) -> list[str]:
    result = signature.result
    if result.is_integer:
        return [f'printf("%lld\\n", (long long){call});']
    if result.is_scalar:
        return [f'printf("%g\\n", (double){call});']
    if result.is_string:
        return [f"puts(std::string({call}).c_str());"]
    if not result.pointers:
        return [f"{call};"]
    # It may be the caller's to free, and must not pass for a leak of the library's.
    kept = f"kept[{'option' if body.has_options else 0}]"
    return ["static const void *kept[2];", f'puts(({kept} = {call}) ? "made" : "null");']


def _source(first: list[str], plan: _Plan, api: Api) -> str:
    lines = [*plan.body.before, *plan.statements, *reversed(plan.body.after)]
    if plan.body.has_options:
        # Larger values are often outside what a function is documented to take.
        lines = block("for (int option = 0; option < 2; option++)", lines)
    if first:
        lines[:0] = ["static int is_set_up;", *block("if (!is_set_up)", [*first, "is_set_up = 1;"])]
    linkage = 'extern "C" ' * api.is_cxx
    used = (name for name in ("exception", "string") if any(f"std::{name}" in n for n in lines))
    entry = f"{linkage}int {HARNESS_ENTRY}(const uint8_t *data, size_t size)"
    entry = entry if plan.body.is_fed else "int main(void)"
    head = includes(used, api.macros, plan.body.headers)
    return "\n".join([*head, "", *block(entry, [*lines, "return 0;"]), ""])
