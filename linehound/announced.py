"""What a commit's message announces, as far as its words tell."""

import functools
import re
from typing import Literal

from linehound.phrases import MESSAGE_BREAK

# "nothing": it says that behaviour stays. "tidying": it speaks only of the code's form or cost.
# "guarding": it stops bad input, a crash or a leak.
Purpose = Literal["nothing", "tidying", "guarding", "other"]


def _words(stems: str) -> re.Pattern[str]:
    """Finds a word that begins with any of the stems. In a stem, `~` stands for a blank."""
    return re.compile(rf"\b(?:{'|'.join(stems.split())})".replace("~", " "), re.IGNORECASE)


_BEHAVIOUR = r"(behaviou?r(al)?|functional(ity)?|semantics?)"
_SAYS_SO = _words(rf"""
    (no|non|without(~any)?)[~-](\w+~){{0,2}}?{_BEHAVIOUR}~changes?\b
    (no|without(~any)?)~(\w+~)?changes?~(in|of|to)~(\w+~)?{_BEHAVIOUR}\b
    (not|\w+n't|without)~(change|changing|alter|altering|affect)~(\w+~)?{_BEHAVIOUR}\b
    {_BEHAVIOUR}~(is|stays|remains)~(unchanged|the~same)\b""")
# LLVM's short form of "no functional change".
_NFC = re.compile(r"[\[(]NFCI?[\])]|(^|[.,] )NFCI?\.?$", re.MULTILINE)
# As in "no change in behaviour for valid input", or "..., except that".
_RESTRICTED = _words(r"""
    (for|when|unless|if|on|with|but)\b except other(wise)?\b apart aside besides beyond default""")
# What is said in an item of a list, or after "also", is said of a part of the commit.
_OF_A_PART = re.compile(r"(?<=\n) *[-*] .*(\n +\S.*)*|\b[Aa]lso\b.*(\n.+)*")

_TRAILER = re.compile(r"^([A-Z]\w*(-\w+| By)+|Fixes|Closes|Resolves|Refs?|Bug|Link): .*", re.M)
_AREA = re.compile(r"^(\[[^]]*] *|[\w./()*, -]{1,30}[:;] +)+")
_FILLERS = re.compile(r"^((a|some|more|minor|small|tiny|slight(ly)?|further|code) )+", re.I)
# The first is spelt as only a name in the code is, and the second means a piece of the code.
_NAME = r"(?-i:\w+_\w+|[a-z]+[A-Z]\w*|\w+(?=\(\))|(?<=::)\w+|(?<=['`])\w+(?=['`]))"
_PIECE = r"(struct|field|function|helper|macro|variable|pointer|enum\w*|loop|buffer|array|code)s?\b"
_CODE = rf"(?=.*\b({_NAME}|{_PIECE}|str[clnt]\w{{2,4}}\b|mem(c\w\w|set|move)|\w*(printf|alloc)\b))"
# To use a constant is most often to pass a flag.
_NO_CONSTANT = r"(?!(?-i:[A-Z_]{4}))"
_MOVES = r"(us|replac|mov|extract|split|merg|join|convert|switch|renam)(e|e?d|t?ing)?"
_NEEDLESS = r"(dead|unreachable|duplicated?|unused|redundant|unnecessary|needless|useless|unneeded)"
_PART = r"(var|func|param|arg|field|member|macro|check|test|call|cast|cop|alloc|assign|cond|branch)"
_COST = r"(memory|allocation|copies|copying|stack~usage)(?!~(leak|error|fail))"
_OF_A_COMPILER = r"(?=.*(compil|gcc|clang|msvc|build|cast|unused|(?-i:-W)))"

_REFACTORS = _words("refactor cosmetic")
# These speak of the code's form or cost wherever they stand in a title.
_FORM = rf"""
    refactor cosmetic clean(ed|ing|s)?[~-]?up simplif simpler reorgani[sz] restructur rearrang tidy
    janitorial moderni[sz] factor\w*~out readability cod(e|ing)~style common~(code|part)
    optimi[sz](e[ds]?|ing|ations?)\b speed[~-]?up faster more~(efficient|readable)
    internal~representation new~implementation (macro|field|struct|helper)s?~['`]?{_NAME}"""
_OF_FORM = _words(_FORM)
# These do so only where they open it. Further on, "fast path" only says where the change is.
_TIDIES = _words(rf"""
    {_FORM} (improve~)?(perf|performance|readability)\b details?\b
    rewr[io]t rework reimplement reus[ei] unif[yi] consolidat (add~(a~)?)?fast[~-]?path~(for|in|to)
    (remov|delet|drop)\w*~(\w+~)?{_NEEDLESS}~(\w+~)?(code|{_PART})
    (reduce|avoid|save|less|fewer)~(\w+~){{0,2}}{_COST} (no~more|get~rid~of)~{_CODE}
    {_MOVES}~{_NO_CONSTANT}{_CODE} us(e|ing)~\S+~instead~of~{_NO_CONSTANT}{_CODE}
    inlin(e|ing)~(the~)?(function|call|helper) appease pacify
    fix~(a~|the~)?(typos?~in~comment|comment|build|cod(e|ing)~style)
    (fix|avoid|silenc|suppress|address|eliminat)\w*~{_OF_A_COMPILER}(\S+~){{0,4}}warnings?\b""")
_CHANGES_BEHAVIOUR = _words(r"""
    fix bug (in)?correct proper wrong reject support allow honou?r restor no~longer \W?!: conform
    spec\b specification rfc""")
