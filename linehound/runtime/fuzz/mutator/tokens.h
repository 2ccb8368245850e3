/* Edits of text by whole tokens. Byte edits mostly break a text's syntax, and never make a name
   long in all the places where it must match. */
#pragma once
#include "editing.h"

enum { MAX_TOKENS = 1 << 14 };

typedef struct { Span all, tokens[MAX_TOKENS]; int count; } Text;

static Text text, donor;
/* By this a file can include itself. */
static Span own_name;

static int is_text(const unsigned char *data, size_t size) {
    size_t odd = 0;
    for (size_t i = 0; i < size; i++)
        odd += data[i] < '\t' || (data[i] > '\r' && data[i] < ' ');
    return size && odd * 16 <= size;
}

static void split(Text *into, const unsigned char *data, size_t size) {
    into->all = (Span){data, size};
    into->count = 0;
    for (size_t at = 0, end; at < size && into->count < MAX_TOKENS; at = end) {
        for (end = at + 1; end < size; end++)
            if (!(is_word(data[at]) && is_word(data[end])) && !(isspace(data[at]) && isspace(data[end])))
                break;
        into->tokens[into->count++] = (Span){data + at, end - at};
    }
}

static Span any_token(const Text *of) { return of->tokens[below(of->count)]; }

static Span token_where(const Text *of, int (*test)(int)) {
    Span token = any_token(of);
    for (int tries = 0; tries < 32 && !test(token.at[0]); tries++)
        token = any_token(of);
    return token;
}

static int opens(int c) { return c && strchr("([{<\"'", c); }

/* A few tokens, a line, or a bracketed group with or without its brackets. */
static Span any_phrase(const Text *of) {
    const unsigned char *end = end_of(of->all);
    int first = below(of->count), last = first + below(1 + below(8));
    const unsigned char *from = of->tokens[first].at;
    const unsigned char *to = end_of(of->tokens[last < of->count ? last : of->count - 1]);
    if (below(3) == 0) {
        for (; from > of->all.at && from[-1] != '\n'; from--) {}
        for (; to < end && to[-1] != '\n'; to++) {}
    } else if (below(2)) {
        const unsigned char *open = token_where(of, opens).at;
        const char *pair = strchr("()[]{}<>\"\"''", *open);
        int depth = 1;
        for (const unsigned char *at = open + 1; opens(*open) && at < end; at++)
            if (!(depth += *at == pair[1] ? -1 : *at == *open))
                return below(3) || at == open + 1 ? (Span){open, at + 1 - open} : (Span){open + 1, at - open - 1};
    }
    return (Span){from, to - from};
}

static Span any_number(void) {
    static const char *const numbers[] = {
        "0", "-1", "1", "2", "127", "128", "255", "256", "32768", "65535", "65536", "2147483647",
        "2147483648", "4294967295", "4294967296", "9223372036854775807", "1e308", "0.5", "-0"};
    return spelled(numbers[below(below(3) ? sizeof numbers / sizeof *numbers : 2)]);
}

static Span any_word(void) {
    switch (below(used_word.size ? 9 : 6)) {
    case 6: case 7: case 8: return used_word;
    case 0: return any_number();
    case 1: return token_where(&donor, is_word);
    case 2: return token_where(&text, is_word);
    default: return word_count ? word_of_the_code() : any_token(&donor);
    }
}

/* For what stands in quotes. */
static Span any_value(void) {
    static const char signs[] = "*/.#$%&@?!|\\-+:;,()[]{} ";
    switch (below(8)) {
    case 0: return own_name;
    case 1: case 2: return (Span){(const unsigned char *)signs + mostly_small(sizeof signs - 1), below(8) > 0};
    default: return any_word();
    }
}

static int is_quote(int c) { return c == '"' || c == '\''; }

/* Between a pair of quotes or, in a text that has none, of spaces. */
static Span any_quoted(void) {
    const unsigned char *end = end_of(text.all), *open = NULL, *place = any_place(text.all);
    Span word = {place, 0};
    for (; word.at > text.all.at && !isspace(word.at[-1]); word.at--) {}
    for (; end_of(word) < end && !isspace(*end_of(word)); word.size++) {}
    for (const unsigned char *at = text.all.at; at < end; at++)
        if (!open && is_quote(*at) && (at == text.all.at || !is_word(at[-1])))
            open = at;
        else if (open && *at == *open) {
            word = between(open + 1, at), open = NULL;
            if (at >= place)
                break;
        }
    return word;
}

