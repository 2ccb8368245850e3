"""Writes a harness from a function's declaration, where its parameters leave no doubt.

The input stays one plain piece of text or data, so that the project's samples are seeds.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from linehound.runtime.library.library import Library
from linehound.runtime.library.signatures import Parameter, Signature, signatures
from linehound.targets import Api, Declaration
from linehound.tests import HARNESS_ENTRY, Test

_LENGTH = re.compile(r"len|size|count|bytes|cap|^(n|nb|sz|cb)$", re.IGNORECASE)
_FILE_NAME = re.compile(r"file|path|fname", re.IGNORECASE)
_RELEASE = re.compile(r"free|delete|destroy|close|release|dispose", re.IGNORECASE)
# Such a function trusts its caller, or would write over its input.
_UNFIT_NAME = re.compile(rf"{_RELEASE.pattern}|save|remove|unsafe|unchecked|_fast", re.IGNORECASE)
_UNFIT_COMMENT = re.compile(r"deprecated|unsafe|trusted", re.IGNORECASE)
_TAKEN = ("", "data", "size", "option", "object", "result", "file")
_HEADERS = ("stdint.h", "stdio.h", "stdlib.h", "string.h")


@dataclass
class _Body:
    before: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    strings: int = 0
    is_fed: bool = False
    has_options: bool = False

    def block(self, name: str, size: str, text: str | None) -> str:
        """On the heap and of the exact size, so that the sanitizer sees what leaves it."""
        self.before.append(f"char *{name} = (char *)calloc({size}, 1);")
        self.before += [f"memcpy({name}, data, {text});"] if text else []
        self.after.append(f"free({name});")
        return name


def harnesses(library: Library, api: Api) -> Iterator[tuple[str, Test]]:
    """By the function's name, the closest first."""
    known = signatures(library, api) if api.functions else []
    for function in api.functions:
        *scope, name = function.name.split("::")
        if _UNFIT_NAME.search(name) or _UNFIT_COMMENT.search(function.text):
            continue
        overloads = (s for s in known if s.name == name and list(s.scope[-1:]) == scope[-1:])
        for signature in overloads:
            if body := _body(signature):
                text = _source(function, signature, body, _release(signature, known), api)
                file = f"fuzz_{name}.{'cpp' if api.is_cxx else 'c'}"
                yield function.name, Test.of_source(file, text.encode(), is_generated=True)


def _body(signature: Signature) -> _Body | None:
    body, parameters = _Body(), signature.parameters
    has_text = any(p.type.is_buffer and p.type.is_const for p in parameters)
    is_counted = False
    for at, parameter in enumerate(parameters):
        # Bytes that come with a length do not end in a NUL, so it cannot be left out.
        if parameter.has_default and body.is_fed and not is_counted:
            break
        is_counted = parameter.type.is_buffer and any(map(_is_length, parameters[at + 1 : at + 2]))
        name = parameter.name if parameter.name not in _TAKEN else f"argument_{at}"
        if not (value := _argument(body, parameter, name, is_counted, has_text)):
            return None
        is_plain = parameter.type.base == "FILE" or value.startswith(("&", "std::"))
        is_plain |= (
            parameter.written in ("char *", "const char *") or parameter.written == f"{value}_t"
        )
        body.arguments.append(value if is_plain else f"({parameter.written}){value}")
    return body if body.is_fed else None


