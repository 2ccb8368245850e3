"""Where the blocks of a source file end."""

import re
from collections import defaultdict

from linehound.runtime.source.conditionals import STRING, code_lines

_MARK = re.compile(rf"""[{{}}\n]|{STRING}|'\\?.'|^[ \t]*#[ \t]*(if|el|endif)""", re.M)


def block_ends(lines: list[str]) -> dict[int, list[int]]:
    """For each line that opens braces, the numbers of the lines that close them.

    Each branch of an #if starts with the braces that were open before it.
    """
    ends: dict[int, list[int]] = defaultdict(list)
    opened: list[int] = []
    before_branches: list[list[int]] = []
    number = 1
    for mark in _MARK.finditer("\n".join(code_lines(lines))):
        if mark[0] == "\n":
            number += 1
        elif mark[0] == "{":
            opened.append(number)
        elif mark[0] == "}" and opened:
            ends[opened.pop()].append(number)
        elif mark[1] == "if":
            before_branches.append(opened.copy())
        elif mark[1] == "el" and before_branches:
            opened = before_branches[-1].copy()
        elif mark[1] == "endif" and before_branches:
            before_branches.pop()
    return ends
