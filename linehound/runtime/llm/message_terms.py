"""The words by which the elements of a commit message are known."""

import re


def _any_of(terms: str) -> re.Pattern[str]:
    """Each term is a regular expression, in which `~` stands for a blank or a hyphen."""
    alternatives = "|".join(terms.split()).replace("~", r"[\s-]")
    return re.compile(rf"\b(?:{alternatives})(?:e?s)?\b", re.IGNORECASE)


SYMPTOM = _any_of(r"""
    (?:(?:heap|stack|global|integer|signed)~)?(?:buffer~)?(?:over|under)~?(?:flow|read|run)
    use~after~(?:free|return|scope) double~free invalid~(?:free|read|write|memory~access) uaf oob
    out~of~(?:bound|memory|range)s?(?:~(?:read|write|access))? off~by~one
    null~(?:pointer|ptr)(?:~deref(?:erence)?)? null~deref(?:erence)? dangling~pointer
    crash(?:ed|ing)? seg~?fault segmentation~fault sig(?:segv|abrt|fpe|bus) abort panic
    assert(?:ion)?(?:~failure)? (?:memory~)?leak (?:memory~)?corruption undefined~behaviou?r
    hang deadlock (?:infinite|endless|unbounded)~(?:loop|recursion) stack~exhaustion
    divi(?:sion|de)~by~zero uninitiali[sz]ed data~(?:race|loss) type~confusion
    (?:wrong|incorrect|garbled|spurious|bogus)~\w+ miscompil\w+
""")
COMPONENT = _any_of(r"""
    parser lexer tokeni[sz]er scanner (?:de|en)coder (?:de)?compressor (?:de)?seriali[sz]er reader
    writer loader compiler interpreter optimi[sz]er allocator garbage~collector printer formatter
    validator renderer resolver solver back~?end front~?end module function builtin
""")
INPUT_FEATURE = _any_of(r"""
    empty(?:~\w+)? negative zero huge large long short deep(?:ly)? nested recursive cyclic circular
    duplicate missing invalid malformed corrupt(?:ed)? truncated unterminated unclosed unbalanced
    trailing leading unicode utf~?(?:8|16|32) non~ascii nul nan infinity surrogate
    escape literal string number float(?:ing~point)? integer digit hex(?:adecimal)? octal exponent
    array object key comment whitespace newline tab quote bracket brace parenthes[ei]s backslash
    character symbol keyword operator expression regexp? statement label declaration identifier
    tag attribute element entit(?:y|ies) namespace header chunk field record frame palette
""")
CONDITION = _any_of(r"""
    when(?:ever)? if unless while after before during without upon in~case
    (?:triggered|caused)~by (?:more|less|fewer|longer|shorter|larger|smaller|greater|deeper)~than
    (?:that|which)~(?:ha(?:s|ve)|contain|start|end|lack|exceed) containing followed~by
    at~(?:the~)?(?:end|start|beginning)
""")
# What a program does to its input.
HANDLING = _any_of(r"""
    (?:pars|handl|decod|evaluat|validat|ignor|compil)(?:e|ing)
    (?:read|load|accept|reject|support|allow|process|convert|print)(?:ing)?
""")
FILLER = frozenset(
    """
    fix fixes fixed fixing bug bugs bugfix issue issues problem error errors add adds added avoid
    prevent check update remove use improve correct ensure feat chore refactor wip test tests docs
    possible potential needed necessary stuff things causes caused cause case cases
    """.split()  # noqa: SIM905
)
# Left dangling when the phrase after them is removed.
LEADING_WORDS = frozenset({"a", "an", "the", "of", "on", "in", "with", "for", "by", "and", "or"})
