"""A library's public functions, and whether a test keeps to them."""

import functools
import re
import textwrap
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from linehound.runtime.library import cases, signatures
from linehound.runtime.library.comments import comment_above, comment_below
from linehound.runtime.library.compiling import Compiled, code_of
from linehound.runtime.library.library import Library
from linehound.runtime.library.signatures import Signature
from linehound.runtime.library.survey import implementation_macros
from linehound.runtime.source import syntax
from linehound.runtime.source.definitions import head_length
from linehound.runtime.source.names import plain_name
from linehound.runtime.source.roles import is_private
from linehound.targets import Declaration, Function
from linehound.tests import Test

_MAX_OVERLOADS, _MAX_LINES, _MAX_CALLS = 4, 14, 40
_OPENS_CLASSES = re.compile(rb"#\s*define\s+(private|protected|class)\b")


class Interface:
    def __init__(self, library: Library) -> None:
        self.library, self._build = library, library.build
        self._lines = functools.cache(self._build.source_lines)
        self._included_as = functools.cache(library.included_as)
        self._public_header = functools.cache(self._public_header_at)

    @functools.cached_property
    def signatures(self) -> dict[str, list[Signature]]:
        """The public functions by their full names, each with its overloads."""
        found: dict[str, dict[object, Signature]] = defaultdict(dict)
        # What stands only among a header's implementation is private, unless there is no more.
        macros = implementation_macros(self.library, self.library.headers)
        declared = signatures.declared(self.library) or signatures.declared(self.library, *macros)
        for each in filter(None, map(self._if_public, declared)):
            found[each.full_name].setdefault(tuple(p.type for p in each.parameters), each)
        return {name: list(overloads.values()) for name, overloads in found.items()}

    def declaration(self, function: Function) -> Declaration | None:
        """Only a public function has one. If it has no comment, it gets that of the definition."""
        if not (overloads := self.signatures.get(plain_name(function.name))):
            return None
        own = self.described(function.name, overloads)
        if own.comment or function.path == overloads[0].path:
            return own
        comment = "\n".join(comment_above(self._lines(function.path), function.first_line))
        return replace(own, comment=comment, text=f"{comment}\n{own.text}".strip())

    def calls(self, test: Test) -> list[Declaration]:
        """The public functions that its code uses, in the order of their first use."""
        found: dict[str, list[Signature]] = defaultdict(list)
        for each in signatures.used(self.library, test.command.program, code_of(test)):
            is_redeclared = each.path.startswith("./") and "defined" not in each.traits
            named = self.signatures.get(each.full_name, []) if is_redeclared else []
            for public in filter(None, (*named, self._if_public(each))):
                owner = public.scope[-1:] if "member" in public.traits else ()
                found["::".join((*owner, plain_name(public.name)))].append(public)
        return [self.described(*pair) for pair in list(found.items())[:_MAX_CALLS]]

    def called_by(self, test: Test) -> dict[str, str]:
        return {each.name: each.text for each in self.calls(test)}

    def trespass(self, test: Test, compiled: Compiled) -> str | None:
        """How the test goes beyond the public headers, if it does."""
        has_fixtures = cases.is_case(self._build, test)

        def is_open(path: str) -> bool:
            is_fixture = has_fixtures and self._build.roles.of(path) != "product"
            return is_fixture or bool(self._public_header(path))

        for path in compiled.included:
            if not is_open(path):
                return f"the test includes {path}, which is not a public header"
        code = code_of(test)
        if any(map(_OPENS_CLASSES.search, code.values())):
            return "the test makes private members public"
        for each in signatures.used(self.library, test.command.program, code):
            is_ours = each.symbol in self.library.symbols and "defined" not in each.traits
            is_public = is_open(each.path) or each.full_name in self.signatures
            # A public macro may stand for a private function.
            texts = (text.decode(errors="replace") for text in code.values())
            if is_ours and not is_public and any(each.name in syntax.names_in(t) for t in texts):
                return f"the test uses {each.full_name}, which no public header declares"
        return None

    def _public_header_at(self, path: str) -> str | None:
        """Some builds gather copies of the public headers in one folder."""
        if path in self.library.headers:
            return path
        lines = self._lines(path) if not path.startswith(("/", "./")) else None
        return next((h for h in self.library.headers if lines and self._lines(h) == lines), None)

    def _if_public(self, own: Signature) -> Signature | None:
        path = self._public_header(own.path)
        is_local = own.traits & {"static", "inline", "member"} == {"static"} or "" in own.scope
        is_hidden = is_local or own.traits & {"hidden", "variable"} or own.name.startswith("_")
        around = own.scope[:-1] if "member" in own.traits else own.scope
        if not path or is_hidden or any(map(is_private, around)):
            return None
        return replace(own, path=path, header=self._included_as(path))

    def described(self, name: str, overloads: Sequence[Signature]) -> Declaration:
        texts, comments = [], []
        for each in overloads[:_MAX_OVERLOADS]:
            lines, (first, last) = self._lines(each.path), each.lines
            # To clang, a macro that stands for nothing is no part of the declaration.
            first = max(first - head_length(lines[: first - 1]), last - _MAX_LINES)
            above, below = comment_above(lines, first), comment_below(lines, last)
            tokens = syntax.tokens(syntax.parse_fragment("\n".join(own := lines[first - 1 : last])))
            comments += [_shown([*above, *(t.text for t in tokens if t.kind == "comment"), *below])]
            texts += [_shown([*above, *own, *below])]
        text, comment = ("\n".join(dict.fromkeys(filter(None, all_))) for all_ in (texts, comments))
        return Declaration(name, overloads[0].header, text, comment)


def _shown(lines: list[str]) -> str:
    return textwrap.dedent("\n".join(lines).expandtabs(4)).strip()
