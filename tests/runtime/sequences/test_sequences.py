"""Sequences of calls find what needs several steps, and blame no commit for their own misuse."""

import contextlib
from pathlib import Path

import pytest
from judging import PATIENT
from projects import commit, make_repo
from searching import linehound

from linehound.runtime.build.built import Build
from linehound.runtime.execute.testbench import Testbench
from linehound.runtime.library.signatures import Parameter, Signature, Type
from linehound.runtime.sequences.functions import function_of
from linehound.runtime.sequences.search import SequenceSearch
from linehound.settings import Settings
from linehound.workflows.prepare import Preparer

MAKEFILE = "liblist.a: list.o\n\tar rcs $@ $^\n"
HEADER = """\
typedef struct list list;
typedef struct item item;
list *list_new(void);
void list_free(list *l);
item *item_new(int weight);
void item_free(item *i);
void list_push(list *l, item *i);
item *list_pop(list *l);
item *list_peek(list *l);
int list_count(const list *l);
int list_tally(const list *l, int weight);
"""
LIST = """\
#include <stdlib.h>
#include "list.h"
struct item { item *next; int weight; };
struct list { item *head, *tail; int count, *tallies; };
list *list_new(void) {
    list *l = calloc(1, sizeof *l);
    l->tallies = calloc(8, sizeof(int));
    return l;
}
void list_free(list *l) {
    while (l->head)
        item_free(list_pop(l));
    free(l->tallies);
    free(l);
}
item *item_new(int weight) {
    item *i = calloc(1, sizeof *i);
    i->weight = weight;
    return i;
}
void item_free(item *i) { free(i); }
void list_push(list *l, item *i) {
    if (l->tail)
        l->tail->next = i;
    else
        l->head = i;
    l->tail = i;
    l->count++;
}
item *list_pop(list *l) {
    item *i = l->head;
    if (!i)
        return NULL;
    if (!(l->head = i->next))
        l->tail = NULL;
    i->next = NULL;
    l->count--;
    return i;
}
item *list_peek(list *l) { return l->head; }
int list_count(const list *l) { return l->count; }
int list_tally(const list *l, int weight) { return l->tallies[weight]; }
"""
# It has no tests, and its nodes are its own.
QUEUE_HEADER = """\
#include <string>
namespace work {
class Queue {
public:
    ~Queue();
    void push(const std::string &name);
    bool pop(std::string &name);
    int size() const { return size_; }
private:
    struct Node { std::string name; Node *next; } *head_ = nullptr, *tail_ = nullptr;
    int size_ = 0;
};
}
"""
QUEUE = """\
#include "list.h"
work::Queue::~Queue() { for (std::string name; pop(name);) {} }
void work::Queue::push(const std::string &name) {
    Node *node = new Node{name, nullptr};
    (tail_ ? tail_->next : head_) = node;
    tail_ = node;
    size_++;
}
bool work::Queue::pop(std::string &name) {
    Node *node = head_;
    if (!node) return false;
    name = node->name;
    head_ = node->next;
    if (!head_) tail_ = nullptr;
    delete node;
    size_--;
    return true;
}
"""
# Its struct lies with the caller, and only a helper of the test passes the word that matters.
STACK_HEADER = """\
struct stack { char **names; int count, is_locked; };
void stack_init(struct stack *s);
void stack_destroy(struct stack *s);
void stack_configure(struct stack *s, const char *setting);
void stack_push(struct stack *s, const char *name);
int stack_pop(struct stack *s);
"""
STACK = """\
#include <stdlib.h>
#include <string.h>
#include "list.h"
void stack_init(struct stack *s) { memset(s, 0, sizeof *s); }
void stack_destroy(struct stack *s) { while (stack_pop(s)) {} free(s->names); }
void stack_configure(struct stack *s, const char *how) { s->is_locked |= !strcmp(how, "tight"); }
void stack_push(struct stack *s, const char *name) {
    s->names = realloc(s->names, (s->count + 1) * sizeof *s->names);
    s->names[s->count++] = strdup(name);
}
int stack_pop(struct stack *s) {
    if (!s->count)
        return 0;
    free(s->names[--s->count]);
    return 1;
}
"""
STACK_TEST = """\
#include <assert.h>
#include "../list.h"
static void set(struct stack *to, const char *word) { stack_configure(to, word); }
int main(void) {
    struct stack s;
    stack_init(&s);
    set(&s, "tight");
    stack_push(&s, "one");
    assert(stack_pop(&s));
    stack_destroy(&s);
}
"""
SHRINKING = "    if (!s->count && s->is_locked)\n        free(s->names), s->names = NULL;\n"


