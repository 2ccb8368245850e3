"""What a commit's message announces, as far as its words tell."""

import functools
import re
from typing import Literal

from linehound.phrases import MESSAGE_BREAK

# "nothing": it says that behaviour stays. "tidying": it speaks only of the code's form or cost.
# "guarding": it stops bad input, a crash or a leak.
Purpose = Literal["nothing", "tidying", "guarding", "other"]

_BEHAVIOUR = r"(behaviou?r(al)?|functional(ity)?|semantics?)"
_SAYS_SO = re.compile(
    rf"\b(no|non|without( any)?)[ -](\w+ ){{0,2}}?{_BEHAVIOUR} changes?\b"
    rf"|\b(no|without( any)?) (\w+ )?changes? (in|of|to) (\w+ )?{_BEHAVIOUR}\b"
    rf"|(\bnot|n't|\bwithout) (change|changing|alter|altering|affect) (\w+ )?{_BEHAVIOUR}\b"
    rf"|\b{_BEHAVIOUR} (is|stays|remains) (unchanged|the same)\b",
    re.IGNORECASE,
)
# LLVM's short form of "no functional change".
_NFC = re.compile(r"[\[(]NFCI?[\])]|(^|[.,] )NFCI?\.?$", re.MULTILINE)
# As in "no change in behaviour for valid input", or "..., except that".
_RESTRICTED = re.compile(
    r"\b(for|when|unless|if|on|with|except|but|other(wise)?|apart|aside|besides|beyond|default)\b",
    re.IGNORECASE,
)
# What is said in an item of a list, or after "also", is said of a part of the commit.
_OF_A_PART = re.compile(r"(?<=\n) *[-*] .*(\n +\S.*)*|\b[Aa]lso\b.*(\n.+)*")

