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

_WHEN = rf"(?:{'|'.join(_RULES)})\b(?! (?:for|per|on|with|at|in|and|or)\b)"
_ANY = (
    r"(?:any|all|every|no)(?:thing|(?: of the)? others?\b| (?:\w+ )?(?:function|call|method|api))"
)
# In the sentences that these read, a function is written §name, and a list §one|other or §one&all.
_CLAUSE = re.compile(
    rf"\b(?P<word>{_WHEN}) (?:(?:(?!{_WHEN})[\w@\\]+ ){{0,5}}?"
    rf"(?:(?P<names>§\S*\w)|(?P<all>{_ANY}))"
    r"|(?:\w+ing |(?:a |the )?call to |you \w+ )?(?:this|it|(?:first )?use)\b)",
    re.IGNORECASE,
)
_LIST = re.compile(r"§\w+(?:, §\w+)*(?:,? (and|or|nor) |/)§\w+")
_DEMANDS = re.compile(
    r"\b(must|shall|should|need|ha(s|ve) to|requir|expect|assum|only|undefined|illegal|invalid|"
    r"never|no\b|not\b|cannot|make sure|ensure|(is|are) to be)|n't|[@\\]pre\b"
    r"|(^|[,:] |always |first )(call|use|invoke)\b",
    re.IGNORECASE,
)
_ALLOWS = re.compile(
    r"before or after|after or before|\b(even|whether)\b|no (effect|need)|need not|ignor"
    r"|(not|n't) (need|have to|necessary|required)",
    re.IGNORECASE,
)
_NEGATES = re.compile(
    r"\b(not|no|nothing|never|cannot|unless|undefined|illegal|invalid|an error)\b|n't", re.I
)
_CONDEMNS = re.compile(r"[^,;]*?\b(is|causes|results in) (\w+ )?(undefined|illegal|invalid|not)\b")
# Other words speak of something else, as in "the buffer must not be changed before".
_OF_THE_CALL = re.compile(
    r".*\b(call(s|ed|ing)?|invok\w+)\b|(\W|\b(it|this|the|function|method|you|behaviou?r|is|be|do|"
    r"must|shall|should|may|can|cannot|don't|not|never|\w+ly|valid|legal|allowed|permitted|safe|"
    r"available|works|undefined|illegal|invalid|if|note|pre)\b)*(used?\b|using\b|run\b|$)",
    re.IGNORECASE,
)
_SUBJECT = re.compile(r"(?<!from )(?<!by )(?<!with )(?<!of )§\S*\w")
_EARLIER = re.compile(
    r"\bfirst\b(?! (?!call|be)\w)|before|prior|previous|earlier|already|(has|have) been|[@\\]pre\b"
    r"|initiali[sz]ed|requires (that )?§",
    re.IGNORECASE,
)
_LATER = re.compile(r"afterwards|later|subsequent|finally|when|free|releas|destroy", re.IGNORECASE)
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
    """All the others of a function that takes an object are those that take such an object."""
    if names != _ALL:
        return [step for step in steps if step.function in names]
    kinds = {step.kind for step in steps if step.function in beside}
    others = (step for step in steps if step.function and step.function not in beside)
    return [step for step in others if "" in kinds or step.kind in kinds]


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
    if _ALLOWS.search(text) or not _DEMANDS.search(text):
        return []
    found = list(_of_clauses(text, own)) if _CLAUSE.search(text) else _implied(text, own)
    return [each for each in found if each.functions and each.others - each.functions]


def _marked(sentence: str, named: Collection[str]) -> str:
    def joined(found: re.Match[str]) -> str:
        return "§" + ("&" if found[1] == "and" else "|").join(re.findall(r"§(\w+)", found[0]))

    for name in named:
        sentence = re.sub(rf"[`'\"#]*(\w+::)*\b{name}\b(\([^()]*\))?[`'\"]*", f"§{name}", sentence)
    sentence = re.sub(r"between ((?:\w+ ){0,3}§\w+) and", r"after \1 and before", sentence)
    sentence = re.sub(
        r"(§\w+)(?: first)?,? (?:and )?then (?:call )?(§\w+)", r"\2 after \1", sentence
    )
    return _LIST.sub(joined, sentence)


def _of_clauses(text: str, own: frozenset[str]) -> Iterator[Order]:
    clauses = list(_CLAUSE.finditer(text))
    gaps = _CLAUSE.sub("\0", text).split("\0")
    is_fronted = not re.search(r"\w", gaps[0])
    main = _last_part(gaps[0]) if not is_fronted else gaps[1].partition(",")[2]
    subjects = _names(" ".join(_SUBJECT.findall(main)))
    if re.search(_ANY, main, re.IGNORECASE):
        subjects = subjects or _ALL
    is_negated = False
    for clause, gap, rest in zip(clauses, gaps, gaps[1:], strict=False):
        lead = main if clause is clauses[0] else _last_part(gap)
        if gap.strip(" ,") not in ("or", "nor"):
            is_negated = (len(_NEGATES.findall(lead)) + bool(_CONDEMNS.match(rest))) % 2 == 1
        rule, is_only = _RULES[clause["word"].lower()][is_negated], "only" in lead.lower()
        if is_only and rule != "needs" and not is_negated:
            rule = "never-after"
        if not rule:
            continue
        if not (clause["names"] or clause["all"]):
            # Its own function is the object. What is to follow that may have other uses too.
            if rule == "before":
                yield from _each(own, "needs", " ".join(re.findall(r"§\S*\w", main)))
            elif is_negated or is_only:
                yield Order(subjects, rule, own)
            continue
        is_own = _OF_THE_CALL.match(main) or (is_only and rule == "needs")
        functions = subjects or (own if is_own else frozenset())
        if clause["names"]:
            yield from _each(functions or _names(main), rule, clause["names"])
        elif rule == "needs" and not is_negated:
            yield Order(_ALL, "never-after", functions)
        elif rule != "needs":
            yield Order(functions, rule, _ALL)


def _implied(text: str, own: frozenset[str]) -> list[Order]:
    """For a sentence such as "call load() first"."""
    if not _EARLIER.search(text) or _LATER.search(text):
        return []
    if _names(text) - own:
        rule: _Rule = "never-after" if len(_NEGATES.findall(text)) % 2 else "needs"
        return [o for names in re.findall(r"§\S*\w", text) for o in _each(own, rule, names)]
    is_first = re.search(rf"call\w* (\S+ )?first\b|§.*{_ANY}|{_ANY}.*§", text, re.IGNORECASE)
    return [Order(_ALL, "needs", own)] if is_first and not _NEGATES.search(text) else []


def _each(functions: frozenset[str], rule: _Rule, names: str) -> Iterator[Order]:
    return (Order(functions, rule, _names(f"§{part}")) for part in re.split("[& ]", names))


def _names(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", " ".join(re.findall(r"§\S*", text))))


def _last_part(text: str) -> str:
    return re.split(r"[,:;(]| and | but ", text.rstrip(" ,(") + " ")[-1]
