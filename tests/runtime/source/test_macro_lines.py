"""Which lines of a macro are sure to run when a use of it does."""

import pytest

from linehound.runtime.source.flow import lines_that_may_not_run
from linehound.runtime.source.macros import Macros
from linehound.runtime.source.text import Source

# Each line begins with + if it is sure, and else with ?.
STATEMENT = """\
+#define PUSH(list, item)
+    do {
+        (list)->count##_now++; /* grow */
+        if (!(item))
?            puts(#item);
?        else if (full(list))
?            return -1;
?        store(list, item);
+    } while (0)"""
CLASS = """\
+#define DEFINE(name)
?    struct name {
?        name() { n = 1; }
?        int open() { return n; }
+    };"""
VALUE = """\
+#define LIMIT
+    (BASE +
+     2 * STEP)"""


@pytest.mark.parametrize("marked", [STATEMENT, CLASS, VALUE], ids=["statement", "class", "value"])
def test_a_line_behind_a_branch_or_in_a_function_is_not_sure(marked):
    rows = marked.split("\n")
    source = Source("m.h", ("\n" + " \\\n".join(row[1:] for row in rows)).split("\n"))
    macro = Macros(source).at(2)
    found = ["?" if n in lines_that_may_not_run(source, macro) else "+" for n in macro.lines]
    assert found == [row[0] for row in rows]
