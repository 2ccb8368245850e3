"""The conditions that a project states for its functions, and whether a test may have broken one.

They are prose, so a match is only a doubt. A condition counts if the test does not plainly meet it,
and if breaking it could lead to that kind of failure.
"""

import functools
import itertools
import re
import textwrap
from collections.abc import Callable, Iterator
from typing import NamedTuple

from linehound.runtime.library.call_order import steps_in
from linehound.runtime.library.compiling import code_of
from linehound.runtime.library.interface import Interface
from linehound.runtime.library.orders import Order, orders_in
from linehound.runtime.source import syntax
from linehound.runtime.source.conditionals import STRING
from linehound.runtime.source.names import bare_name
from linehound.runtime.source.statements import SourceFile
from linehound.targets import Side
from linehound.tests import Test
from linehound.verdicts import Failure, Frame


def _any_of(*patterns: str) -> Callable[[str], re.Match[str] | None]:
    return re.compile(rf"(?<!\w)(?:{'|'.join(patterns)})", re.IGNORECASE).search


_OBLIGES = _any_of(
    r"(?<!not )(?<!n't )(?<!no )(?<!if )(ha(s|ve) to|needs?(?! not)|requir(e[sd]?|ing|ements?))\b",
    r"must|shall|should|expect|assum|pre-?condition|[@\\]pre\b",
    r"undefined|unchecked|not (checked|allowed|supported|permitted)|may not|illegal|responsib",
    r"^(do not|don't|never (call|pass|use)|make sure|ensure|only|pass)\b|programming error",
    r"(has|have) been (called|initiali|set up|loaded)|(is|are) initiali[sz]ed(?! (from|to)\b)",
    r"only (be|valid|works|accepts|for|with|after|call)|caller (ensures|guarantees|checks)",
    r"(call|use|valid|safe|work|defined|may|can)\w* (\S+ ){0,3}only (if|when)|callers? (pass|give)",
)
_BOUNDS = _any_of(
    r"at (least|most)|multiple of|power of|(even|odd|between|range|positive|sorted|aligned)\b",
    r"non-?(empty|zero|negative)|(not|never) (be )?(empty|zero|negative|0|exceed)|exactly|ascii",
    r"(less|more|\w+er) than|[<>]=? ?\w|\d+ ?(\.\.+|to|-) ?\d|up to \d|well-formed|valid utf",
)
# What the function does, or what its makers plan, is no demand on its caller.
_PROMISES = _any_of(r"^[@\\]?ret(urns?|val)\b|^(xxx|todo|fixme)\b")
_HANDLES = _any_of(
    r"^(writ|cop|read|stor)\w*s\b(?!.*which)|if\b|error|fail|ignor|truncat|clamp|reject|or -1"
)
_ORDERS = _any_of(r"before|after|first|prior|once|until|already \w|initiali[sz]|set up")
# A test that fails on its way has not yet had to do this.
_AT_THE_END = _any_of(r"^the (last|final) call")
_REFERS_BACK = _any_of(r"^(this|that) (means|is|way)\b|^(it|they)\b")
_CALLS = _any_of(r"call|invok|run|initiali[sz]|must|requir")
# It says when a function may not be called, and so does not ask for a call.
_FORBIDS = _any_of(
    r"(is|are) never (used|called)|(is|are) only (ever )?called|if (used|called)",
    r"(^|(this|it) (\w+ )?)(must|may|should) (not|never) be (used|called)",
)
# What waits for the function that it names says nothing of which other one comes first.
_WAITS_FOR = re.compile(
    r"\b(?:after|until|once) (?:(?:a |the )?call\w* (?:to |of )?)?\W*(\w+)", re.I
)
_FOR_ALL = _any_of(
    r"(any|all|every|no) ((other|of the\w*) (\S+ ){0,2})?"
    r"(function|call|routine|method|operation|api|use\b|string|input|buffer)",
    r"(any|all|every) other(s\b|$|,| in\b| of\b)|(any|every)thing",
    r"the (library|others|rest)|this (library|module|api|header|file)|before (first )?us(e|ing)",
    r"call\w* (\S+ ){0,2}first|functions (below|here)|start-?up",
)
# What is said of the whole library without these is its licence, or advice to a reader.
_OF_CALLS = _any_of(
    r"must|call|invok|initiali|set up|thread|function|routine|method|pass|expect|assum",
    r"string|text|input|buffer|pointer|argument|parameter|size|length",
)
_RELEASES = re.compile(
    r"free|releas|destroy|delet|dispos|clean_?up|\bown(s|ed|er\w*)?\b", re.I
).search
_DUTY_TO_FREE = _any_of(r"(responsib\w* (to|for)|must|should|ha(s|ve) to) (be )?(free|releas)")
_LENDS = _any_of(
    r"(?<!caller )(owns|takes? (over|ownership))",
    r"ownership (of \S+ )?(is|pass|mov|go)|owned by (?!the caller)",
    r"outliv|lifetime|(stay|remain|be|kept)s? (valid|alive)|valid (until|as long|while|only)",
    r"(not|never|n't) (be )?(cop|free|releas)|no copy|without copying|borrow|adopt|steal",
    r"(?<!bytes )consum(?!\w* (\S+ ){0,3}(byte|char))|transfer(s|red|\w* (the )?owner)",
    r"(keep|retain|store|hold)s? (a |the )?(pointer|reference)|points? into|invalidat",
    r"(?<=. )(?<!future )(?<!later )(frees|releases|keeps|retains)",
    r"(?<!that )belongs? to|hand\w* over|gives? up",
    r"frees .*\b(when|after|on|if|itself)\b",
    r"(from|with|by) (malloc|new|the heap)|(heap|dynamically).allocated|(is|will be) (freed|kept)",
)
_PERMITS = _any_of(r"(may|can) be|copie[sd]|any (length|size|number)|need not|optional|or null")
_ANY_CONDITION = (_OBLIGES, _BOUNDS, _ORDERS, _RELEASES, _LENDS, _PERMITS)
_MISUSE_OF_BLOCKS = re.compile(r"free|use-after|mismatch|bad-")
# Conditions that a test meets, each with what its code must show for that.
_MET = (
    (
        r"((nul|null|zero|0)[- ]terminat|terminating|terminator|c[- ]string)",
        r"size \+ 1|strndup|main \(",
    ),
    (r"(non-?|not |never )(be )?null\w*|valid pointer", r"^(?!.*\b(NULL|nullptr)\b)"),
    (r"((at least|hold\w*|room for|to) )+`?\w*(size|len|cap|\bn)\w*`? (byte|char)", r"LLVMFuzzer"),
    (r"thread|concurrent", r"^(?!.*thread)"),
)
_COMMENT = re.compile(rf"{STRING}|(/\*.*?\*/|(?://[^\n]*\n[ \t]*)*//[^\n]*)", re.DOTALL)
_MACRO = re.compile(r"#\s*define\s+(\w+)\(")
_NO_FUNCTION = re.compile(
    r"\n[ \t]*(?:#\s*define\s+(\w+)|(\w[^;{#/(]*);"
    r"|((?:typedef\s+)?(?:struct|union|class|enum)\b[^;{#/(]*)\{(.*?)\}([^;{}]*);)",
    re.DOTALL,
)
_MARGIN = re.compile(r"^[ \t]*(?:/\*[*!<]*|//[/!<]*|\*+(?!/))|\*+/", re.MULTILINE)
_BREAK = re.compile(r"(?<=[.;!])(?<!\.\.)(?<!e\.g\.)(?<!i\.e\.)\s|\n\s*(?:\n|-\s|(?=[@\\]\w))")
# A generated program may itself say, in its first line, which unstated condition it could break.
OWN_DOUBT = "/* In doubt: {}. */"
_OWN_DOUBT = re.compile(re.escape(OWN_DOUBT).replace(r"\{\}", "(.{1,300})").encode())
# Or it says that no other choice of owners would spare it the failure.
OWNERS_TRIED = "/* Who owns each object was tried out on both sides. */"
# The guard refuses these in all that a model writes: minimising can make any line the first.
RESERVED_COMMENTS = (OWN_DOUBT.partition("{")[0], OWNERS_TRIED)
_MANUALS, _READ_MANUALS = ("README*", "doc*/*.md", "doc*/*.rst", "doc*/*.txt"), 30


