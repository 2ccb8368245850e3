"""What a model is told of a library: the public functions that lead to the change, and uses."""

import re
from collections.abc import Iterator, Sequence

from linehound.roles import Roles
from linehound.runtime.library.interface import Interface
from linehound.runtime.library.survey import implementation_macros
from linehound.runtime.source.git import Tree
from linehound.runtime.source.names import bare_name
from linehound.targets import Api, Declaration, Function

MAX_FUNCTIONS = 40
_MAX_HEADERS, _MAX_USES, _MAX_FILES = 30, 3, 300
_LINES_ABOVE, _LINES_BELOW = 22, 14


def leading_to(
    interface: Interface, approaches: Sequence[tuple[Function, int]]
) -> dict[Function, Declaration]:
    """The public ones among the functions that lead to a change, the closest first."""
    found: dict[Function, Declaration] = {}
    for function, _ in approaches:
        if len(found) < MAX_FUNCTIONS and (declaration := interface.declaration(function)):
            found[function] = declaration
    return found


def describe(interface: Interface, functions: Sequence[Declaration], tree: Tree) -> Api | None:
    library = interface.library
    if not library.headers:
        return None
    first_of_each = {function.name: function for function in reversed(functions)}
    functions = [first_of_each[name] for name in dict.fromkeys(f.name for f in functions)]
    own = (each for name in first_of_each for each in interface.signatures.get(name, ()))
    headers = [f.header for f in functions] + list(map(library.included_as, library.headers))
    macros = implementation_macros(library, library.headers[:_MAX_HEADERS])
    # If the library holds that code already, a program must only declare it.
    is_linked = any(function.name in library.symbols for function in functions)
    return Api(
        is_cxx=library.is_cxx
        or any(s.scope or (s.is_cxx and "invalid" not in s.traits) for s in own),
        functions=tuple(functions),
        headers=tuple(dict.fromkeys(headers))[:_MAX_HEADERS],
        uses=tuple(_uses(functions, tree, library.build.roles)),
        macros=() if is_linked else tuple(macros),
    )


def _uses(functions: Sequence[Declaration], tree: Tree, roles: Roles) -> Iterator[str]:
    """A call of each of the closest functions, from the shortest test or example that has one."""
    paths = roles.sources_aside(tree.files)
    files = sorted(tree.read(paths[:_MAX_FILES]), key=lambda pair: len(pair[1]))
    shown: list[tuple[str, range]] = []
    for name in dict.fromkeys(bare_name(function.name) for function in functions):
        call = re.compile(rb"\b%b\s*\(" % re.escape(name.encode()))
        for path, content in files:
            if not (found := call.search(content)):
                continue
            at = content.count(b"\n", 0, found.start())
            if not any(path == other and at in lines for other, lines in shown):
                lines = range(max(0, at - _LINES_ABOVE), at + _LINES_BELOW)
                shown.append((path, lines))
                text = content.decode(errors="replace").split("\n")[lines.start : lines.stop]
                yield "\n".join([f"// {path}:{lines.start + 1}", *(line[:200] for line in text)])
            break
        if len(shown) == _MAX_USES:
            return