static void replace(Span old, Span new, size_t times) { splice_in(text.all, old, new, times); }

/* Each occurrence of the token becomes `new`. */
static void replace_everywhere(Span old, Span new) {
    for (int i = 0; i < text.count; i++)
        put(same(text.tokens[i], old) ? new : text.tokens[i], 1);
    put_between(end_of(text.tokens[text.count - 1]), end_of(text.all));
}

/* Each occurrence of either name is padded with its own last byte. */
static void lengthen(Span name, Span other, size_t length) {
    for (int i = 0; i < text.count; i++) {
        Span token = text.tokens[i];
        put(token, 1);
        if ((same(token, name) || same(token, other)) && length > token.size && out_size < MAX_GROWN)
            put((Span){end_of(token) - 1, 1}, length - token.size);
    }
    put_between(end_of(text.tokens[text.count - 1]), end_of(text.all));
}

/* As in a.b or a=b. Code that joins two names often checks the length of each alone. */
static void lengthen_two(void) {
    int at = 0;
    for (int tries = 0; tries < 32; tries++)
        if ((at = below(text.count)) + 2 < text.count && is_word(*text.tokens[at].at)
            && ispunct(*text.tokens[at + 1].at) && is_word(*text.tokens[at + 2].at))
            break;
    lengthen(text.tokens[at], text.tokens[at + 2 < text.count ? at + 2 : at], any_length());
}

/* As in ((((x)))): what opens a phrase and what closes it are repeated around its middle. */
static void nest(Span phrase) {
    size_t opening = 1 + below(2) * below(phrase.size / 2), closing = opening;
    size_t depth = any_length() % (MAX_GROWN / 2 / opening + 1);
    if (phrase.size < opening + closing)
        closing = 0;
    put_between(text.all.at, phrase.at);
    put((Span){phrase.at, opening}, depth);
    put(phrase, 1);
    put((Span){end_of(phrase) - closing, closing}, depth);
    put_between(end_of(phrase), end_of(text.all));
}

static void grow(Span word, Span phrase, Span gap) {
    switch (below(8)) {
    case 0: case 1: case 2: lengthen(word, word, any_length()); break;
    case 6: case 7: lengthen_two(); break;
    case 3: replace(phrase, phrase, 1 + any_length() / phrase.size); break;
    case 4: nest(phrase); break;
    default: replace(gap, (Span){below(2) ? word.at : any_token(&text).at, 1}, any_length());
    }
}

static void edit_tokens(Span input, Span other) {
    split(&text, input.at, input.size);
    split(&donor, other.at, other.size);
    Span word = token_where(&text, is_word), phrase = any_phrase(&text);
    Span gap = {end_of(any_token(&text)), 0};
    switch (below(20)) {
    case 0: case 1: grow(word, phrase, gap); break;
    case 2: replace(phrase, phrase, 2 + below(3)); break;
    case 3: case 4: replace(word, any_word(), 1); break;
    case 5: replace_everywhere(word, any_word()); break;
    case 6: replace(gap, any_word(), 1); break;
    case 7: case 8: replace(phrase, gap, 0); break;
    case 9: replace(phrase, any_phrase(below(2) ? &donor : &text), 1); break;
    case 10: replace((Span){end_of(phrase), 0}, any_phrase(below(2) ? &donor : &text), 1); break;
    case 11: replace(any_token(&text), any_token(&donor), 1); break;
    /* A compound name, as in a.b or a:b. */
    case 12:
        put_between(input.at, end_of(word));
        put(word_count && below(2) ? word_of_the_code() : token_where(&text, ispunct), 1);
        put(any_word(), 1);
        put_between(end_of(word), end_of(input));
        break;
    case 13: replace(token_where(&text, isdigit), any_number(), 1); break;
    /* Characters of two, three and four bytes, for code that takes a count for a size. */
    case 14:
        replace(below(2) ? gap : (Span){end_of(token_where(&text, opens)), 0},
                spelled(ONE_OF(const char *, "\u00e9", "\u20ac", "\U0001f600")), 1 + mostly_small(64));
        break;
    case 15: case 16: case 17: replace(any_quoted(), any_value(), 1); break;
    case 18: word = any_quoted(), replace((Span){end_of(word) - below(2) * word.size, 0}, any_value(), 1); break;
    default: put_between(input.at, gap.at);
    }
}
