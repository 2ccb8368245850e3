"""The C or C++ of one call. The interpreter and a plain program share it, and so do the same."""

from collections.abc import Sequence
from typing import NamedTuple

from linehound.runtime.sequences.functions import Function, Slot
from linehound.runtime.sequences.ownership import ON_THE_STACK


class Variable(NamedTuple):
    """The C variable that holds what a call makes."""

    maker: Function
    name: str
    # An object that could lie on the stack is on the heap if it must outlive its scope.
    is_on_heap: bool

    @property
    def pointer(self) -> str:
        is_local = self.maker.making in (*ON_THE_STACK, "initialised") and not self.is_on_heap
        return f"&{self.name}" if is_local or self.maker.making == "reference" else self.name

    @property
    def may_be_null(self) -> bool:
        return self.maker.making in ("pointer", "out", "text")

    def released(self, pointer: str) -> list[str]:
        making, release = self.maker.making, self.maker.release
        if release == "delete":
            return [f"delete {pointer};"] * (self.is_on_heap or making not in ON_THE_STACK)
        cast = "(char *)" * (making == "text")
        own = [f"{release}({cast}{pointer});"] * bool(release)
        return own + [f"free({pointer});"] * (self.is_on_heap and making == "initialised")


def statements(made: Variable, given: Sequence[str]) -> list[str]:
    """They make the call and print its results. Whether an object is null is printed last.

    `given` has an expression for each slot. That of an object is a pointer to it.
    """
    function, name = made.maker, made.name
    before, arguments, after = [], [], []
    for at, (slot, text) in enumerate(zip(function.slots, given, strict=True)):
        label = f"{function.name}, {slot.name}"
        if slot.role == "output":
            text, is_string = f"{name}_{at}", "string" in slot.type.lower()
            before.append(f"{slot.type.strip()} {text}{f' = ({slot.type})0' * (not is_string)};")
            shown = ("%s", f"{text}.c_str()") if is_string else ("%.17g", f"(double){text}")
            after.append(_printing(label, *shown))
        elif slot.role == "buffer":
            after.append(_printing(label, "%.*s", f"(int){given[at + 1]}, {text}"))
        elif slot.role == "end":
            text = f"{given[at - 1]} + (long){text}"
        arguments.append(_argument(slot, text, made))
    if function.making in ("pointer", "out"):
        after.append(_printing(function.name, "%s", f'{name} ? "made" : "null"'))
    return [*before, *_calling(made, arguments), *after]


def _argument(slot: Slot, text: str, made: Variable) -> str:
    match slot.role:
        case "object" if not slot.is_pointer:
            return text[1:] if text.startswith("&") else f"*{text}"
        case "made":
            return f"&{made.name}" if made.maker.making == "out" else made.pointer
        case "output":
            return "&" * slot.is_pointer + text
        case "token":
            return f"(void *){text}"
        case "text" if slot.type:
            return f"{slot.type}({text})"
        case "text" | "buffer" | "end" if slot.written not in ("const char *", "char *"):
            return f"({slot.written})({text})"
    return text


def _calling(made: Variable, arguments: list[str]) -> list[str]:
    function, name, called = made.maker, made.name, made.maker.signature.full_name
    if function.signature.is_method:
        owner, *arguments = arguments
        called = (f"{owner[1:]}->" if owner[0] == "*" else f"{owner}.") + function.name
    listed, pointer = ", ".join(arguments), function.pointer
    call = function.signature.enclosed(f"{called}({listed})")
    declared = f"{pointer}{' ' * (pointer[-1:] != '*')}{name}"
    start = f"{declared} = new {function.made}" if made.is_on_heap else f"{function.made} {name}"
    match function.making:
        case "pointer":
            return [f"{declared} = {f'({pointer})' * function.makes_const}{call};"]
        case "text":
            shown = _printing(function.name, "%s", f'{name} ? {name} : "null"')
            return [f"{declared} = {call};", shown]
        case "reference":
            return [f"{'const ' * function.makes_const}{function.made} &{name} = {call};"]
        case "value":
            return [f"{start}({call});" if made.is_on_heap else f"{start} = {call};"]
        case "constructed":
            return [f"{start}({listed});" if listed else f"{start}{{}};"]
        case "out":
            before = [f"{declared} = NULL;"]
        case "initialised" if made.is_on_heap:
            before = [f"{declared} = ({pointer})calloc(1, sizeof *{name});"]
        case "initialised":
            before = [f"{pointer[:-1].strip()} {name};", f"memset(&{name}, 0, sizeof {name});"]
        case "":
            before = []
    return [*before, _showing(function, call)]


def _showing(function: Function, call: str) -> str:
    name, result = function.name, function.signature.result
    if result.is_integer:
        return _printing(name, "%lld", f"(long long){call}")
    if result.is_scalar or result.base in ("int &", "long &", "double &"):
        return _printing(name, "%.17g", f"(double){call}")
    if result.is_string:
        return _printing(name, "%s", f"std::string({call}).c_str()")
    if result.pointers:
        # A token is shown, and of any other pointer only that it is one.
        shown = _printing(name, "%d", "got < 256 ? (int)got : -1")
        return f"{{ uintptr_t got = (uintptr_t){call}; {shown} }}"
    return f"{call};"


def _printing(label: str, form: str, expression: str) -> str:
    return f'printf("{label}: {form}\\n", {expression});'
