"""Reads from a sentence which calls come before which, and tells whether a test may break that."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from linehound.runtime.library.call_order import Step

# "needs": only after one of the others. "never-after": only before them. "before": before them,
# though it may come again before they do.
_Rule = Literal["needs", "never-after", "before"]
# Each word's rule, and that of its negation.
_RULES: dict[str, tuple[_Rule | None, _Rule | None]] = {
    **dict.fromkeys(("before", "prior to"), ("before", "needs")),
    **dict.fromkeys(("after", "once", "preceded by"), ("needs", "never-after")),
    "until": (None, "needs"),
}
# This stands for all the other functions.
_ALL = frozenset("*")

# In the sentences that these read, a function is written §name, and a list §one|other or §one&all.
_NAMES = r"§[\w|&]+"
_WHEN = rf"(?:{'|'.join(_RULES)})\b(?! (?:for|per|on|with|at|in|and|or)\b)"
_ANY = (
    r"(?:any|all|every|no)(?:thing|(?: of the)? others?(?: \w+)?| (?:\w+ )?(?:function|call|api)s?)"
    r"\b(?!(?: \w+)? (?:that|which|to|of(?! th)) )"
)
_WHO = rf"(?:(?P<names>{_NAMES})|(?P<all>{_ANY}))"
_ITSELF = r"(?:this(?: function| method| routine| call| api| macro)?|it|the function)"
_MUST = r"(?:must|shall|should|needs? to|ha(?:s|ve) to|sure to|(?:may|can) ?(?:only|not|never))"
_ADVERBS = r"(?: (?:\w+ly|always|first|already|not|never|also|then))*"
_DONE_BY = r"(?:\w+ ){1,2}(?:with|by|using|via) (?:\w+ ){0,4}"


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_LIST = _pattern(r"§\w+(?:, §\w+)*(?:,? (and|or|nor) |/)§\w+")
_CLAUSE = _pattern(
    rf"\b(?P<word>{_WHEN}) (?:(?:(?!{_WHEN})[\w@\\]+ ){{0,5}}?{_WHO}"
    rf"|(?:\w+ing |(?:a |the )?call to |you \w+ )?(?:{_ITSELF}|(?:first )?use)\b(?! returns))"
)
_ALLOWS = _pattern(
    r"before or after|after or before|\b(even|either|whether|again)\b|no (effect|need)|need not"
    r"|(not|n't) (need|have to)"
)
_NEGATES = _pattern(r"\b(not|no|nothing|never|cannot|unless|undefined|illegal|invalid|error)\b|n't")
_CONDEMNS = _pattern(r"[^,;]*?\b(is|causes|results in) (\w+ )?(undefined|illegal|invalid|not)\b")
_CALLING = _pattern(rf"^calling (?:{_WHO}|{_ITSELF})? ?$")
_MEANS = _pattern(rf"{_MUST}{_ADVERBS} (?:be|have been) {_DONE_BY}{_WHO}")
# These demand something of a call, by default of the comment's own function. Other words only
# describe, or speak of something else, as in "the buffer must not be changed before".
_DEMANDS = (
    rf"(?:{_WHO}(?: function| method| interface)? |\b{_ITSELF} |^ ?){_MUST}{_ADVERBS} "
    rf"be{_ADVERBS} (?:called|invoked|used)\b",
    rf"(?:^ ?(?:always |only |never |do not |don't )?|{_MUST}{_ADVERBS} "
    rf"|(?:illegal|invalid|an error|not \w+) to )(?:call|invoke|use|make) ?"
    rf"(?:{_WHO}|{_ITSELF}\b|once\b|only\b|$)",
    rf"^(?=no){_WHO} (?:may|can) be called",
    r"^ ?(?:[\w ]+ (?:is|are) )?(?:only(?: valid| allowed| legal| works)?|\w+ only) $",
    r"\bundefined (?:if|unless|when) (?:it is )?(?:called|used) $",
)
# These say that some call has come earlier, with no clause that says before what.
_EARLIER = (
    rf"(?:^|{_MUST} )(?:first call {_NAMES}|call {_NAMES} (?:first|beforehand)\b(?! \w))",
    rf"{_NAMES} {_MUST}{_ADVERBS} (?:have{_ADVERBS} been called|be called (?:first|beforehand)$)",
    rf"(?:requires?|assumes?|[@\\]pre) (?:that )?(?:an? (?:\w+ ){{1,2}}call to {_NAMES}"
    rf"|{_NAMES}(?:$| (?:has|to have) been called))",
    rf"{_MUST} (?:have been|first be) {_DONE_BY}{_NAMES}",
    rf"^(?:call {_ITSELF}|(?:{_ITSELF} )?{_MUST} be called) first$",
)
_BEGINS_ANEW = re.compile(r"init|open|start|begin|reset|set_?up", re.IGNORECASE)


class Order(NamedTuple):
    functions: frozenset[str]
    rule: _Rule
    others: frozenset[str]

    def may_be_broken_by(self, steps: Sequence[Step]) -> bool:
        """That a function is never called at all breaks no order."""
        own = _calls(self.functions, self.others, steps)
        others = _calls(self.others, self.functions, steps)
        return bool(others) and any(
            self._is_out_of_turn(call, [o for o in others if not o.is_apart_from(call)], own, steps)
            for call in own
        )

    def _is_out_of_turn(
        self, call: Step, others: list[Step], own: list[Step], steps: Sequence[Step]
    ) -> bool:
        if self.rule == "needs":
            return not any(other.surely_precedes(call) for other in others)
        earlier = [o for o in others if o.may_precede(call) and not _is_renewed(o, call, steps)]
        if self.rule == "before" and any(map(call.surely_precedes, others)):
            # It may begin another round, as a reset does before each parse.
            fellows = [each for each in own if not each.is_apart_from(call)]
            earlier = [o for o in earlier if not any(f.surely_precedes(o) for f in fellows)]
        return bool(earlier)


def _calls(names: frozenset[str], beside: frozenset[str], steps: Sequence[Step]) -> list[Step]:
    """All the others of a function that takes an object are those that work on such an object."""
    if names != _ALL:
        return [step for step in steps if step.function in names]
    kinds = {step.kind for step in steps if step.function in beside}
    others = (step for step in steps if step.function and step.function not in beside)
    if "" in kinds:
        return list(others)
    return [step for step in others if step.kind in kinds and "init" not in step.function.lower()]


def _is_renewed(earlier: Step, call: Step, steps: Sequence[Step]) -> bool:
    """Whether the object, or the library, is set up anew between the two."""
    is_next_pass = earlier.number > call.number
    return any(
        step.surely_precedes(call)
        and (step.place.loops & earlier.place.loops if is_next_pass else step > earlier)
        and (not step.function or _BEGINS_ANEW.search(step.function))
        for step in steps
        if step.variable == earlier.variable
        and step.function not in (earlier.function, call.function)
    )


def orders_in(sentence: str, named: Collection[str], own: frozenset[str]) -> list[Order]:
    """`named` are the functions in the sentence, and `own` is the one that it is about, if any."""
    text = _marked(sentence, named)
    if _ALLOWS.search(text):
        return []
    found = _of_clauses(text, own) if _CLAUSE.search(text) else _implied(text, own)
    return [each for each in found if each.functions and each.others - each.functions]


def _marked(sentence: str, named: Collection[str]) -> str:
    def joined(found: re.Match[str]) -> str:
        return "§" + ("&" if found[1] == "and" else "|").join(re.findall(r"§(\w+)", found[0]))

    for name in named:
        sentence = re.sub(
            rf"[`'\"#[]*(\w+::)*\b{name}\b(\([^()]*\))?[]`'\"]*", f"§{name}", sentence
        )
    sentence = re.sub(r"between ((?:\w+ ){0,3}§\w+) and", r"after \1 and before", sentence)
    sentence = re.sub(
        r"(§\w+)(?: first)?,? (?:and )?then (?:call )?(§\w+)", r"\2 after \1", sentence
    )
    return _LIST.sub(joined, sentence)


def _of_clauses(text: str, own: frozenset[str]) -> Iterator[Order]:
    clauses, gaps = list(_CLAUSE.finditer(text)), _CLAUSE.sub("\0", text).split("\0")
    # What is forbidden from one call until another is no order of either.
    if clauses[1:] and any(clause["word"].lower() == "until" for clause in clauses):
        return
    main = _last_part(gaps[0] if re.search(r"\w", gaps[0]) else gaps[1].partition(",")[2])
    condemned = _CALLING.search(main) if _CONDEMNS.match(gaps[1]) else None
    demand = next(_matches(_DEMANDS, main), condemned)
    functions = (_meant(demand) or own) if demand else frozenset()
    is_negated = False
    for clause, gap, rest in zip(clauses, gaps, gaps[1:], strict=False):
        lead = main if clause is clauses[0] else _last_part(gap)
        # A clause that is not joined to the one before it only tells more of that one.
        if clause is not clauses[0] and not re.search(r"\b(and|but|n?or)\b", gap):
            return
        if gap.strip(" ,") not in ("or", "nor"):
            is_negated = (len(_NEGATES.findall(lead)) + bool(_CONDEMNS.match(rest))) % 2 == 1
        if not is_negated and re.match(r",? or\b", rest):
            return
        rule, is_only = _RULES[clause["word"].lower()][is_negated], "only" in lead.lower()
        if is_only and rule != "needs" and not is_negated:
            rule = "never-after"
        if not (others := _meant(clause)):
            # It is about its own function. A call that is to follow that may have other uses too.
            if rule == "before" and (means := demand or _MEANS.search(main)):
                yield from _each(own, "needs", means.groupdict().get("names") or "")
            elif rule and (is_negated or is_only):
                yield Order(functions, rule, own)
        elif others == _ALL and rule == "needs":
            yield Order(_ALL, "never-after", frozenset() if is_negated else functions)
        elif rule:
            yield from _each(functions, rule, clause["names"] or "*")


def _implied(text: str, own: frozenset[str]) -> Iterator[Order]:
    """For a sentence such as "call load() first"."""
    for said in _matches(_EARLIER, text):
        names, is_negated = "".join(re.findall(_NAMES, said[0])), _NEGATES.search(said[0])
        if _split(names) - own:
            yield from _each(own, "never-after" if is_negated else "needs", names)
        elif not is_negated:
            yield Order(_ALL, "needs", own)


def _matches(patterns: Sequence[str], text: str) -> Iterator[re.Match[str]]:
    return filter(None, (_pattern(pattern).search(text) for pattern in patterns))


def _meant(found: re.Match[str]) -> frozenset[str]:
    """Empty for the comment's own function."""
    groups = found.groupdict()
    return _ALL if groups.get("all") else _split(groups.get("names") or "")


def _each(functions: frozenset[str], rule: _Rule, names: str) -> Iterator[Order]:
    return (Order(functions, rule, _split(part)) for part in names.split("&"))


def _split(names: str) -> frozenset[str]:
    return frozenset(re.findall(r"[\w*]+", names))


def _last_part(text: str) -> str:
    return re.split(r"[,:;(]| and | but ", text.rstrip(" ,(") + " ")[-1]
