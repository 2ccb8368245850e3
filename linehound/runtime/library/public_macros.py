"""The changed macros that only a library's callers use, as functions that a test can call.

No test of the project's code comes to such a macro, and no line flag tells of it. A constant is
left out: whoever changes one means to, also in a commit that only tunes.
"""

import itertools
import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from linehound.runtime.library import signatures
from linehound.runtime.library.interface import Interface
from linehound.runtime.library.signatures import Parameter, Signature, Type
from linehound.runtime.source import syntax
from linehound.runtime.source.macros import Macro, Macros
from linehound.runtime.source.text import Source
from linehound.targets import Side, Subject

# Why a failure of a call that is written for a macro proves nothing.
DOUBT = "the types of the arguments of {} are only inferred"
_MAX_MACROS, _MAX_DEPTH = 12, 3
_INT = Type("int", 0, False, "Int")
# A name, perhaps behind a cast, in any number of parentheses.
_PASSED_ON = re.compile(r"[\s(]*(?:[\w\s*]+\)[\s(]*)?(\w+)[\s)]*")
_OF_TRUTH = {"==", "!=", "<", ">", "<=", ">=", "&&", "||", "!"}


def changed_macros(interfaces: Mapping[Side, Interface], subject: Subject) -> list[Signature]:
    """Those that both sides have, with the same types."""
    if "before" not in subject.sides:
        return []
    public = set.intersection(*(set(each.library.headers) for each in interfaces.values()))
    paths = (c.name for c in subject.changes if c.old_path == c.new_path and c.name in public)
    found = (each for path in paths for each in _changed_in(path, interfaces, subject))
    return list(itertools.islice(found, _MAX_MACROS))


def _changed_in(
    path: str, interfaces: Mapping[Side, Interface], subject: Subject
) -> Iterator[Signature]:
    old, new = (_Header(interfaces[side], path) for side in ("before", "after"))
    changed, used = dict[str, None](), set[str]()
    for header, version in ((old, subject.sides["before"]), (new, subject.sides["after"])):
        for target in version.targets:
            if target.line.path == path and (macro := header.macros.at(target.line.number)):
                changed[macro.name] = None
                # The header may be private after all, and then its macros may mean anything.
                if not all(version.roles.is_aside(use.path) for use in target.probes):
                    used.add(macro.name)
    roots = (
        name for name in changed if name not in used and _differ(old.only(name), new.only(name))
    )
    around = dict.fromkeys(name for root in roots for name in new.macros.expanding_to(root))
    names = [name for name in around if name == name.strip("_") and name not in used]
    if not names:
        return
    olds = old.signatures(names)
    for name, own in new.signatures(names).items():
        other = olds.get(name)
        if other and [p.type for p in other.parameters] == [p.type for p in own.parameters]:
            # To give 1 for "true" in place of some other number is no change.
            if "truth" in own.traits | other.traits:
                yield replace(own, traits=own.traits | {"truth"}, result=_INT)
            elif own.result == other.result:
                yield own


def _differ(old: Macro | None, new: Macro | None) -> bool:
    return bool(old and new and _spelled(old) != _spelled(new))


def _spelled(macro: Macro) -> str:
    return " ".join(token.text for token in macro.body)


class _Header:
    def __init__(self, interface: Interface, path: str) -> None:
        self._interface, self._library, self._path = interface, interface.library, path
        self.macros = Macros(Source(path, self._library.build.source_lines(path)))

    def only(self, name: str) -> Macro | None:
        """Of several definitions, the text does not tell which one the build takes."""
        found = self.macros.named(name)
        return found[0] if len(found) == 1 else None

    def signatures(self, names: list[str]) -> dict[str, Signature]:
        macros = (macro for macro in map(self.only, names) if macro and macro.takes_arguments)
        typed = {macro: own for macro in macros if (own := self._parameters(macro)) is not None}
        calls = [
            f"{m.name}({', '.join(f'({p.written})0' for p in own)})" for m, own in typed.items()
        ]
        header = self._library.included_as(self._path)
        results = signatures.types_of(self._library, header, calls)
        return {
            macro.name: Signature(
                macro.name,
                scope=(),
                symbol="",
                path=self._path,
                lines=(macro.lines[0], macro.lines[-1]),
                traits=frozenset(["macro", *["truth"] * _is_truth(macro)]),
                result=result,
                parameters=parameters,
                is_cxx=self._library.is_cxx,
                header=header,
            )
            for (macro, parameters), result in zip(typed.items(), results, strict=True)
            if result
        }

    def _parameters(self, macro: Macro) -> tuple[Parameter, ...] | None:
        """One that is not passed on is taken for an int, which clang refuses where it is none."""
        passed, body = self._passed_on(macro, _MAX_DEPTH), _spelled(macro)
        for name in macro.parameters:
            own = rf"[ (]*{re.escape(name)}\b"
            # The compiler would accept a pointer for an array, and an int cast to a pointer.
            misleads = rf"sizeof{own}" if name in passed else rf"(sizeof|\* \)){own}"
            if not name.isidentifier() or re.search(misleads, body):
                return None
        return tuple(
            passed.get(n) or Parameter(_INT, "int", n, False, ()) for n in macro.parameters
        )

    def _passed_on(self, macro: Macro, depth: int) -> dict[str, Parameter]:
        """For each name in its body, the parameter of a public function that it is passed as."""
        found: dict[str, Parameter] = {}
        for call in syntax.calls_in(syntax.parse_fragment(f"auto result = {_spelled(macro)};")):
            name, taken = syntax.text_of(call.children[0]), list[Parameter | None]()
            if overloads := self._interface.signatures.get(name):
                taken += overloads[0].parameters
            elif depth and (inner := self.only(name)) and inner.takes_arguments:
                taken += map(self._passed_on(inner, depth - 1).get, inner.parameters)
            for parameter, argument in zip(taken, syntax.parts_of(call.children[-1]), strict=False):
                if parameter and (plain := _PASSED_ON.fullmatch(syntax.text_of(argument))):
                    found.setdefault(plain[1], parameter._replace(has_default=False))
        return found


def _is_truth(macro: Macro) -> bool:
    """Whether its outermost operator compares, or chooses between 0 and 1."""
    words = [token.text for token in macro.body]
    depths = itertools.accumulate((word == "(") - (word == ")") for word in words)
    inside = [pair for pair in zip(depths, words, strict=True) if pair[1] not in "()"]
    outermost = [word for depth, word in inside if depth == min(inside)[0]]
    if "?" in outermost:
        return sorted(outermost[outermost.index("?") :]) == ["0", "1", ":", "?"]
    return not _OF_TRUTH.isdisjoint(outermost)
