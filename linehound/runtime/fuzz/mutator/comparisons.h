/* Edits by what a run of the input showed (../trace.h): where the program compared a piece of the
   input with a string, that string is put in the piece's place, or beside it. */
#pragma once
#include "../trace.h"
#include "units.h"

enum { MAX_SWAPS = 1 << 15, KNOWN_INPUTS = 1 << 12, WAYS_TO_SWAP = 4 };

/* With no `old`, the program only used the string, as in looking up a name that the input lacks. */
typedef struct { char old[STRING_BYTES], new[STRING_BYTES]; unsigned is_keyword, tries, inputs; } Swap;
typedef struct { uint64_t input; Swap **swaps, **words; int swap_count, word_count; } Lesson;

static Swap *all_swaps;
static int swap_total;
static Lesson lessons[KNOWN_INPUTS];

static Lesson *lesson_of(Span input) {
    uint64_t hash = hash_of(input, input.size);
    return lessons[hash % KNOWN_INPUTS].input == hash ? &lessons[hash % KNOWN_INPUTS] : NULL;
}

/* The first place from `from` on where the text has `piece`, and not as a part of a word. */
static const unsigned char *find_whole(Span text, const unsigned char *from, Span piece) {
    for (; piece.size && (from = memmem(from, end_of(text) - from, piece.at, piece.size)); from++) {
        const unsigned char *to = from + piece.size;
        int is_cut = piece.size == STRING_BYTES - 1;
        if (!(from > text.at && is_word(from[-1]) && is_word(*from))
            && (is_cut || !(to < end_of(text) && is_word(to[-1]) && is_word(*to))))
            return from;
    }
    return NULL;
}

static Swap *swap_of(const char *old, const char *new, int is_keyword) {
    all_swaps = all_swaps ?: calloc(MAX_SWAPS, sizeof *all_swaps);
    for (size_t at = hash_of(spelled(new), hash_of(spelled(old), 1));; at++) {
        Swap *swap = &all_swaps[at % MAX_SWAPS];
        if (!swap->inputs && swap_total >= MAX_SWAPS / 2)
            return NULL;
        if (!swap->inputs) {
            strcpy(swap->old, old), strcpy(swap->new, new);
            swap_total++;
        } else if (strcmp(swap->old, old) || strcmp(swap->new, new))
            continue;
        swap->is_keyword |= is_keyword;
        swap->inputs++;
        return swap;
    }
}

static Lesson *learn(Span input, const Trace *trace) {
    uint64_t hash = hash_of(input, input.size);
    Lesson *lesson = &lessons[hash % KNOWN_INPUTS];
    size_t count = trace->count % (MAX_USES + 1);
    Swap **room = realloc(lesson->swaps, (3 * count + 1) * sizeof *room), *swap;
    *lesson = (Lesson){hash, room, room + 2 * count};
    for (size_t i = 0; i < count; i++) {
        Use use = trace->uses[i];
        use.strings[0][STRING_BYTES - 1] = use.strings[1][STRING_BYTES - 1] = 0;
        for (int side = 0; side < 2; side++) {
            const char *new = use.strings[side], *old = use.strings[!side];
            /* The program compares its options and the path of its input too. */
            int is_of_the_command = (*new == '/' && new[1] && !use.is_constant[side]) || (*new == '-' && new[1] && !edits_arguments);
            if (!*new || is_of_the_command || (*old && use.is_constant[!side]) || !strcmp(old, new))
                continue;
            if (!*old && (swap = swap_of(old, new, 0)))
                lesson->words[lesson->word_count++] = swap;
            else if (find_whole(input, input.at, spelled(old)) && (swap = swap_of(old, new, use.is_constant[side])))
                lesson->swaps[lesson->swap_count++] = swap;
        }
    }
    return lesson;
}

/* What few inputs have shown belongs to the code that this one was the first to reach. */
static Swap *seldom_seen(Swap **swaps, int count) {
    Swap *best = swaps[below(count)];
    for (int rivals = mostly_small(count < 64 ? count : 64); rivals; rivals--) {
        Swap *rival = swaps[below(count)];
        if ((rival->inputs + rival->tries) << 2 * !rival->is_keyword < (best->inputs + best->tries) << 2 * !best->is_keyword)
            best = rival;
    }
    return best;
}

static Swap *untried_keyword(const Lesson *lesson) {
    for (int i = lesson->swap_count; i--;)
        if (lesson->swaps[i]->is_keyword && lesson->swaps[i]->tries < WAYS_TO_SWAP)
            return lesson->swaps[i];
    return NULL;
}

static void put_swapped(Span text, Span old, Span new) {
    const unsigned char *from = text.at;
    for (const unsigned char *at; (at = find_whole(text, from, old)); from = at + old.size) {
        put_between(from, at);
        put(new, 1);
    }
    put_between(from, end_of(text));
}

/* Says whether the text still has the piece. */
static int apply_swap(Span text, Swap *swap) {
    Span old = spelled(swap->old), new = spelled(swap->new);
    unsigned way = swap->tries++;
    const unsigned char *at = find_whole(text, text.at + below(text.size), old) ?: find_whole(text, text.at, old);
    if (!at)
        return 0;
    /* A string that was compared where it lies in the input runs on past its end. */
    size_t word = 0;
    for (; word < old.size && is_word(at[word]); word++) {}
    int runs_on = word < old.size && (at + old.size == end_of(text) || at[old.size] < ' ' || old.size == STRING_BYTES - 1);
    old = (Span){at, !runs_on ? old.size : way % 2 && word ? word : new.size < old.size ? new.size : old.size};
    way = way < WAYS_TO_SWAP ? way : below(WAYS_TO_SWAP);
    /* The smallest unit that holds it, or the next. */
    for (enum kind kind = 0, skip = way == 3; way >= 2 && kind < KINDS; kind++) {
        Span unit = unit_at(text, at, kind);
        if (unit.size && unit.at <= at && end_of(old) <= end_of(unit) && !skip--) {
            put_through_unit(text, unit, kind);
            put_swapped(unit, old, new);
            put_between(end_of(unit), end_of(text));
            return 1;
        }
    }
    if (way || runs_on)
        splice_in(text, old, new, 1);
    else
        put_swapped(text, old, new);
    return 1;
}