def repo_of(folder, header, name, before, after, **more):
    make_repo(folder, {"Makefile": MAKEFILE, "list.h": header, name: before, **more})
    assert before != after
    commit(folder, {name: after})
    return folder


def searched(repo):
    """Each program that the search hands over, as text and with its trial."""
    settings = Settings(repo=str(repo), timeout=PATIENT)
    subject = Preparer(settings, lambda text: None, guided=True).commit("HEAD").subject
    builds = {side: Build.load(version.build) for side, version in subject.sides.items()}
    with contextlib.closing(SequenceSearch(subject, builds, settings)) as search:
        tests = search.run(PATIENT, 1, ())
    with contextlib.closing(Testbench(subject, builds, settings)) as bench:
        return [(test.files[test.source].decode(), bench.prove(test)) for test in tests]


@pytest.fixture
def edited(tmp_path):
    def edit(old, new):
        return searched(repo_of(tmp_path, HEADER, "list.c", LIST, LIST.replace(old, new)))

    return edit


def calls_in(text, *names):
    return [name for line in text.split("\n") for name in names if f"{name}(" in line]


def test_a_bug_that_needs_push_pop_push_is_proved_with_no_model_and_no_flags(tmp_path, monkeypatch):
    # Each round has its own chance, so where the first is cut short decides which bug is met.
    monkeypatch.setattr("linehound.policies.sequences._SECONDS", 4 * PATIENT)
    dangling = STACK.replace(
        "    return 1;", SHRINKING.replace(", s->names = NULL", "") + "    return 1;"
    )
    dangling = dangling.replace("{} free(s->names);", "{} if (!s->is_locked) free(s->names);")
    fitted = STACK.replace("    return 1;", SHRINKING + "    return 1;")
    files = {"tests/test_stack.c": STACK_TEST, "README": "A setting is not freed by stack_destroy."}
    repo = repo_of(tmp_path / "repo", STACK_HEADER, "list.c", fitted, dangling, **files)
    ending = linehound("commit", "--repo", repo, "--out", tmp_path / "run")
    assert (ending.status, ending["verdict"]) == (1, "broken")
    text = Path(ending["input"]).read_text()
    assert calls_in(text, "stack_push", "stack_pop") == ["stack_push", "stack_pop", "stack_push"]
    assert '"tight"' in text


@pytest.mark.slow
def test_a_class_is_searched_from_its_header_alone(tmp_path):
    stale = QUEUE.replace("    if (!head_) tail_ = nullptr;\n", "")
    (text, trial), *_ = searched(repo_of(tmp_path, QUEUE_HEADER, "list.cpp", QUEUE, stale))
    assert (trial.finding, trial.failure.kind) == ("regression", "heap-use-after-free")
    assert calls_in(text, "push", "pop") == ["push", "pop", "push"]


@pytest.mark.slow
def test_objects_that_are_handed_over_or_lent_are_released_once(edited):
    ((text, trial),) = edited("    l->count++;", "    l->count += 1;")
    assert (trial.outcome, trial.finding) == ("reached", None)
    calls = calls_in(text, "item_new", "list_push", "item_free", "list_free")
    assert calls == ["item_new", "list_push", "list_free"]


@pytest.mark.slow
def test_a_returned_value_that_differs_is_a_difference(edited):
    (text, trial), *_ = edited("    l->count--;", "    l->count = 0;")
    assert (trial.finding, trial.doubt) == ("difference", None)
    calls = calls_in(text, "list_push", "list_pop", "list_count")
    assert sorted(calls) == ["list_count", "list_pop", "list_push", "list_push"]


