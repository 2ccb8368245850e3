/* What all edits share: the change's words, the place to edit, and the output. */
#pragma once
#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BYTES = 1 << 20, MAX_GROWN = 1 << 17, MAX_WORDS = 512 };

typedef struct { const unsigned char *at; size_t size; } Span;

static const Span NONE;

static Span words[MAX_WORDS];
static int word_count, edits_arguments;
/* A string that the run of the input has used, if there is one. */
static Span used_word;
static const unsigned char *hot_input;
static size_t hot_offset;
static unsigned char *out;
static size_t out_size;

#define ONE_OF(type, ...) ((type[]){__VA_ARGS__}[below(sizeof (type[]){__VA_ARGS__} / sizeof(type))])

static size_t below(size_t limit) { return limit ? random() % limit : 0; }
static const unsigned char *end_of(Span span) { return span.at + span.size; }
static Span between(const unsigned char *from, const unsigned char *to) { return (Span){from, to - from}; }
static Span spelled(const char *word) { return (Span){(const unsigned char *)word, strlen(word)}; }
static int is_word(int c) { return isalnum(c) || c == '_'; }
static int same(Span a, Span b) { return a.size == b.size && !memcmp(a.at, b.at, a.size); }

static uint64_t hash_of(Span span, uint64_t hash) {
    for (size_t i = 0; i < span.size; i++)
        hash = (hash + span.at[i] + 1) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 29;
}

/* Each order of magnitude is as likely as the next. */
static size_t mostly_small(size_t limit) {
    size_t span = (size_t)2 << below(64 - __builtin_clzll(limit | 1));
    return below(span < limit ? span : limit);
}

/* Often where the input was last changed, since its new part is the least explored. */
static const unsigned char *any_place(Span input) {
    int is_hot = input.at == hot_input && hot_offset < input.size && below(2);
    return input.at + (is_hot ? hot_offset + mostly_small(input.size - hot_offset) % 16 : below(input.size));
}

/* The words of the change come first in the list. */
static Span word_of_the_code(void) { return words[mostly_small(word_count)]; }

/* Just before, in or after a place where the input has a word of the code, or else NULL. */
static const unsigned char *near_a_word(Span input) {
    for (int tries = 0; tries < 8 && word_count; tries++) {
        Span word = word_of_the_code();
        size_t from = below(2) * below(input.size);
        const unsigned char *at = memmem(input.at + from, input.size - from, word.at, word.size);
        if (at) {
            at += below(word.size + 1) + mostly_small(8) - (at > input.at && !below(4));
            return at < end_of(input) ? at : end_of(input) - 1;
        }
    }
    return NULL;
}

static void put(Span span, size_t times) {
    for (; times && out_size + span.size <= MAX_BYTES; times--, out_size += span.size)
        memcpy(out + out_size, span.at, span.size);
}

static void put_between(const unsigned char *from, const unsigned char *to) { put(between(from, to), 1); }

/* `input`, with `new` so many times in the place of `old`. */
static void splice_in(Span input, Span old, Span new, size_t times) {
    put_between(input.at, old.at);
    put(new, times);
    put_between(end_of(old), end_of(input));
}

/* One of the first numbers in the code that could be a buffer's size, or 0. */
static size_t stated_length(void) {
    size_t chosen = 0;
    for (int i = 0, count = 0; i < word_count && count < 6; i++) {
        size_t number = atol((const char *)words[i].at);
        if (number >= 32 && number <= MAX_GROWN / 2 && !below(++count))
            chosen = number;
    }
    return chosen;
}

/* Buffers have round sizes, or sizes that the code spells out. */
static size_t any_length(void) {
    size_t length = below(3) ? stated_length() : 0;
    length = length ?: below(2) ? 16u << below(11) : (below(2) ? 10 : 50) * ONE_OF(size_t, 1, 10, 100, 1000);
    switch (below(4)) {
    case 0: return length - 2 + below(5);
    case 1: return length - below(length / 2);
    default: return length + below(length / 2);
    }
}