_TRAILER = re.compile(r"^([A-Z]\w*(-\w+)+|Fixes|Closes|Resolves|Refs?|Bug|Link): .*", re.MULTILINE)
_AREA = re.compile(r"^(\[[^]]*] *|[\w./()*, -]{1,30}[:;] +)+")
# A name in the code, or a word for a piece of it.
_CODE = (
    r"(\w(_\w|\(\)|::\w)|(?-i:[a-z][A-Z])|\b(str[clnt]\w{2,4}|mem(c\w\w|set|move)|\w*(printf|alloc)"
    r"|struct|field|function|helper|macro|variable|pointer|enum\w*|loop|buffer|array|code)s?\b)"
)
_SMALL = r"((a|some|more|minor|small|tiny|slight(ly)?|further|code) )*"
_REFACTORS = re.compile(rf"{_SMALL}(refactor|cosmetic)", re.IGNORECASE)
# How a title opens whose whole point is the code's form or cost. Further on in a title, words such
# as "fast path" only say where the change is.
_TIDIES = re.compile(
    rf"{_SMALL}(refactor|clean(ed|ing|s)?[ -]?up|simplif|simpler|reorgani[sz]|restructur"
    r"|rearrang|tidy|janitorial|cosmetic|moderni[sz]|factor(ed)? out"
    r"|inlin(e|ing) (the )?(function|call|helper)"
    r"|optimi[sz](e[ds]?|ing|ations?)\b|speed[ -]?up|faster|(add (a )?)?fast[ -]?path (for|in|to)"
    r"|(improve )?(perf|performance|readability)\b"
    r"|make .* (faster|simpler|more (efficient|readable))$|details?\b"
    r"|(remov|delet|drop)\w* (\w+ )?(dead|unreachable|duplicated?|unused|redundant|unnecessary"
    r"|needless|useless|unneeded) (\w+ )?"
    r"(code|var|func|param|arg|field|member|macro|check|test|call|cast|cop|alloc|assign|cond|branch)"
    r"|(reduce|avoid|save|less|fewer) (\w+ ){0,2}(memory|allocation|copies|copying|stack usage)"
    r"(?! (leak|error|fail))|fix (a |the )?(typos? in comment|comment|build|cod(e|ing) style)"
    r"|(fix|avoid|silenc|suppress|address|eliminat)\w* "
    r"(?=.*(compil|gcc|clang|msvc|build|cast|unused|(?-i:-W)))(\S+ ){0,4}warnings?\b|appease|pacify"
    r"|rewr[io]t|rework|reimplement|reus[ei]|unif[yi]|consolidat"
    # To use a constant is most often to pass a flag.
    r"|(us|replac|mov|extract|split|merg|convert|switch|renam)(e|e?d|t?ing)? "
    rf"(?!(?-i:[A-Z_]{{4}}))(?=.*{_CODE}))",
    re.IGNORECASE,
)
_CHANGES_BEHAVIOUR = re.compile(
    r"\b(fix|bug|(in)?correct|proper|wrong|reject|support|allow|honou?r|restor|no longer)|!:",
    re.IGNORECASE,
)
_DOES_MORE = re.compile(
    r"\b(behaviou?r|side.effect|output|option|message|compress|round|precis|accura"
    r"|(also|now|race|(print|report|show|accept)s)\b)|(?<!\S)--\w",
    re.IGNORECASE,
)
_TITLE_DOES_MORE = re.compile(
    r"\b(print|format|report|display|show|log|error|diagnos|help\b|usage|order|default|handl)"
    r"|(\band|,) (add|implement|change|make|enable|disable)\b",
    re.IGNORECASE,
)
_GUARDS = re.compile(
    r"\b((buffer|heap|stack)[ -](over|under)|over-?(run|read|write)|past (the )?end"
    r"|out.of.bounds|bounds? check"
    r"|oob\b|crash|segfault|segv|null.(pointer|ptr|deref)|use.after.free|double.free|harden|CVE-"
    r"|validat|reject|refus|malformed|corrupt|leak"
    r"|^check|^add\w* (\w+ ){0,3}(checks?|test for)\b)",
    re.IGNORECASE,
)
_REFUSES = re.compile(
    r"\b(reject|refus|disallow|forbid|invalid|malformed|error|fail|strict|limit|check|verif|enforc"
    r"|assert|detect|fix|bug|revert|deprecat|conform|complian|no longer)|!:",
    re.IGNORECASE,
)
# In a body, these are mostly about the code.
_TITLE_REFUSES = re.compile(
    r"\b(chang|remov|drop|requir|restrict|prevent|protect|ensur|correct|handl|stop|disabl"
    r"|(only|no|not|cannot|must|never)\b)|n't\b",
    re.IGNORECASE,
)
_LEAVES_OUT = re.compile(
    r"\b(strip|skip|ignor|drop|discard|filter|omit|suppress|hid[ei]|trim|exclud|redact|prun|truncat"
    r"|no longer|stop|only\b|(do not|don't|never) (print|show|write|emit|output|list|include|copy)"
    r"|(remov|delet)\w* (?!(\w+ ){0,2}(call|code|function|variable|check|test)))",
    re.IGNORECASE,
)
_OF_COMPLAINTS = re.compile(r"\b(error|warning|message|diagnos|report|trace)", re.IGNORECASE)
_OF_CHANCE = re.compile(
    r"\b(random|seed|address|time|clock|date|debug|trac[ei]|pid)", re.IGNORECASE
)
_OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]+")
_BEYOND_OPTIONS = re.compile(r"\b(default|always|without|like|unless|remov|drop)", re.IGNORECASE)


class Announced:
    """Of several commits, each but a merge counts."""

    def __init__(self, message: str) -> None:
        parts = (part for part in message.split(MESSAGE_BREAK) if not part.startswith("Merge "))
        self._messages = [_TRAILER.sub("", part) or part for part in parts]
        self._text = "\n".join(self._messages)
        self._titles = [message.partition("\n")[0] for message in self._messages]

    @functools.cached_property
    def purpose(self) -> Purpose:
        purposes = set(map(_purpose, self._messages))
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


def _purpose(message: str) -> Purpose:
    title, _, body = message.partition("\n")
    words = _AREA.sub("", title)
    opening = _TIDIES.match(words) or _TIDIES.match(title)
    rest = title.replace(opening[0], "", 1) if opening else title
    if not _CHANGES_BEHAVIOUR.search(rest) and _says_it_changes_nothing(message):
        return "nothing"
    says_more = any(
        says.search(f"{rest}\n{body}") for says in (_CHANGES_BEHAVIOUR, _DOES_MORE, _GUARDS)
    )
    if opening and not (says_more or _TITLE_DOES_MORE.search(_AREA.sub("", rest))):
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