class _Stated(NamedTuple):
    sentence: str
    # The functions that it names, with the one above whose declaration it stands.
    about: frozenset[str]
    # The names of the type, constant or variable above which it stands.
    above: frozenset[str] = frozenset()


class Conditions:
    def __init__(self, interface: Callable[[Side], Interface], message: str) -> None:
        self._interface, self._message = interface, message
        self._find = functools.lru_cache(256)(self._find_doubt)

    def in_doubt(self, test: Test, failure: Failure) -> str:
        """Which condition a program or harness may break. Empty if none is in sight."""
        if admitted := _OWN_DOUBT.match(test.files[test.command.program]):
            return admitted[1].decode(errors="replace")
        entry = next(reversed(failure.project_frames), None)
        code = tuple(code_of(test).items())
        return self._find(test.source, code, failure.kind, entry)

    def _find_doubt(
        self, name: str, code: tuple[tuple[str, bytes], ...], kind: str, entry: Frame | None
    ) -> str:
        test = Test.of_source(name, b"").with_files(dict(code))
        old, new = (self._interface(side).called_by(test) for side in ("before", "after"))
        for function in sorted(old.keys() & new.keys()):
            changed = set(sentences_in(old[function])) ^ set(sentences_in(new[function]))
            if any(says(each) for each in changed for says in _ANY_CONDITION):
                return f"the commit changes what {function} asks of its callers"
        tokens = (t for _, text in code for t in syntax.code_tokens(text.decode(errors="replace")))
        words = " ".join(token.text for token in tokens)
        parameters = {
            function.rpartition("::")[2]: set(re.findall(r"\w+", _after_name(function, text)))
            for function, text in new.items()
        }
        called = frozenset(parameters)
        own = [
            _Stated(each, frozenset({function.rpartition("::")[2]}))
            for function, text in new.items()
            for each in sentences_in(text)
        ]
        if entry:
            entered = called & {bare_name(entry.function)} or called
            own += (_Stated(each, entered) for each in self._beside(entry))
        knows_owners = test.files[name].startswith(OWNERS_TRIED.encode())
        used = set(re.findall(r"\w+", " ".join((words, *new, *new.values()))))
        for sentence, about, above in self._anywhere:
            if above and not about and above.isdisjoint(used):
                continue
            if knows_owners and (_LENDS(sentence) or _DUTY_TO_FREE(sentence)):
                continue
            if about & called or (not about and _FOR_ALL(sentence) and _OF_CALLS(sentence)):
                own.append(_Stated(sentence, about & called or called))
            elif about.isdisjoint(words.split()) and self._comes_first(sentence, about):
                return _quoted(sentence, f" of {min(about)}")
        is_ending = entry and _RELEASES(entry.function)
        steps = steps_in(name, b"\n".join(text for _, text in code), self._object_kinds)
        for sentence, about, _ in own:
            if _AT_THE_END(sentence) and not is_ending:
                continue
            names = {name for function in about for name in parameters[function]}
            only = frozenset() if len(about) > 1 else about
            orders = orders_in(sentence, self._functions_in(sentence), only)
            is_out_of_order = any(order.may_be_broken_by(steps) for order in orders)
            if is_out_of_order or self._may_break(sentence, words, names, kind, orders):
                return _quoted(sentence)
        return ""

    def _may_break(
        self, sentence: str, code: str, parameters: set[str], kind: str, kept: list[Order]
    ) -> bool:
        """`sentence` is about a function that `code` calls."""
        if _LENDS(sentence) and _MISUSE_OF_BLOCKS.search(kind):
            return True
        if _PROMISES(sentence):
            return False
        named, used = self._functions_in(sentence), set(code.split())
        # A function whose results must be freed is named, but no call of it is asked for.
        is_duty_to_free = _DUTY_TO_FREE(sentence) and not _ORDERS(sentence)
        # A function that is to come later need not come at all, and nor need a second choice.
        spared = (o.others for o in kept if o.rule != "needs" or not used.isdisjoint(o.others))
        missing = named.difference(used, *spared)
        if not is_duty_to_free and any(not _RELEASES(name) for name in missing):
            return bool(_OBLIGES(sentence) or (_ORDERS(sentence) and "no effect" not in sentence))
        rest = sentence
        for condition, shown in _MET:
            rest = re.sub(condition, "", rest, flags=re.I) if re.search(shown, code) else rest
        is_order = kept or (named and _ORDERS(rest))
        if rest != sentence or _RELEASES(sentence) or _LENDS(sentence) or is_order:
            return bool(_BOUNDS(rest) and _OBLIGES(rest))
        is_of_a_parameter = not parameters.isdisjoint(re.findall(r"\w+", rest))
        return bool(_OBLIGES(rest) or (_BOUNDS(rest) and is_of_a_parameter and not _HANDLES(rest)))

    def _comes_first(self, sentence: str, functions: frozenset[str]) -> bool:
        others = self._functions_in(sentence) - functions
        rest = _WAITS_FOR.sub(lambda wait: "" if wait[1] in others else wait[0], sentence)
        is_order = _ORDERS(rest) and _FOR_ALL(sentence) and _CALLS(sentence)
        is_exempt = _FORBIDS(sentence) or any(map(_RELEASES, functions))
        return bool(is_order and functions and not is_exempt)

    def _functions_in(self, text: str) -> frozenset[str]:
        """A plain word counts only as a call, since a function may be named `read`."""
        names = re.findall(r"\w+(?=\()|\w*(?:_|[a-z][A-Z])\w*", text)
        return frozenset(filter(self._declared.__contains__, names))

    @functools.cached_property
    def _headers(self) -> list[str]:
        library = self._interface("after").library
        return ["\n".join(library.build.source_lines(header)) for header in library.headers]

    @functools.cached_property
    def _public(self) -> set[str]:
        """The public functions are those that clang names, since a macro can look like one."""
        return {name.rpartition("::")[2] for name in self._interface("after").signatures}

    @functools.cached_property
    def _declared(self) -> set[str]:
        return self._public.union(*map(_MACRO.findall, self._headers))

    @functools.cached_property
    def _object_kinds(self) -> dict[str, str]:
        """By each function's and macro's name: the type of the object that it works on, if any."""
        kinds = dict.fromkeys(self._declared, "")
        for own, *_ in self._interface("after").signatures.values():
            first = own.parameters[0].type if own.parameters else None
            taken = first.base if first and first.kind == "Record" else ""
            kinds[bare_name(own.name)] = own.scope[-1] if own.needs_object else taken
        return kinds

    def _head_of(self, declaration: str) -> frozenset[str]:
        """The function that it declares, or the macro that it defines. A type has neither."""
        names = re.findall(r"(\w+) ?\(", declaration) + re.findall(r"\w+", declaration)
        own = _MACRO.findall(declaration) or [name for name in names if name in self._public]
        return frozenset(own[:1])

    @functools.cached_property
    def _anywhere(self) -> list[_Stated]:
        """The conditions in all public headers, the manuals and the commit's message."""
        build = self._interface("after").library.build
        stated: list[_Stated] = []
        for header in self._headers:
            for found in filter(lambda found: found[1], _COMMENT.finditer(header)):
                beside = header[header.rfind("\n", 0, found.start()) + 1 : found.start()]
                below = re.match(r"\n[^;{#/]*", header[found.end() : found.end() + 300])
                declaration = beside if "(" in beside or not below else below[0]
                sentences = _sentences(found[1])
                if "(" not in declaration:
                    above = _declared_at(header, found.end())
                    stated += (_Stated(each, self._functions_in(each), above) for each in sentences)
                elif head := self._head_of(declaration):
                    # What the comment of another function says of this one is seldom a condition.
                    stated += (_Stated(each, head) for each in sentences if _ORDERS(each))
        manuals = sorted(path for pattern in _MANUALS for path in build.tree.glob(pattern))
        paths = (str(path.relative_to(build.tree)) for path in manuals[:_READ_MANUALS])
        for text in (self._message, *("\n".join(build.source_lines(path)) for path in paths)):
            stated += self._in_prose(text)
        return stated

    def _in_prose(self, text: str) -> Iterator[_Stated]:
        for earlier, sentence in itertools.pairwise(["", *_sentences(text)]):
            about = self._functions_in(sentence)
            if about and _REFERS_BACK(sentence):
                names = filter(self._functions_in(earlier).__contains__, re.split(r"\W+", earlier))
                about = frozenset([*names][-1:]) or about
            if about and len(sentence) < 300:
                yield _Stated(sentence, about)

    def _beside(self, entry: Frame) -> Iterator[str]:
        """What stands above the function that the test has called, and at its failing line."""
        assert entry.line
        path, line = entry.line.path, entry.line.number
        source = SourceFile(path, self._interface("after").library.build.source_bytes(path))
        at, text = source.index_at(line, entry.column), source.text.decode(errors="replace")
        heads = [s.line for s in source.statements[source.body_around(at).positions.start :][:1]]
        is_check = any("assert" in w.lower() for s in source.statements[at:][:1] for w in s.words)
        for found in _COMMENT.finditer(text):
            last = text.count("\n", 0, found.end()) + 1
            is_above = any(0 < first - last <= 2 for first in heads)
            if is_above or (is_check and 0 <= line - last <= 1):
                yield from _sentences(found[0].strip('"'))


