"""Makes a call's arguments from a harness's input, where the parameters leave no doubt.

The input stays one plain piece of text or data, so that the project's samples are seeds.
"""

import re
from dataclasses import dataclass, field

from linehound.runtime.library.signatures import Parameter, Type

_LENGTH = re.compile(r"len|size|count|bytes|cap|^(n|nb|sz|cb)$", re.IGNORECASE)
FILE_NAME = re.compile(r"file|path|fname", re.IGNORECASE)
# Any other `void *` may be a context.
_OUTPUT = re.compile(r"p?(de?st(ination)?|out(put)?)(_?buf(fer)?)?", re.IGNORECASE)
_MAY_BE_NULL = r"(\b(or|be|if) NULL|\boptional)"
_FILE = "_IO_FILE"
_TAKEN = ("", "data", "size", "option", "object", "result", "file", "kept")


@dataclass
class Body:
    """The statements around a harness's calls."""

    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    names: set[str] = field(default_factory=lambda: set(_TAKEN))
    # The headers of the functions that it calls.
    headers: list[str] = field(default_factory=list)
    # The variable that holds the input as a string.
    text: str = ""
    is_fed: bool = False
    has_options: bool = False

    def arguments(
        self, parameters: tuple[Parameter, ...], comment: str = "", made: Type | None = None
    ) -> list[str] | None:
        """`made` is the type of the variable `object`, which is passed once."""
        has_text = any(p.type.is_buffer and p.type.is_const for p in parameters)
        arguments, is_counted = list[str](), False
        for at, parameter in enumerate(parameters):
            # Bytes that come with a length do not end in a NUL, so it cannot be left out.
            if parameter.has_default and self.is_fed and not is_counted:
                break
            kind = parameter.type
            is_counted = kind.is_buffer and any(map(is_length, parameters[at + 1 : at + 2]))
            if made and kind[:2] == made[:2]:
                value, made = "object", None
            elif is_length(parameter) and any(p.type.is_buffer for p in parameters):
                value = "size"
            else:
                value = self._value(parameter, is_counted, has_text) or _null(parameter, comment)
            if not value:
                return None
            is_plain = value.startswith(("&", "std::", "NULL")) or kind.base == _FILE
            is_plain |= parameter.written in ("char *", "const char *") or kind.base == f"{value}_t"
            arguments.append(value if is_plain else f"({parameter.written}){value}")
        return arguments

    def _value(self, parameter: Parameter, is_counted: bool, has_text: bool) -> str:
        kind = parameter.type
        is_text = kind.is_buffer and kind.base != "void"
        if kind.is_scalar:
            self.has_options = True
            return "option"
        if not self.is_fed and (value := self._whole_input(parameter, is_counted)):
            self.is_fed = True
            return value
        if kind.is_buffer and is_counted and (kind.is_const or not (has_text or self.is_fed)):
            self.is_fed = True
            return self._block(parameter, "size", is_filled=True)
        if kind.is_string or (is_text and (kind.is_const or not (has_text or is_counted))):
            return self._string(parameter)
        is_output = is_text or is_counted or (has_text and _OUTPUT.fullmatch(parameter.name))
        if kind.is_buffer and not kind.is_const and is_output:
            return self._block(parameter, "size" if is_counted else "8 * size + 4096")
        is_result = kind.pointed.is_buffer or (kind.pointed.is_scalar and not kind.is_const)
        # To C a wide character is an integer, but a pointer to one is a buffer.
        if kind.pointers and is_result and re.search(r"(?<!wchar_t )\*$", parameter.written):
            name = self._name(parameter)
            self.before.append(f"{parameter.written[:-1].rstrip()} {name} = 0;")
            return f"&{name}"
        return ""

    def _whole_input(self, parameter: Parameter, is_counted: bool) -> str:
        kind = parameter.type
        is_name = kind.is_string or (kind.is_buffer and kind.is_const and not is_counted)
        if (kind.base, kind.pointers) == (_FILE, 1):
            self.before += ["FILE *file = tmpfile();", "fwrite(data, 1, size, file);"]
            self.before.append("rewind(file);")
            self.after.append("fclose(file);")
            return "file"
        if is_name and FILE_NAME.search(parameter.name):
            self.before += ['FILE *file = fopen("input", "wb");', "fwrite(data, 1, size, file);"]
            self.before.append("fclose(file);")
            self.after.append('remove("input");')
            return 'std::string("input")' if kind.is_string else '"input"'
        return "std::string((const char *)data, size)" * kind.is_string

    def _string(self, parameter: Parameter) -> str:
        """A second string is what follows the first one's NUL in the input, if anything does."""
        self.is_fed = True
        if not (first := self.text):
            value = self.text = self._block(parameter, "size + 1", is_filled=True)
        else:
            value = f"({first} + (strlen({first}) < size ? strlen({first}) + 1 : 0))"
        return f"std::string({value})" if parameter.type.is_string else value

    def _block(self, parameter: Parameter, size: str, is_filled: bool = False) -> str:
        """The block is on the heap and of the exact size, so that the sanitizer sees an overrun."""
        name = self._name(parameter)
        self.before.append(f"char *{name} = (char *)calloc({size}, 1);")
        self.before += [f"memcpy({name}, data, size);"] * is_filled
        self.after.append(f"free({name});")
        return name

    def _name(self, parameter: Parameter) -> str:
        name = parameter.name if parameter.name not in self.names else f"argument_{len(self.names)}"
        self.names.add(name)
        return name


def is_length(parameter: Parameter) -> bool:
    is_named_so = bool(_LENGTH.search(parameter.name))
    return parameter.type.is_integer and (is_named_so or parameter.type.base == "size_t")


def _null(parameter: Parameter, comment: str) -> str:
    """NULL for a pointer whose comment allows that, and else nothing."""
    said = rf"\b{re.escape(parameter.name)}\b(?:(?!\bnot\b|\bnever\b)[^\n;@])*{_MAY_BE_NULL}"
    return "NULL" * bool(parameter.name and parameter.type.pointers and re.search(said, comment))