def _argument(
    body: _Body, parameter: Parameter, name: str, is_counted: bool, has_text: bool
) -> str | None:
    kind = parameter.type
    is_text = kind.is_buffer and kind.base != "void"
    if _is_length(parameter):
        return "size"
    if kind.is_scalar:
        body.has_options = True
        return "option"
    if kind.base in ("string &", "string", "string_view") and not kind.pointers:
        body.is_fed = True
        return "std::string((const char *)data, size)"
    if not body.is_fed and (kind.base, kind.pointers) == ("FILE", 1):
        body.is_fed = True
        body.before += [f"FILE *{name} = tmpfile();", f"fwrite(data, 1, size, {name});"]
        body.before.append(f"rewind({name});")
        body.after.append(f"fclose({name});")
        return name
    if is_text and kind.is_const and not body.is_fed and _FILE_NAME.search(parameter.name):
        body.is_fed = True
        body.before += ['FILE *file = fopen("input", "wb");', "fwrite(data, 1, size, file);"]
        body.before += ["fclose(file);"]
        body.after.append('remove("input");')
        return '"input"'
    if kind.is_buffer and is_counted and not body.is_fed and (kind.is_const or not has_text):
        body.is_fed = True
        return body.block(name, "size", "size")
    if is_text and (kind.is_const or not has_text):
        body.is_fed, body.strings = True, body.strings + 1
        block = body.block(name, "size + 1", "size")
        if body.strings == 1:
            return block
        # A second string is what follows the first one's end, if anything does.
        return f"({block} + (strlen({block}) < size ? strlen({block}) + 1 : 0))"
    if kind.is_buffer and not kind.is_const and (is_text or is_counted):
        return body.block(name, "size" if is_counted else "8 * size + 4096", None)
    pointed = kind._replace(pointers=kind.pointers - 1)
    is_result = pointed.is_buffer or (pointed.is_scalar and not kind.is_const)
    if kind.pointers and is_result and parameter.written.endswith("*"):
        body.before.append(f"{parameter.written[:-1].rstrip()} {name} = 0;")
        return f"&{name}"
    return None


def _is_length(parameter: Parameter) -> bool:
    is_named_so = bool(_LENGTH.search(parameter.name))
    return parameter.type.is_integer and (is_named_so or parameter.type.base == "size_t")


def _release(signature: Signature, known: Sequence[Signature]) -> str | None:
    """The function that frees what this one returns."""
    result = signature.result
    if result.pointers != 1 or result.is_const or result.is_buffer or signature.needs_object:
        return None
    fitting = (
        "::".join((*other.scope, other.name))
        for other in known
        if [p.type for p in other.parameters] == [result]
        and _RELEASE.search(other.name)
        and not other.needs_object
    )
    return min(fitting, key=len, default=None)


def _source(
    function: Declaration, signature: Signature, body: _Body, release: str | None, api: Api
) -> str:
    owner = "::".join(signature.scope)
    callee = f"{owner}::{signature.name}" if owner else signature.name
    if signature.needs_object:
        body.before.append(f"{owner} object;")
        callee = f"object.{signature.name}"
    call = f"{callee}({', '.join(body.arguments)})"
    if signature.result.is_integer:
        calling = [f'printf("%lld\\n", (long long){call});']
    elif signature.result.is_scalar:
        calling = [f'printf("%g\\n", (double){call});']
    elif signature.result.pointers and release:
        kind = "auto " if api.is_cxx else "void *"
        calling = [f"{kind}result = {call};", 'puts(result ? "made" : "null");']
        calling += ["if (result)", f"    {release}(result);"]
    else:
        calling = [f'puts({call} ? "made" : "null");' if signature.result.pointers else f"{call};"]
    lines = [*body.before, *calling, *reversed(body.after)]
    if body.has_options:
        # Larger values are often outside what a function is documented to take.
        lines = ["for (int option = 0; option < 2; option++) {", *(f"    {n}" for n in lines), "}"]
    linkage = 'extern "C" ' * api.is_cxx
    namespace = signature.scope[: len(signature.scope) - signature.needs_object][:1]
    return "\n".join(
        [
            *(f"#include <{header}>" for header in _HEADERS + ("string",) * ("std::" in call)),
            *(f"#define {macro}" for macro in api.macros),
            f'#include "{function.header}"',
            *(f"using namespace {name};" for name in namespace if signature.needs_object),
            "",
            f"{linkage}int {HARNESS_ENTRY}(const uint8_t *data, size_t size) {{",
            *(f"    {line}" for line in (*lines, "return 0;")),
            "}\n",
        ]
    )