def _declared_at(header: str, start: int) -> frozenset[str]:
    """The names that the next line declares, unless it is a function's."""
    if not (found := _NO_FUNCTION.match(header, start)):
        return frozenset()
    macro, plain, head, body, tail = found.groups("")
    constants = _COMMENT.sub("", body) if "enum" in head.split() else ""
    names = re.findall(r"\w+", " ".join((macro, tail, constants)))
    names += re.findall(r"\w+", re.split(r"[=\[]|(?<!:):(?!:)", plain or head)[0])[-1:]
    return frozenset(names) - {"struct", "union", "enum"}


def _after_name(function: str, declaration: str) -> str:
    """Its parameters. A macro with parentheses of its own may stand before the name."""
    name = re.escape(function.rpartition("::")[2])
    return re.split(rf"(?<!\w){name}(?!\w)", _COMMENT.sub("", declaration), maxsplit=1)[-1]


def sentences_in(declaration: str) -> list[str]:
    """The sentences of its comments."""
    return [each for comment in _COMMENT.findall(declaration) for each in _sentences(comment)]


def _sentences(comment: str) -> list[str]:
    parts = _BREAK.split(_MARGIN.sub("", comment))
    return [" ".join(part.split()).rstrip(".;") for part in parts if part.strip()]


def _quoted(sentence: str, of: str = "") -> str:
    words = textwrap.shorten(sentence, 200, placeholder=" ...")
    return f'the generated test may break what the project says{of}: "{words}"'
