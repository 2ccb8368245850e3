/* One small edit at a place that is likely to matter: near a word of the code, or in a header.
   AFL++ stacks many edits at any place, which seldom leaves a strict format readable. */
#include "editing.h"
#include <stdint.h>

typedef struct { const unsigned char *at; size_t width; int is_big_endian; } Field;

static Field any_field(Span input, const unsigned char *at) {
    size_t width = ONE_OF(size_t, 1, 1, 2, 4);
    if (below(2))
        at -= (at - input.at) % width;
    return (Field){at, at + width <= end_of(input) ? width : 1, below(2)};
}

static size_t shift_of(Field field, size_t byte) {
    return 8 * (field.is_big_endian ? field.width - 1 - byte : byte);
}

static uint32_t value_of(Field field) {
    uint32_t value = 0;
    for (size_t byte = 0; byte < field.width; byte++)
        value |= (uint32_t)field.at[byte] << shift_of(field, byte);
    return value;
}

/* The input up to the field's end, with a new value in the field. */
static void put_through(Span input, Field field, uint32_t value) {
    put_between(input.at, field.at);
    for (size_t byte = 0; byte < field.width; byte++)
        put((Span){&(unsigned char){value >> shift_of(field, byte)}, 1}, 1);
}

static void set_to_a_bound(Span input, Field field) {
    uint32_t old = value_of(field), sign = 1u << (8 * field.width - 1);
    put_through(input, field, ONE_OF(uint32_t, 0, 1, -1, sign, sign - 1, old + 1, old - 1, old * 2,
                                     old / 2, below(16), 1u << below(8 * field.width), random()));
    put_between(field.at + field.width, end_of(input));
}

/* Takes a field near `at` for a length, and changes it together with the bytes that it counts. */
static void resize_chunk(Span input, const unsigned char *at) {
    Field field = any_field(input, at);
    for (int tries = 0; tries < 8; tries++) {
        const unsigned char *body = field.at + field.width;
        size_t old = value_of(field);
        if (old && old <= (size_t)(end_of(input) - body)) {
            size_t new = below(3) ? below(old) : below(2) ? old + 1 : any_length();
            new &= UINT32_MAX >> (32 - 8 * field.width);
            put_through(input, field, new);
            put((Span){body, new < old ? new : old}, 1);
            put((Span){body + old - 1, 1}, new > old ? new - old : 0);
            put_between(body + old, end_of(input));
            return;
        }
        field = any_field(input, at + 1 < end_of(input) ? ++at : at);
    }
    set_to_a_bound(input, field);
}

static Span piece_at(Span input, const unsigned char *at, size_t size) {
    return (Span){at, at + size <= end_of(input) ? size : end_of(input) - at};
}

static void edit_fields(Span input, Span other, int is_binary) {
    const unsigned char *at = below(is_binary ? 2 : 4) ? near_a_word(input) : NULL;
    if (!at)
        at = is_binary && below(2) ? input.at + mostly_small(input.size) : any_place(input);
    Span gap = {at, 0}, piece = piece_at(input, at, 1 + mostly_small(is_binary ? 64 : 4));
    Span borrowed = piece_at(other, other.at + mostly_small(other.size), 1 + mostly_small(64));
    Span word = word_count ? word_of_the_code() : borrowed;
    switch (below(is_binary ? 16 : 8)) {
    case 0: case 1: splice_in(input, gap, word, 1 + !below(3)); break;
    case 2: splice_in(input, piece_at(input, at, word.size), word, 1); break;
    case 3: splice_in(input, piece, gap, 0); break;
    case 4: splice_in(input, gap, piece, 1); break;
    case 5: splice_in(input, gap, borrowed, 1); break;
    case 6:
        put_between(input.at, at);
        put(word, 1);
        put(word_count ? word_of_the_code() : piece, 1);
        put_between(at, end_of(input));
        break;
    case 7: set_to_a_bound(input, (Field){at, 1, 0}); break;
    case 8: put_between(input.at, end_of(piece)); break;
    case 9: case 10: case 11: resize_chunk(input, at); break;
    default: set_to_a_bound(input, any_field(input, at));
    }
}