_DOES_MORE = _words(r"""
    behaviou?r side.effect output option message compress round precis accura (?<=--)(?<!\S--)\w
    (also|now)\b(?!\s(use|call|take|store|live)) (race|(print|report|show|accept)s)\b""")
_TITLE_DOES_MORE = _words(r"""
    print format report display show log error diagnos help\b usage order default handl
    (?<=and~)(add|implement|change|make|enable|disable)\b (?<=,~)(add|implement|change|make)\b""")
# A title that only names a part of the code must also tell of no deed, and of no case.
_ACTS = _words(r"""
    add implement introduc provid enabl disabl ignor skip retr[yi] increas limit enforc ensur
    protect prevent improv updat revert missing issue check\b detect tolerat (re|un)?set\b \w+n't
    (if|when|unless|after|before|on|always|never|only|not?|nor|should|must|needs?|can(not)?)\b""")
_GUARDS = _words(r"""
    (buffer|heap|stack)[~-](over|under) over-?(run|read|write) past~(the~)?end out.of.bounds oob\b
    bounds?~check crash segfault segv null.(pointer|ptr|deref) use.after.free double.free harden
    CVE- validat reject refus malformed corrupt leak ^check ^add\w*~(\w+~){0,3}(checks?|test~for)\b
""")
_REFUSES = _words(r"""
    reject refus disallow forbid invalid malformed error fail strict limit check verif enforc assert
    detect fix bug revert deprecat conform complian no~longer at~(most|least) \W?!:""")
# In a body, these are mostly about the code.
_TITLE_REFUSES = _words(r"""
    chang remov drop requir restrict prevent protect ensur correct handl stop disabl
    (only|no|not|cannot|must|never)\b \w+n't""")
_LEAVES_OUT = _words(r"""
    strip skip ignor drop discard filter omit suppress hid[ei] trim exclud redact prun truncat stop
    no~longer only\b (do~not|don't|never)~(print|show|write|emit|output|list|include|copy)
    (remov|delet)\w*~(?!(\w+~){0,2}(call|code|function|variable|check|test))""")
_OF_COMPLAINTS = _words("error warning message diagnos report trace")
_OF_CHANCE = _words("random seed address time clock date debug trac[ei] pid")
_OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]+")
_BEYOND_OPTIONS = _words("default always without like unless remov drop")


class Announced:
    """Of several commits, each but a merge counts.

    `internal` are the names of the changed functions that only the project's own code can call.
    """

    def __init__(self, message: str, internal: frozenset[str] = frozenset()) -> None:
        parts = (part for part in message.split(MESSAGE_BREAK) if not part.startswith("Merge "))
        self._messages = [_TRAILER.sub("", part) or part for part in parts]
        self._text, self._internal = "\n".join(self._messages), internal
        self._titles = [message.partition("\n")[0] for message in self._messages]

    @functools.cached_property
    def purpose(self) -> Purpose:
        purposes = {_purpose(message, self._internal) for message in self._messages}
        louder = purposes - {"nothing", "tidying"} or purposes - {"nothing"} or purposes
        return louder.pop() if len(louder) == 1 else "other"

    @property
    def may_refuse(self) -> bool:
        """An empty message, as that of uncommitted work, rules out nothing."""
        is_said = _REFUSES.search(self._text) or any(map(_TITLE_REFUSES.search, self._titles))
        return bool(is_said) or self.purpose == "guarding" or not self._text

    @property
    def leaves_something_out(self) -> bool:
        return not self._text or bool(_LEAVES_OUT.search(self._text))

    @property
    def speaks_of_complaints(self) -> bool:
        return bool(_OF_COMPLAINTS.search(self._text))

    @property
    def speaks_of_chance(self) -> bool:
        return bool(_OF_CHANCE.search(self._text))

    @property
    def options(self) -> list[str]:
        """The options that the message names, if each title says that the change is about some."""
        is_bounded = all(_OPTION.search(t) and not _BEYOND_OPTIONS.search(t) for t in self._titles)
        return list(dict.fromkeys(_OPTION.findall(self._text))) if is_bounded else []


def _purpose(message: str, internal: frozenset[str]) -> Purpose:
    title, _, body = message.partition("\n")
    words = _FILLERS.sub("", _AREA.sub("", title))
    opening = _TIDIES.match(words) or _TIDIES.match(title)
    rest = title.replace(opening[0], "", 1) if opening else title
    if not _CHANGES_BEHAVIOUR.search(rest) and _says_it_changes_nothing(message):
        return "nothing"
    says_more = _TITLE_DOES_MORE.search(_AREA.sub("", rest)) or any(
        says.search(f"{rest}\n{body}") for says in (_CHANGES_BEHAVIOUR, _DOES_MORE, _GUARDS)
    )
    is_of_code = _OF_FORM.search(words) or internal.intersection(re.findall(rf"\b{_NAME}", words))
    if not says_more and (opening or (is_of_code and not _ACTS.search(words))):
        return "nothing" if _REFACTORS.match(title) or _REFACTORS.match(words) else "tidying"
    return "guarding" if _GUARDS.search(words) else "other"


def _says_it_changes_nothing(message: str) -> bool:
    whole = _OF_A_PART.sub("", message)
    sentences = (" ".join(part.split()) for part in re.split(r"[.;](?:\s|$)|\n\n", whole))
    if claims := [found for found in map(_SAYS_SO.search, sentences) if found]:
        return not any(map(_is_restricted, claims))
    return bool(_NFC.search(whole))


def _is_restricted(claim: re.Match[str]) -> bool:
    """A word such as "unless" restricts a claim if it opens the sentence or follows the claim."""
    return bool(_RESTRICTED.match(claim.string) or _RESTRICTED.search(claim.string, claim.end()))
