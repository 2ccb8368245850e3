"""The allow-list for what a model may ask gdb: a place, and an expression that only reads."""

import re

from linehound.tasks import Query

MAX_LENGTH = 200

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_FILE_AND_LINE = re.compile(r"(?![- ])([\w.+/ -]+):([1-9][0-9]{0,8})")
_FUNCTION = re.compile(rf"(?:{_NAME}::)*~?{_NAME}")
_NUMBER = r"0[xX][0-9a-fA-F]+[uUlL]*|[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?[uUlLfF]*"
_CHARACTER = r"'(?:[^'\\]|\\[abefnrtv\\'\"?]|\\[0-7]{1,3}|\\x[0-9a-fA-F]{1,2})'"
_LITERAL = re.compile(f"{_NUMBER}|{_CHARACTER}")
# The longest token wins, as in C. Any other character is a token that no rule accepts.
_TOKEN = re.compile(
    rf"{_LITERAL.pattern}|{_NAME}|->|::|\+\+|--|&&|\|\||<<=?|>>=?|[-+*/%&|^<>=!]=|[^ ]"
)

_PREFIXES = {"-", "+", "!", "~", "*", "&"}
_INFIXES = {"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "&&", "||"}
_INFIXES |= {"<", "<=", ">", ">=", "==", "!="}
_TAGS = {"struct", "union", "enum"}
_TYPE_WORDS = {"void", "bool", "_Bool", "char", "short", "int", "long", "float", "double"}
_TYPE_WORDS |= {"signed", "unsigned", "const", "volatile"}
_STANDARD_TYPE = re.compile(r"(?:s?size|ptrdiff|off|u?int(?:8|16|32|64|ptr|max))_t")
_KEYWORDS = _TAGS | _TYPE_WORDS | {"sizeof", "operator", "if"}
_END = ""

_NO_CALLS = "calls are not allowed"
_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--")
_REASONS = {
    **dict.fromkeys(_ASSIGNMENTS, "assignments, ++ and -- are not allowed"),
    "$": "gdb's own variables and functions ($) are not allowed",
    "@": "@ is not allowed; ask for single elements",
    '"': "string literals are not allowed; ask for the string, or compare its characters",
}


class _Refused(Exception):
    pass


def refusal(query: Query) -> str | None:
    """Why the query may not go to gdb, or None if it may."""
    for part, text in (("location", query.location), ("expression", query.expression)):
        if len(text) > MAX_LENGTH:
            return f"the {part} is longer than {MAX_LENGTH} characters"
        if not text.isprintable():
            return f"the {part} holds a control character"
    if not file_and_line(query.location) and not _FUNCTION.fullmatch(query.location):
        return "the location must be FILE:LINE or a function's name"
    if not query.expression.isascii():
        return "the expression must be ASCII"
    try:
        _Parser(_TOKEN.findall(query.expression)).parse()
    except _Refused as refused:
        return str(refused)
    return None


def file_and_line(location: str) -> tuple[str, int] | None:
    found = _FILE_AND_LINE.fullmatch(location)
    return (found[1], int(found[2])) if found else None


class _Parser:
    """Recognises C's expressions without those that have effects. Precedence does not matter."""

    def __init__(self, tokens: list[str]) -> None:
        self._tokens, self._at = [*tokens, _END], 0

    def parse(self) -> None:
        for token in self._tokens:
            if token in _REASONS:
                raise _Refused(_REASONS[token])
        self._expression()
        self._expect(_END)

    def _expression(self) -> None:
        self._operand()
        while operator := self._take(*_INFIXES):
            if operator in (">", ">>") and self._next == "(" and "<" in self._tokens[: self._at]:
                raise _Refused(f"{_NO_CALLS}, and a<b>(c) may be one; casts are written (type)x")
            self._operand()
        if self._take("?"):
            self._expression()
            self._expect(":")
            self._expression()

    def _operand(self) -> None:
        while self._take(*_PREFIXES) or self._take_cast():
            pass
        if self._take("sizeof"):
            if not self._take_cast():
                self._operand()
            return
        if self._take("("):
            self._expression()
            self._expect(")")
        elif _LITERAL.fullmatch(self._next):
            self._at += 1
        else:
            self._take("::")
            self._name()
        while selector := self._take(".", "->", "::", "["):
            if selector == "[":
                self._expression()
                self._expect("]")
            else:
                self._name()
        if self._next == "(":
            raise _Refused(_NO_CALLS)

    def _take_cast(self) -> bool:
        """Take `(type)`. A lone name may be a function's, so no parenthesis may follow that."""
        start = self._at
        if self._take("("):
            surely_a_type = self._take_type()
            if self._at > start + 1 and self._take(")"):
                starts_operand = self._next in ("!", "~", "sizeof") or _is_name(self._next)
                if surely_a_type or starts_operand or _LITERAL.fullmatch(self._next):
                    return True
        self._at = start
        return False

    def _take_type(self) -> bool:
        """Take what could be a type, and tell whether it can be nothing else."""
        sure = False
        while self._take(*_TAGS, *_TYPE_WORDS):
            sure = True
        if _is_name(self._next):
            self._name()
            while self._take("::"):
                self._name()
            sure |= bool(_STANDARD_TYPE.fullmatch(self._tokens[self._at - 1]))
        elif not sure:
            return False
        while self._take("*", "const", "volatile"):
            sure = True
        return sure

    def _name(self) -> None:
        if not _is_name(self._next):
            raise self._unexpected()
        self._at += 1

    @property
    def _next(self) -> str:
        return self._tokens[self._at]

    def _take(self, *wanted: str) -> str | None:
        if self._next not in wanted:
            return None
        self._at += 1
        return self._tokens[self._at - 1]

    def _expect(self, token: str) -> None:
        if self._take(token) is None:
            raise self._unexpected()

    def _unexpected(self) -> _Refused:
        if self._next == _END:
            return _Refused("the expression is incomplete")
        return _Refused(f"{self._next!r} is not allowed there; give one plain C expression")


def _is_name(token: str) -> bool:
    return token.isidentifier() and token not in _KEYWORDS