@pytest.mark.slow
def test_an_index_that_the_parent_bears_by_luck_proves_nothing(edited):
    found = edited("calloc(8, sizeof(int))", "calloc(2, sizeof(int))")
    assert "does not check a number" in found[0][1].doubt
    assert all(trial.finding != "regression" for _, trial in found)


@pytest.mark.slow
def test_functions_that_trust_their_caller_prove_nothing(tmp_path):
    header = "struct log *log_new(void);\nvoid log_free(struct log *), log_mark(struct log *);\n"
    source = """#include <stdlib.h>
    struct log { char *marks; int count; };
    struct log *log_new(void) {
        struct log *l = calloc(1, sizeof *l);
        l->marks = malloc(%d);
        return l;
    }
    void log_free(struct log *l) { free(l->marks), free(l); }
    void log_mark(struct log *l) { l->marks[l->count++] = 1; }
    """
    found = searched(repo_of(tmp_path, header, "list.c", source % 8, source % 4))
    assert "in another order or number" in found[0][1].doubt
    assert all(trial.finding != "regression" for _, trial in found)


@pytest.mark.slow
def test_an_owner_that_changes_proves_nothing(tmp_path):
    keeping = LIST.replace("*head, *tail;", "*head, *tail, *spare[99]; int spares;")
    keeping = keeping.replace("    l->count--;", "    l->count--;\n    l->spare[l->spares++] = i;")
    keeping = keeping.replace("item_free(list_pop(l));", "list_pop(l);")
    freeing = "    while (l->spares)\n        free(l->spare[--l->spares]);\n    free(l);"
    after = keeping.replace("    free(l);", freeing)
    found = searched(repo_of(tmp_path, HEADER, "list.c", LIST, after))
    assert "who owns what after list_pop" in found[0][1].doubt
    assert all(trial.finding != "regression" for _, trial in found)


@pytest.mark.slow
def test_a_call_that_is_now_refused_is_not_blamed_for_what_follows(edited):
    found = edited(
        "item *i = calloc(1, sizeof *i);",
        "item *i = weight ? calloc(1, sizeof *i) : 0;\nif (!i) return 0;",
    )
    assert found[0][1].finding == "difference"
    assert not any(trial.failure for _, trial in found)


@pytest.mark.slow
def test_a_reader_that_needs_a_null_is_copied_in_the_middle_of_a_text(tmp_path):
    header = """typedef struct reader reader;
    reader *reader_new(const char *encoding), *reader_copy(const reader *r);
    void reader_free(reader *r);
    int reader_feed(reader *r, const char *text);
    """
    source = """#include <stdlib.h>
    #include "list.h"
    struct reader { int matched; };
    reader *reader_new(const char *encoding) { return encoding ? 0 : calloc(1, sizeof(reader)); }
    reader *reader_copy(const reader *r) {
        reader *copy = reader_new(0);
        copy->matched = %s;
        return copy;
    }
    void reader_free(reader *r) { free(r); }
    int reader_feed(reader *r, const char *text) {
        while (*text && r->matched < 7)
            r->matched = *text++ == "<whole>"[r->matched] ? r->matched + 1 : 0;
        return r->matched == 7;
    }
    """
    test = 'int main(void) { return !reader_feed(reader_new(NULL), "<whole>"); }'
    sides = (source % "r->matched", source % "r->matched / 7 * 7")
    found = searched(repo_of(tmp_path, header, "list.c", *sides, **{"tests/feed.c": test}))
    text, trial = found[0]
    assert trial.finding == "difference"
    assert calls_in(text, "feed", "copy") == ["feed", "copy", "feed"]


@pytest.mark.parametrize(("name", "is_called"), [("size", True), ("path_size", False)])
def test_a_buffer_is_never_passed_without_its_length(name, is_called):
    buffer = Parameter(Type("char", 1, False, "Char_S"), "char *", "out", False, ())
    length = Parameter(Type("size_t", 0, False, "ULong"), "size_t", name, True, ())
    nothing = Type("void", 0, False, "Void")
    fill = Signature("fill", (), "", "a.h", (1, 1), frozenset(), nothing, (buffer, length))
    assert bool(function_of(fill, is_cxx=True)) == is_called
