/* Edits of a command's arguments, which stand one to a line. The first words are its options. */
#include "tokens.h"
#include "units.h"

static int option_count;

/* Small numbers, as in 2, 640x480 or 1:2,3:4. */
static void put_numbers(void) {
    static const char signs[] = ",:x.-=/";
    Span inner = {(const unsigned char *)signs + mostly_small(sizeof signs - 1), 1};
    for (size_t left = ONE_OF(size_t, 1, 1, 2, 2, 3, 4, 4), at = 1; left--; at++) {
        put(below(4) ? (Span){(const unsigned char *)"12345678" + mostly_small(8), 1} : any_number(), 1);
        put(at % 2 ? inner : spelled(","), left > 0);
    }
}

static void put_value(void) {
    Span word = any_word();
    if (below(2))
        put_numbers();
    else
        put(below(4) ? word : (Span){(const unsigned char *)"abcdefghijklmnopqrstuvwxyz" + below(26), 1}, 1);
}

/* Adds an option with up to two values, or gives an argument another value. */
static void edit_arguments(Span input, Span other) {
    split(&text, input.at, input.size);
    split(&donor, other.at, other.size);
    Span line = line_at(input, any_place(input));
    int adds = option_count && below(3);
    const unsigned char *at = !adds ? line.at : ONE_OF(const unsigned char *, input.at, input.at, line.at, end_of(input));
    put_between(input.at, at);
    if (adds) {
        Span option = words[below(2) ? mostly_small(option_count) : below(option_count)];
        put(option, 1);
        put(spelled("\n"), end_of(option)[-1] != '=');
    }
    for (size_t values = adds ? ONE_OF(size_t, 0, 0, 1, 1, 1, 2) : 1; values; values--) {
        put_value();
        put(spelled("\n"), 1);
    }
    put_between(adds ? at : end_of(line), end_of(input));
}
