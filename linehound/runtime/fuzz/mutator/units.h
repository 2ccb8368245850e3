/* Edits of text by whole units: lines, indented blocks, items of a list, settings and elements.
   A unit moves only to the place of another of its kind, so the text keeps its syntax. */
#pragma once
#include "editing.h"

enum kind { SETTING, ITEM, ELEMENT, LINE, BLOCK, KINDS };

static int is_of_a_name(int c) { return is_word(c) || (c && strchr(":.-", c)); }

static Span line_at(Span text, const unsigned char *at) {
    const unsigned char *to = memchr(at, '\n', end_of(text) - at);
    for (; at > text.at && at[-1] != '\n'; at--) {}
    return between(at, to ? to + 1 : end_of(text));
}

static size_t indentation(Span line) {
    size_t size = 0;
    for (; size < line.size && isblank(line.at[size]); size++) {}
    return size;
}

/* A line, those under it that are indented more, and the short one that closes them. */
static Span block_at(Span text, const unsigned char *at) {
    Span first = line_at(text, at), block = first, next;
    for (; end_of(block) < end_of(text); block.size += next.size)
        if (indentation(next = line_at(text, end_of(block))) <= indentation(first))
            return (Span){block.at, block.size + next.size * (block.size > first.size && next.size < indentation(next) + 6)};
    return block;
}

/* NAME=VALUE, with the character that parts it from the one before. */
static Span setting_at(Span text, const unsigned char *at) {
    const unsigned char *end = end_of(text), *sign = at, *to;
    for (; sign < end && is_of_a_name(*sign); sign++) {}
    if (sign == end || *sign != '=')
        for (sign = at; sign > text.at && at - sign < 100 && *sign != '='; sign--) {}
    for (at = sign; at > text.at && is_of_a_name(at[-1]); at--) {}
    if (*sign != '=' || at == sign || at == text.at || sign + 1 == end)
        return NONE;
    if (sign[1] == '"' || sign[1] == '\'')
        return (to = memchr(sign + 2, sign[1], end - sign - 2)) ? between(at - 1, to + 1) : NONE;
    for (to = sign + 1; to < end && is_of_a_name(*to); to++) {}
    return between(at - 1, to);
}

static int depth_of(int c) { return (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}'); }

/* What stands between commas in brackets. */
static Span item_at(Span text, const unsigned char *at) {
    const unsigned char *to;
    int depth = 0;
    for (; at > text.at && (depth || (at[-1] != ',' && depth_of(at[-1]) <= 0)); at--)
        depth += depth_of(at[-1]);
    for (to = at; to < end_of(text) && (depth || (*to != ',' && depth_of(*to) >= 0)); to++)
        depth += depth_of(*to);
    return at > text.at && to < end_of(text) ? between(at, to) : NONE;
}

/* From the tag that `at` is in or after, to the one that closes it. */
static Span element_at(Span text, const unsigned char *at) {
    const unsigned char *end = end_of(text);
    for (; at > text.at && !(*at == '<' && at + 1 < end && is_word(at[1])); at--) {}
    int depth = 0;
    for (const unsigned char *tag = at, *close; tag && *tag == '<' && (close = memchr(tag, '>', end - tag));
         tag = memchr(close, '<', end - close))
        if (!(depth += tag[1] == '/' ? -1 : is_word(tag[1]) && close[-1] != '/'))
            return between(at, close + 1);
    return NONE;
}

static Span unit_at(Span text, const unsigned char *at, enum kind kind) {
    static Span (*const finders[KINDS])(Span, const unsigned char *) = {
        setting_at, item_at, element_at, line_at, block_at};
    return finders[kind](text, at);
}

static Span any_unit(Span text, enum kind kind) {
    Span unit = NONE;
    for (int tries = 0; tries < 3 && !unit.size; tries++)
        unit = unit_at(text, any_place(text), kind);
    return unit;
}

/* The text up to the end of a unit, and what must stand before another of its kind. */
static void put_through_unit(Span text, Span unit, enum kind kind) {
    put_between(text.at, end_of(unit));
    if (kind == ITEM || (kind >= LINE && end_of(unit)[-1] != '\n'))
        put(spelled(kind == ITEM ? "," : "\n"), 1);
}

/* `child` becomes the first thing in the element `parent`. */
static void put_inside(Span text, Span parent, Span child) {
    const unsigned char *close = memchr(parent.at, '>', parent.size), *name = parent.at + 1, *after = name;
    int is_empty = close[-1] == '/';
    for (; is_of_a_name(*after); after++) {}
    put_between(text.at, close - is_empty);
    put(spelled(">"), 1);
    put(child, 1);
    put(spelled("</"), is_empty);
    put(between(name, after), is_empty);
    put_between(close + !is_empty, end_of(text));
}

/* The element gets a setting, or that setting's value under another name. */
static void put_setting(Span text, Span element, Span setting) {
    const unsigned char *after = element.at + 1;
    for (; is_of_a_name(*after); after++) {}
    put_between(text.at, after);
    setting = setting.size ? setting : spelled(" a=\"a\"");
    if (used_word.size && below(3)) {
        put(spelled(" "), 1);
        put(used_word, 1);
        setting = between(memchr(setting.at + 1, '=', setting.size - 1), end_of(setting));
    }
    put(setting, 1);
    put_between(after, end_of(text));
}

/* Says whether the text has a unit to edit. */
static int edit_units(Span text, Span other) {
    /* Elements, where there are any, matter most. */
    enum kind kind = below(3) ? below(KINDS) : ELEMENT;
    Span unit = NONE;
    for (int tries = 0; tries < KINDS && !(unit = any_unit(text, kind)).size; tries++)
        kind = (kind + 1) % KINDS;
    Span borrowed = any_unit(below(3) ? other : text, kind);
    if (!unit.size)
        return 0;
    borrowed = borrowed.size ? borrowed : unit;
    switch (below(kind == ELEMENT ? 13 : 6)) {
    case 0: case 1:
        unit.size += kind == ITEM && *end_of(unit) == ',';
        splice_in(text, unit, NONE, 0);
        break;
    case 2: splice_in(text, unit, borrowed, 1); break;
    case 3: borrowed = unit; /* fall through */
    case 4: case 5:
        put_through_unit(text, unit, kind);
        put(borrowed, 1);
        put_between(end_of(unit), end_of(text));
        break;
    case 6: case 7: case 8: put_inside(text, unit, borrowed); break;
    default: put_setting(text, unit, any_unit(below(2) ? other : text, SETTING));
    }
    return 1;
}
